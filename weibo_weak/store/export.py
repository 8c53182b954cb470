"""Writing tables for people and other programs: Parquet, JSONL, CSV or xlsx."""

import codecs
import json
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, Literal, get_args

import polars as pl
import pyarrow as pa

from weibo_weak.errors import StoreError
from weibo_weak.store.arrow_types import HOLDS_JSON, as_series
from weibo_weak.store.folders import check_local, replacing

Format = Literal["parquet", "jsonl", "csv", "xlsx"]
Write = Callable[[pa.Table], None]

_FORMATS: dict[str, Format] = {f".{kind}": kind for kind in get_args(Format)}
_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_FORMULA = r"^\s*[=+\-@]"
# Excel shows twelve digits or more as 4.9E+15, keeps fifteen, and drops leading zeros.
_FRAGILE = r"^(\d{12,}|0\d+)$"


def check_export(path: Path) -> Format:
    """The format of `path`, if it can be written. Excel locks the files that it has open."""
    check_local(path)
    kind = _FORMATS.get(path.suffix.lower())
    if kind is None or path.is_dir():
        raise StoreError(f"{path}: give --out a file that ends in .parquet, .jsonl, .csv or .xlsx.")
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
        if kind == "xlsx":
            from weibo_weak.store.excel import excel_sheet

            with excel_sheet(file) as append:
                yield lambda table: append(pl.DataFrame(list(map(_flat, _columns(table)))))
            return
        if kind == "csv":
            file.write(codecs.BOM_UTF8)
        with export_stream(file, kind, for_excel=True) as write:
            yield write


@contextmanager
def export_stream(stream: IO[bytes], kind: Format, for_excel: bool = False) -> Iterator[Write]:
    """A function that appends a table to a binary stream, and flushes it.

    In CSV, a text that a spreadsheet would run as a formula gets an apostrophe before it.
    """
    parquet: Any = None
    is_first = True

    def write(table: pa.Table) -> None:
        nonlocal parquet, is_first
        if kind == "parquet":
            if parquet is None:
                import pyarrow.parquet as pq

                writer = pq.ParquetWriter(stream, table.schema, compression="zstd")
                parquet = stack.enter_context(writer)
            parquet.write_table(table)
        elif kind == "jsonl":
            stream.write(_json_lines(table).encode())
        else:
            columns = [_as_cells(column, for_excel) for column in _columns(table)]
            text = pl.DataFrame(columns).write_csv(
                include_header=is_first,
                datetime_format="%F %T%.f",
                line_terminator="\r\n" if for_excel else "\n",
            )
            stream.write(text.encode())
        is_first = False
        stream.flush()

    with ExitStack() as stack:
        yield write


def _columns(table: pa.Table) -> list[pl.Series]:
    columns = map(as_series, table.column_names, table.columns)
    return [column.bin.encode("hex") if column.dtype == pl.Binary else column for column in columns]


def _json_lines(table: pa.Table) -> str:
    columns = _columns(table)
    holds_json = [field.metadata == HOLDS_JSON for field in table.schema]
    if not any(holds_json):
        return pl.DataFrame(columns).write_ndjson()
    members = [
        f"{json.dumps(column.name, ensure_ascii=False)}:"
        + (column if is_json else _encoded(column)).fill_null("null")
        for column, is_json in zip(columns, holds_json, strict=True)
    ]
    lines = pl.concat_str(members, separator=",")
    return str(pl.select(("{" + lines + "}\n").str.join()).item())


def _encoded(column: pl.Series) -> pl.Series:
    wrapped = column.alias("v").to_frame().to_struct(column.name).struct.json_encode()
    return wrapped.str.strip_prefix('{"v":').str.strip_suffix("}").set(column.is_null(), None)


def _flat(column: pl.Series) -> pl.Series:
    """A column as a spreadsheet can hold it. A time with a zone keeps it, as text."""
    if column.dtype.is_nested():
        return _encoded(column)
    if isinstance(column.dtype, pl.Datetime) and column.dtype.time_zone:
        return column.dt.to_string("%F %T%.f%:z")
    return column.dt.to_string() if column.dtype == pl.Duration else column


def _as_cells(column: pl.Series, for_excel: bool) -> pl.Series:
    name = _defused(pl.Series([column.name]))[0]
    column = _flat(column)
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
