"""How sources compare on what they share: answers on a context, and rare ids."""
