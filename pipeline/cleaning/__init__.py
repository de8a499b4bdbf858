"""Splitting records into kept and quarantined, by their source's verdict."""
