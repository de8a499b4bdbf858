"""From one window's counts to verdicts, and all that reads them."""
