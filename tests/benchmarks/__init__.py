"""Benchmarks on real corpora. Run `python -m tests.benchmarks --help`."""
