"""From the candidates of one range of ranks to distant rows. Repeats share a rank.

Candidates come in pieces, and each piece is reduced to its distinct texts before the next one
is read. So memory stays flat even if one text is repeated millions of times.
"""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import polars as pl

from weibo_weak.datasets import TOKENS
from weibo_weak.labelling.candidates import EXCLUSION_KEYS, KEPT
from weibo_weak.labelling.labeller import Labeller
from weibo_weak.labelling.quotas import Quota
from weibo_weak.store.columns import stored_names
from weibo_weak.text.identity import Hashes

KEY_COLUMNS = ("rank", "label", *EXCLUSION_KEYS)
_SHUFFLE = 0x9E3779B97F4A7C15


def distinct_texts(
    pieces: Iterable[pl.DataFrame], excluded: Hashes
) -> tuple[pl.DataFrame, dict[str, int]]:
    """The `rank` and `label` of each usable text, and the candidates dropped, by reason."""
    keys = pl.Series(excluded).implode()
    copies, is_excluded, low, high = map(pl.col, ("copies", "excluded", "low", "high"))
    texts = None
    for piece in pieces:
        rows = piece.select(
            "rank",
            copies=pl.lit(1, pl.Int64),
            excluded=pl.any_horizontal(pl.col(EXCLUSION_KEYS).is_in(keys)),
            low="label",
            high="label",
        )
        rows = rows if texts is None else pl.concat([texts, rows])
        texts = rows.group_by("rank").agg(copies.sum(), is_excluded.any(), low.min(), high.max())
    assert texts is not None
    has_two_labels = low.ne_missing(high)
    usable = texts.filter(~is_excluded & ~has_two_labels)
    dropped = {
        "in a gold or excluded file": int(texts.filter(is_excluded)["copies"].sum()),
        "seen with both labels": int(texts.filter(~is_excluded & has_two_labels)["copies"].sum()),
        "repeat": int(usable["copies"].sum()) - usable.height,
    }
    return usable.select("rank", label="low"), dropped


def count_classes(texts: pl.DataFrame, classes: int) -> Quota:
    """How many of the distinct `texts` there are of each class."""
    labels = texts["label"]
    counts = np.bincount(labels.drop_nulls().to_numpy(), minlength=classes)
    return Quota(counts.tolist(), labels.null_count())


def lowest_ranks(texts: pl.DataFrame, quota: Quota) -> pl.DataFrame:
    """The distinct `texts` that fill `quota`; a smaller sample is a subset of a larger one."""
    label = pl.col("label")
    fits = pl.int_range(pl.len()).over(label) < pl.lit(pl.Series(quota.classes)).gather(label)
    return (
        texts.sort("rank")
        .select("rank", label=pl.when(fits).then(label))
        .filter(label.is_not_null() | (label.is_null().cum_sum() <= quota.unlabelled))
    )


def merge_copies(
    pieces: Iterable[pl.DataFrame], chosen: pl.DataFrame, aliases: Mapping[str, str]
) -> pl.DataFrame:
    """A row for each `chosen` text, with the emoticons of all its copies.

    `rank` becomes a second hash, by which the rows are shuffled. In the order of the first, the
    smaller class would come last.
    """
    firsts: list[pl.DataFrame] = []
    names: list[pl.DataFrame] = []
    for piece in pieces:
        copies = piece.drop("label", *EXCLUSION_KEYS).join(chosen, on="rank", how="semi")
        written = copies.select("rank", "emoticons").explode("emoticons").drop_nulls()
        names = [pl.concat([*names, written.with_columns(pl.col("emoticons").replace(aliases))])]
        names = [names[0].unique()]
        firsts = [_first_copies(pl.concat([*firsts, copies.drop("emoticons")]))]
    emoticons = (
        names[0].sort("rank", "emoticons").group_by("rank", maintain_order=True).agg("emoticons")
    )
    return (
        firsts[0]
        .join(chosen, on="rank", maintain_order="left")
        .join(emoticons, on="rank", how="left", maintain_order="left")
        .filter(pl.col("label").is_not_null() | pl.col("emoticons").is_not_null())
        .with_columns(
            pl.col("emoticons").fill_null([]), pl.col("rank") * pl.lit(_SHUFFLE, pl.UInt64)
        )
    )


def _first_copies(copies: pl.DataFrame) -> pl.DataFrame:
    """A labelled copy is preferred. Then content decides, and not the order of the files."""
    is_repeated = copies["rank"].is_duplicated()
    repeats = copies.filter(is_repeated)
    # Taking the least value of one column after another is far quicker than sorting by them all.
    for column in map(pl.col, ("source", "text", "id", "created_at")):
        repeats = repeats.filter(column.eq_missing(column.min().over("rank")))
    if others := [name for name in ("probabilities", KEPT) if name in copies.columns]:
        repeats = repeats.sort(others, nulls_last=True)
    firsts = repeats.filter(pl.col("rank").is_first_distinct())
    return pl.concat([copies.filter(~is_repeated), firsts])


def distant_rows(rows: pl.DataFrame, labeller: Labeller, classes: Sequence[str]) -> pl.DataFrame:
    """Merged rows in shuffled order, as a distant part has them.

    `classes` are those of the sample, which leaves out the sources that labelled nothing.
    """
    rows, has_label = rows.sort("rank"), pl.col("label").is_not_null()
    sources = pl.Series([source.name for source in labeller.sources])
    ours = rows.select(
        "text",
        pl.lit(pl.Series("label", labeller.classes)).gather("label"),
        "emoticons",
        "id",
        "created_at",
        labelled_by=pl.when(has_label).then(pl.lit(sources).gather("source")),
    )
    if "probabilities" in rows.columns:
        wanted = [labeller.classes.index(name) for name in classes]
        values = rows["probabilities"].to_numpy()[:, wanted]
        has_values = has_label & pl.Series(~np.isnan(values[:, 0]))
        lists = pl.Series(values).cast(pl.List(pl.Float32))
        ours = ours.with_columns(probabilities=pl.when(has_values).then(lists))
    if KEPT not in rows.columns:
        return ours
    kept = rows[KEPT].struct.unnest()
    kept.columns = stored_names(kept.columns, TOKENS.columns)
    return ours.hstack(kept)
