"""Markdown tables that are printed a row at a time."""

import platform
import re
from pathlib import Path

import psutil

from tests.benchmarks.measure import CORES


class Table:
    """Prints its heading before a row whenever the last row printed was another table's."""

    current = None

    def __init__(self, title, *columns):
        self.title, self.columns = title, columns

    def row(self, *cells):
        if Table.current is not self:
            Table.current = self
            print(f"\n{self.title}\n\n| {' | '.join(self.columns)} |")
            print("|" + "---|" * len(self.columns))
        padded = [*map(str, cells), *[""] * (len(self.columns) - len(cells))]
        print(f"| {' | '.join(padded)} |", flush=True)


_CHECKS = Table("Requirements:", "Figure", "Measured", "Must be", "Result")


def verdict(met):
    return "met" if met else "**MISS**"


def check(name, value, unit, *, least=None, most=None):
    """Print a figure beside its one bound."""
    bound = f"at least {least:.4g}" if most is None else f"at most {most:.4g}"
    met = value >= least if most is None else value <= most
    _CHECKS.row(name, f"{value:.4g}{unit}", bound + unit, verdict(met))


def duration(seconds):
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    value = seconds * scale
    return f"{value:.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"


def count(number):
    unit, scale = ("M", 1e6) if number >= 999_500 else ("k", 1e3) if number >= 1e3 else ("", 1)
    return f"{number / scale:.3g}{unit}"


def gigabytes(size):
    return f"{size / 1e9:.2f} GB"


def hardware():
    details = Path("/proc/cpuinfo").read_text()
    name = re.search(r"model name\s*: (.*)", details)
    return (
        f"{name[1] if name else platform.machine()}"
        f"{' with AVX-512' if 'avx512f' in details else ''}, {len(CORES)} cores, "
        f"{psutil.virtual_memory().total / 1e9:.0f} GB, {platform.system()}, "
        f"Python {platform.python_version()}."
    )
