"""Writing xlsx a row at a time. Text stays text, and no number loses a digit."""

import math
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import date
from typing import IO, Any

import polars as pl
import xlsxwriter

from weibo_weak.errors import StoreError

# Excel's limits. The header takes one more row.
MOST_ROWS = 1_048_575
MOST_COLUMNS = 16_384
MOST_CHARACTERS = 32_767
# Excel shows larger whole numbers as 4.9E+15, and keeps only fifteen digits.
_LONG_NUMBER = 10**11
_WAY_OUT = "Give --out a .csv, .jsonl or .parquet file."


def check_rows(rows: int) -> None:
    """Refuse more rows than a sheet can hold."""
    if rows > MOST_ROWS:
        raise StoreError(f"An Excel sheet holds at most {MOST_ROWS:,} rows. {_WAY_OUT}")


@contextmanager
def excel_sheet(stream: IO[bytes]) -> Iterator[Callable[[pl.DataFrame], None]]:
    """A function that appends flat rows to the one sheet of a new workbook."""
    with tempfile.TemporaryDirectory() as scratch:
        options = {"constant_memory": True, "tmpdir": scratch, "use_zip64": True}
        # Closed on failure too, since Windows cannot delete the scratch files while they are open.
        with xlsxwriter.Workbook(stream, options) as book:
            yield _Sheet(book).append


class _Sheet:
    def __init__(self, book: xlsxwriter.Workbook) -> None:
        self.sheet = book.add_worksheet()
        self.text, self.day, self.time = (
            book.add_format({"num_format": pattern})
            for pattern in ("@", "yyyy-mm-dd", "yyyy-mm-dd hh:mm:ss")
        )
        self.names: list[str] = []
        self.rows = 0

    def append(self, table: pl.DataFrame) -> None:
        check_rows(self.rows + table.height)
        if table.width > MOST_COLUMNS:
            raise StoreError(f"An Excel sheet holds at most {MOST_COLUMNS:,} columns. {_WAY_OUT}")
        if not self.names:
            self.names = table.columns
            self.sheet.freeze_panes(1, 0)
            for column, name in enumerate(self.names):
                self.sheet.set_column(column, column, 60 if name == "text" else 20)
                self._write_text(0, column, name)
        for row in table.iter_rows():
            self.rows += 1
            for column, value in enumerate(row):
                if value is not None:
                    self._write(self.rows, column, value)

    def _write(self, row: int, column: int, value: Any) -> None:
        if isinstance(value, bool):
            self.sheet.write_boolean(row, column, value)
        elif _is_safe_number(value):
            self.sheet.write_number(row, column, value)
        elif isinstance(value, date) and value.year > 1900:
            style = self.day if type(value) is date else self.time
            self.sheet.write_datetime(row, column, value, style)
        else:
            self._write_text(row, column, str(value))

    def _write_text(self, row: int, column: int, text: str) -> None:
        if len(text) > MOST_CHARACTERS:
            raise StoreError(
                f"Row {row:,} has {len(text):,} characters in one cell, and Excel holds at most "
                f"{MOST_CHARACTERS:,}. {_WAY_OUT}"
            )
        self.sheet.write_string(row, column, text, self.text)


def _is_safe_number(value: Any) -> bool:
    return isinstance(value, int | float) and math.isfinite(value) and abs(value) < _LONG_NUMBER
