"""Writing tables for people and other programs: Parquet, JSONL or CSV."""

import codecs
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Literal

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from weibo_weak.errors import StoreError
from weibo_weak.store.folders import replacing

Format = Literal["parquet", "jsonl", "csv"]
Write = Callable[[pa.Table], None]

_FORMATS: dict[str, Format] = {".parquet": "parquet", ".jsonl": "jsonl", ".csv": "csv"}
_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_FORMULA = r"^\s*[=+\-@]"
# Excel shows twelve digits or more as 4.9E+15, keeps fifteen, and drops leading zeros.
_FRAGILE = r"^(\d{12,}|0\d+)$"


def check_export(path: Path) -> Format:
    """The format of `path`, if it can be written. Excel locks the files that it has open."""
    kind = _FORMATS.get(path.suffix.lower())
    if kind is None or path.is_dir():
        raise StoreError(f"{path}: give --out a file that ends in .parquet, .jsonl or .csv.")
    try:
        if path.is_file():
            path.open("r+b").close()
    except PermissionError:
        raise StoreError(
            f"{path} is open in another program, such as Excel, or is read-only. Close it, or "
            "give --out another file."
        ) from None
    return kind


@contextmanager
def export_file(path: str | Path) -> Iterator[Write]:
    """A function that appends a table to `path`, in the format that its extension names.

    All tables must share a schema. The file appears only if the block succeeds. CSV is made for
    Excel: it has a byte order mark, and a tab after each long id keeps its digits.
    """
    path = Path(path)
    kind = check_export(path)
    with replacing(path) as temporary, temporary.open("wb") as file:
        if kind == "csv":
            file.write(codecs.BOM_UTF8)
        with export_stream(file, kind, for_excel=True) as write:
            yield write


@contextmanager
def export_stream(stream: IO[bytes], kind: Format, for_excel: bool = False) -> Iterator[Write]:
    """A function that appends a table to a binary stream, and flushes it.

    In CSV, a text that a spreadsheet would run as a formula gets an apostrophe before it.
    """
    parquet: pq.ParquetWriter | None = None
    is_first = True

    def write(table: pa.Table) -> None:
        nonlocal parquet, is_first
        if kind == "parquet":
            if parquet is None:
                writer = pq.ParquetWriter(stream, table.schema, compression="zstd")
                parquet = stack.enter_context(writer)
            parquet.write_table(table)
        elif kind == "jsonl":
            stream.write(
                pl.DataFrame(list(map(_as_json, pl.DataFrame(table)))).write_ndjson().encode()
            )
        else:
            columns = [_as_cells(column, for_excel) for column in pl.DataFrame(table)]
            text = pl.DataFrame(columns).write_csv(
                include_header=is_first,
                datetime_format="%F %T",
                line_terminator="\r\n" if for_excel else "\n",
            )
            stream.write(text.encode())
        is_first = False
        stream.flush()

    with ExitStack() as stack:
        yield write


def _as_json(column: pl.Series) -> pl.Series:
    return column.bin.encode("hex") if column.dtype == pl.Binary else column


def _as_cells(column: pl.Series, for_excel: bool) -> pl.Series:
    name = _defused(pl.Series([column.name]))[0]
    column = _as_json(column)
    if column.dtype.is_nested():
        wrapped = column.alias("v").to_frame().to_struct().struct.json_encode()
        column = wrapped.str.strip_prefix('{"v":').str.strip_suffix("}").set(column.is_null(), None)
    elif column.dtype == pl.Duration:
        column = column.dt.to_string()
    if column.dtype in (pl.String, pl.Categorical, pl.Enum):
        column = _defused(column.cast(pl.String))
    if for_excel and (column.dtype == pl.String or column.dtype.is_integer()):
        column = column.cast(pl.String)
        column = _where(column.str.contains(_FRAGILE), column + "\t", column)
    return column.alias(name)


def _defused(texts: pl.Series) -> pl.Series:
    return _where(texts.str.contains(_FORMULA) & ~texts.str.contains(_NUMBER), "'" + texts, texts)


def _where(mask: pl.Series, chosen: pl.Series, other: pl.Series) -> pl.Series:
    return chosen.zip_with(mask.fill_null(False), other)
