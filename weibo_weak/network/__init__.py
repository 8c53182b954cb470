"""Weights and their Numba kernels: arrays only, no Parquet and no text."""
