"""From candidates to distant rows, one range of ranks at a time. Repeats share a rank."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from weibo_weak.classes import NEGATIVE, POSITIVE
from weibo_weak.recipe import LabelSettings
from weibo_weak.store.buckets import read_buckets, write_buckets
from weibo_weak.store.parts import write_part
from weibo_weak.store.tasks import Outcome
from weibo_weak.text.identity import Hashes
from weibo_weak.text.lexicon import Lexicon

_KEY_COLUMNS = ["rank", "gist", "whole", "sign"]
PART_ROWS = 50_000
_PART_BYTES = 16 << 20
_SHUFFLE = 0x9E3779B97F4A7C15


class Range(NamedTuple):
    """The candidates of some buckets, and the gists that must be kept out."""

    files: Sequence[Path]
    buckets: tuple[int, int]
    excluded: Hashes


class Quota(NamedTuple):
    """A number of distinct texts of each class, and of those without a label."""

    negative: int
    positive: int
    unlabelled: int


def tally(folder: Path, ranks: Range) -> Outcome:
    """Count the distinct usable texts of a range, reading no text."""
    candidates = read_buckets(ranks.files, ranks.buckets, len(_KEY_COLUMNS))
    usable, dropped = _distinct(candidates, ranks.excluded)
    found = [int((usable["sign"] == sign).sum()) for sign in (-1, 1, 0)]
    return Outcome(counts=dropped, data=found)


def share_out(found: Sequence[Quota], settings: LabelSettings) -> list[Quota]:
    """What each range gives, so that the lowest ranks fill two equal classes, then the rest."""
    counts = np.array(found)
    per_class = min(settings.per_class, *counts[:, :2].sum(axis=0))
    labelled = np.diff(np.minimum(counts[:, :2].cumsum(axis=0), per_class), axis=0, prepend=0)
    rest = counts.sum(axis=1) - labelled.sum(axis=1)
    unlabelled = np.diff(np.minimum(rest.cumsum(), settings.unlabelled), prepend=0)
    return [Quota(*row) for row in np.column_stack([labelled, unlabelled]).tolist()]


def lowest_ranks(folder: Path, ranks: Range, quota: Quota, lexicon: Lexicon) -> Outcome:
    """Write a range's quota; a smaller sample is a subset of a larger one."""
    candidates = read_buckets(ranks.files, ranks.buckets)
    is_negative, is_positive = pl.col("sign") < 0, pl.col("sign") > 0
    label = pl.coalesce(
        pl.when(is_negative & (is_negative.cum_sum() <= quota.negative)).then(pl.lit(NEGATIVE)),
        pl.when(is_positive & (is_positive.cum_sum() <= quota.positive)).then(pl.lit(POSITIVE)),
    )
    labelled = pl.col("label").is_not_null()
    chosen = (
        _distinct(candidates, ranks.excluded)[0]
        .sort("rank")
        .select("rank", label=label)
        .filter(labelled | ((~labelled).cum_sum() <= quota.unlabelled))
    )
    copies = candidates.join(chosen, on="rank", how="semi")
    emoticons = (
        copies.select("rank", "emoticons")
        .explode("emoticons")
        .drop_nulls()
        .with_columns(pl.col("emoticons").replace(lexicon.aliases))
        .unique()
        .sort("rank", "emoticons")
        .group_by("rank", maintain_order=True)
        .agg("emoticons")
    )
    # Which copy of a repeated text is kept depends on its content, not on the order of the files.
    content = [name for name in copies.columns if name not in (*_KEY_COLUMNS, "emoticons")]
    rows = (
        copies.sort("rank", "text", *content, nulls_last=True)
        .filter(pl.col("rank").is_first_distinct())
        .select("rank", *content)
        .join(chosen, on="rank", maintain_order="left")
        .join(emoticons, on="rank", how="left", maintain_order="left")
        .filter(labelled | pl.col("emoticons").is_not_null())
        .with_columns(pl.col("emoticons").fill_null([]))
        .select("text", "label", "emoticons", pl.exclude("text", "label", "emoticons"))
        .with_columns(pl.col("rank") * pl.lit(_SHUFFLE, pl.UInt64))
    )
    return Outcome({"chosen": write_buckets(rows, "rank", folder / "chosen")})


def shuffle(folder: Path, chosen: Sequence[Path], buckets: tuple[int, int]) -> Outcome:
    """Write parts in the order of a second hash. By rank, the smaller class would come last."""
    rows = read_buckets(chosen, buckets).sort("rank").drop("rank")
    size = int(rows["text"].str.len_bytes().cast(pl.Int64).sum())
    pieces = 1 + max(rows.height // (2 * PART_ROWS), size // _PART_BYTES)
    files = {
        str(number): write_part(piece.to_arrow(), folder / str(number), ["label"])
        for number, piece in enumerate(rows.iter_slices(rows.height // pieces + 1))
    }
    return Outcome(files)


def _distinct(candidates: pl.DataFrame, excluded: Hashes) -> tuple[pl.DataFrame, dict[str, int]]:
    """The `rank` and `sign` of each usable text, and the candidates dropped, by reason."""
    gists = pl.Series(excluded).implode()
    texts = (
        candidates.with_columns(gold=pl.col("gist").is_in(gists) | pl.col("whole").is_in(gists))
        .group_by("rank")
        .agg(pl.len(), pl.col("gold").any(), low=pl.col("sign").min(), high=pl.col("sign").max())
    )
    torn = (pl.col("low") < 0) & (pl.col("high") > 0)
    usable = texts.filter(~pl.col("gold") & ~torn)
    dropped = {
        "in a gold or excluded file": int(texts.filter("gold")["len"].sum()),
        "seen with both labels": int(texts.filter(~pl.col("gold") & torn)["len"].sum()),
        "repeat": int(usable["len"].sum()) - usable.height,
    }
    return usable.select("rank", sign=(pl.col("low") + pl.col("high")).sign()), dropped
