"""Cells of any type as text, and column types that fit the cells of several files."""

import json
from typing import Any

import polars as pl

Schema = dict[str, pl.DataType]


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
    for name, kind in more.items():
        known = schema.get(name, pl.Null())
        if known == pl.Null or kind in (known, pl.Null):
            schema[name] = kind if known == pl.Null else known
        else:
            are_numbers = known.is_numeric() and kind.is_numeric()
            schema[name] = pl.Float64() if are_numbers else pl.String()


def column_text(column: pl.Series) -> pl.Series:
    """A column of any type as the other readers would spell it. Invalid bytes become null."""
    if column.dtype == pl.Binary:
        return _binary_text(column)
    if column.dtype.is_float():
        whole = column.cast(pl.Int64, strict=False)
        spelled = column.fill_nan(None).cast(pl.String)
        return whole.cast(pl.String).zip_with((whole == column).fill_null(False), spelled)
    if column.dtype.is_nested() or column.dtype == pl.Duration:
        return pl.Series(column.name, map(as_text, column.to_list()), pl.String)
    return column.cast(pl.String)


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
