"""From files, messages, tables and dicts to batches of records."""
