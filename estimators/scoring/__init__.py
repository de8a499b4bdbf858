"""Scores, flags and rings, against the honest spread of a window. Start at `score.py`."""
