"""One distant row from all the copies of a text, which may be in many files."""

from collections.abc import Iterable, Mapping

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from weibo_weak.labelling.candidates import EXCLUSION_KEYS, KEPT
from weibo_weak.text.buffers import StringLists, Strings

_SHUFFLE = 0x9E3779B97F4A7C15


def merge_copies(
    pieces: Iterable[pl.DataFrame], chosen: pl.DataFrame, aliases: Mapping[str, str]
) -> pl.DataFrame | None:
    """A row for each `chosen` text, with the emoticons of all its copies; None if one is missing.

    `rank` becomes a second hash, by which the rows are shuffled. In the order of the first, the
    smaller class would come last.
    """
    wanted, found = chosen.with_row_index("row"), 0
    firsts: list[pl.DataFrame] = []
    owners, names = np.empty(0, np.int64), Strings.of([]).to_arrow()
    for piece in pieces:
        copies = piece.drop("label", *EXCLUSION_KEYS).join(wanted, on="rank", maintain_order="left")
        found += copies.height
        lists = StringLists.of(copies["emoticons"].to_arrow())
        owners, names = _distinct_names(
            np.concatenate([owners, copies["row"].to_numpy()[lists.owners()]]),
            pa.concat_arrays([names, lists.items.to_arrow()]),
            {},
        )
        firsts = [_first_copies(pl.concat([*firsts, copies.drop("emoticons")]))]
    if found < chosen["copies"].sum():
        return None
    owners, names = _distinct_names(owners, names, aliases)
    offsets = np.concatenate([[0], np.bincount(owners, minlength=chosen.height).cumsum()])
    emoticons = pl.Series("emoticons", StringLists(Strings.of(names), offsets).to_arrow())
    rows = (
        firsts[0]
        .drop("row", "copies")
        .with_columns(
            emoticons.gather(firsts[0]["row"]), pl.col("rank") * pl.lit(_SHUFFLE, pl.UInt64)
        )
    )
    return rows.filter(pl.col("label").is_not_null() | (pl.col("emoticons").list.len() > 0))


def _distinct_names(
    owners: NDArray[np.int64], names: pa.Array, aliases: Mapping[str, str]
) -> tuple[NDArray[np.int64], pa.Array]:
    """Pairs of a row and a name, each once and in order, with `aliases` resolved."""
    coded = names.dictionary_encode()
    meant = [aliases.get(name, name) for name in coded.dictionary.to_pylist()]
    distinct = {name: code for code, name in enumerate(sorted(set(meant)))}
    codes = np.array([distinct[name] for name in meant], np.int64).take(coded.indices)
    pairs = np.sort(owners << 32 | codes)
    pairs = pairs[np.diff(pairs, prepend=-1) > 0]
    return pairs >> 32, Strings.of(distinct).to_arrow().take(pairs & 0xFFFFFFFF)


def _first_copies(copies: pl.DataFrame) -> pl.DataFrame:
    """A labelled copy is preferred. Then content decides, and not the order of the files."""
    is_repeated = copies["copies"] > 1
    repeats = copies.filter(is_repeated)
    # Taking the least value of one column after another is far quicker than sorting by them all.
    for column in map(pl.col, ("source", "text", "id", "created_at")):
        repeats = repeats.filter(column.eq_missing(column.min().over("rank")))
    if others := [name for name in ("probabilities", KEPT) if name in copies.columns]:
        repeats = repeats.sort(others, nulls_last=True)
    firsts = repeats.filter(pl.col("rank").is_first_distinct())
    return pl.concat([copies.filter(~is_repeated), firsts])
