"""Arrow columns of any type as Polars columns that can be written out as text."""

import re
from datetime import timedelta

import polars as pl
import pyarrow as pa

# The metadata of a text field whose cells are JSON. A JSONL file gets them as values again.
HOLDS_JSON = {b"content": b"json"}


def as_series(name: str, column: pa.Array | pa.ChunkedArray) -> pl.Series:
    """The same values. Those of a type that Polars lacks, such as a UUID, become text."""
    kind = column.type
    if isinstance(kind, pa.BaseExtensionType) and kind != pa.uuid():
        return as_series(name, column.cast(kind.storage_type))
    if pa.types.is_timestamp(kind) and re.fullmatch(r"[+-]\d\d:\d\d", kind.tz or ""):
        offset = timedelta(hours=int(kind.tz[:3]), minutes=int(kind.tz[0] + kind.tz[4:]))
        clock = pl.Series(name, column.cast(pa.timestamp(kind.unit))) + offset
        return clock.dt.to_string(f"%FT%T%.f{kind.tz}")
    if _is_foreign(kind) or (pa.types.is_nested(kind) and _has_binary(kind)):
        return pl.Series(name, [_spelled(value) for value in column.to_pylist()], strict=False)
    if pa.types.is_dictionary(kind):
        return pl.Series(name, column)
    # pl.Series would import pyarrow.compute, which only a dictionary needs.
    return pl.DataFrame(pa.Table.from_arrays([column], ["cells"])).to_series().alias(name)


def _inner(kind: pa.DataType) -> list[pa.DataType]:
    return [kind.field(at).type for at in range(kind.num_fields)]


def _is_foreign(kind: pa.DataType) -> bool:
    return (
        isinstance(kind, pa.BaseExtensionType)
        or pa.types.is_decimal256(kind)
        or pa.types.is_interval(kind)
        or (pa.types.is_timestamp(kind) and (kind.tz or "").startswith(("+", "-")))
        or any(map(_is_foreign, _inner(kind)))
    )


def _has_binary(kind: pa.DataType) -> bool:
    """Polars cannot write bytes as JSON."""
    is_binary = pa.types.is_binary(kind) or pa.types.is_large_binary(kind)
    return is_binary or pa.types.is_fixed_size_binary(kind) or any(map(_has_binary, _inner(kind)))


def _spelled(value: object) -> object:
    if isinstance(value, dict):
        return {key: _spelled(member) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return [_spelled(member) for member in value]
    if isinstance(value, bytes):
        return value.hex()
    return value if value is None or isinstance(value, int | float) else str(value)
