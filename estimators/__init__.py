"""Robust learning from batches: arrays in, results out."""
