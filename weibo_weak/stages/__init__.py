"""The data stages: folders in, folders out. None imports another."""
