"""Users' files as batches of rows: one reader a container, one table of field names."""

from weibo_weak.readers.discovery import find_files

__all__ = ["find_files"]
