"""The live driver of `sourcesieve watch` on one machine."""
