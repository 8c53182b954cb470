"""Cells of any type as text, and column types that fit the cells of several files."""

import json
from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from weibo_weak.store.arrow_types import HOLDS_JSON

Schema = dict[str, pa.Field]
TEXT = pa.large_string()
_WRAPPED = r'^(?:\{\s*"\$\w+"\s*:\s*)+"?([^"{}]*)"?[\s}]+$|^ObjectId\((\w+)\)$'


def text_schema(names: Iterable[str]) -> Schema:
    """Columns whose cells are all text."""
    return {name: unnamed(TEXT) for name in names}


def unnamed(kind: pa.DataType, holds_json: bool = False) -> pa.Field:
    """A column's type. Its name is its key in a `Schema`, since Arrow cannot hold every name."""
    return pa.field("", kind, metadata=HOLDS_JSON if holds_json else None)


def unwrapped(cells: pl.Series) -> pl.Series:
    """Cells without the wrappers of MongoDB's Extended JSON, such as `{"$date": ...}`."""
    # Ids and dates are mostly digits, which sort before both `ObjectId` and a brace.
    if not cells.count() or str(cells.max()) < "O":
        return cells
    if not (cells.str.ends_with("}") | cells.str.ends_with(")")).any():
        return cells
    return cells.str.replace(_WRAPPED, "${1}${2}")


def as_text(value: Any) -> str | None:
    """A cell as text: whole numbers without a point, lists and objects as JSON."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, float):
        return None if value != value else str(int(value) if value.is_integer() else value)
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    if isinstance(value, bool | dict | list):
        return json.dumps(value, ensure_ascii=False, default=str)
    return str(value)


def widen(schema: Schema, more: Schema) -> None:
    """Change `schema` so that it also fits columns of the types in `more`."""
    for name, field in more.items():
        known = schema.setdefault(name, field)
        kinds = (known.type, field.type)
        is_same = len({(each.type, each.metadata == HOLDS_JSON) for each in (known, field)}) == 1
        if known.type == pa.null():
            schema[name] = field
        elif is_same or field.type == pa.null():
            continue
        elif all(map(pa.types.is_integer, kinds)):
            schema[name] = unnamed(TEXT if pa.uint64() in kinds else pa.int64())
        else:
            are_numbers = all(pa.types.is_integer(k) or pa.types.is_floating(k) for k in kinds)
            schema[name] = unnamed(pa.float64() if are_numbers else TEXT)


def column_text(column: pl.Series) -> pl.Series:
    """A column of any type as the other readers would spell it. Invalid bytes become null."""
    if column.dtype == pl.Binary:
        return _binary_text(column)
    if column.dtype.is_float():
        whole = column.cast(pl.Int64, strict=False)
        spelled = column.fill_nan(None).cast(pl.String)
        return whole.cast(pl.String).zip_with((whole == column).fill_null(False), spelled)
    if column.dtype.is_decimal():
        return column.cast(pl.String).str.replace(r"\.0*$", "")
    if column.dtype.is_nested() or column.dtype == pl.Duration:
        return pl.Series(column.name, map(as_text, column.to_list()), pl.String)
    return column.cast(pl.String)


def pieces_as_text(block: bytes, bounds: NDArray[np.int64]) -> pl.Series:
    """The pieces of `block` between `bounds`, and null for each that is not UTF-8."""
    return _binary_text(_pieces(block, bounds))


def is_utf8(block: bytes) -> bool:
    """Polars checks this many times faster than Python does, and without the GIL."""
    try:
        _pieces(block, np.array([0, len(block)])).cast(pl.String)
    except pl.exceptions.PolarsError:
        return False
    return True


def _pieces(block: bytes, bounds: NDArray[np.int64]) -> pl.Series:
    buffers = [None, pa.py_buffer(bounds), pa.py_buffer(block)]
    return pl.Series(pa.Array.from_buffers(pa.large_binary(), len(bounds) - 1, buffers))


def _binary_text(column: pl.Series) -> pl.Series:
    """Polars refuses a whole column for one bad value, so try smaller and smaller slices."""
    if len(column) <= 100:
        return pl.Series(column.name, map(_decoded, column), pl.String)
    try:
        return column.cast(pl.String)
    except pl.exceptions.PolarsError:
        size = len(column) // 8
        return pl.concat(_binary_text(column[at : at + size]) for at in range(0, len(column), size))


def _decoded(data: bytes | None) -> str | None:
    try:
        return None if data is None else data.decode()
    except UnicodeDecodeError:
        return None


def filled(cells: pl.Series) -> pl.Series:
    """Cells without the white space around them, and null if nothing else is there."""
    stripped = cells.str.strip_chars()
    is_empty = stripped.str.len_bytes() == 0
    return stripped.set(is_empty.fill_null(False), None) if is_empty.any() else stripped


def parse_stars(cells: pl.Series) -> pl.Series:
    """Ratings written as 4, 4.5, 4,5 or 4星."""
    if not cells.count():
        return cells.cast(pl.Float64)
    number = cells.str.extract(r"^\s*(\d+(?:[.,]\d+)?)\s*(?:星|分|(?i:stars?)|/\s*5)?\s*$")
    return number.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
