"""Users' files as batches of rows: one reader a container, one table of field names."""
