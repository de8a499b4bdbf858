"""How sources compare on a context (start at `consensus.py`) and on rare ids (`lockstep.py`)."""
