"""Readers, counting and the Beam transforms."""
