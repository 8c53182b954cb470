"""From the candidates of one range of ranks to distant rows. Repeats share a rank.

Candidates come in pieces, and each piece is reduced to its distinct texts before the next one
is read. So memory stays flat even if one text is repeated millions of times.
"""

from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from weibo_weak.datasets import TOKENS
from weibo_weak.labelling.candidates import EXCLUSION_KEYS, KEPT
from weibo_weak.labelling.labeller import Labeller
from weibo_weak.labelling.quotas import Quota
from weibo_weak.store.columns import stored_names
from weibo_weak.text.identity import Hashes

# The first columns of the candidates.
KEY_COLUMNS = ("rank", *EXCLUSION_KEYS, "label")


def distinct_texts(
    pieces: Iterable[pl.DataFrame], excluded: Hashes
) -> tuple[pl.DataFrame, dict[str, int]]:
    """The `rank`, `label` and `copies` of each usable text, and the drops by reason."""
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
        # Most texts come once, and NumPy's sort finds the others sooner than grouping them all.
        ranks = np.sort(rows["rank"].to_numpy())
        is_repeated = rows["rank"].is_in(pl.Series(ranks[1:][ranks[1:] == ranks[:-1]]).implode())
        merged = rows.filter(is_repeated).group_by("rank")
        repeats = merged.agg(copies.sum(), is_excluded.any(), low.min(), high.max())
        texts = pl.concat([rows.filter(~is_repeated), repeats])
    assert texts is not None
    has_two_labels = low.ne_missing(high)
    usable = texts.filter(~is_excluded & ~has_two_labels)
    dropped = {
        "in a gold or excluded file": int(texts.filter(is_excluded)["copies"].sum()),
        "seen with both labels": int(texts.filter(~is_excluded & has_two_labels)["copies"].sum()),
        "repeat": int(usable["copies"].sum()) - usable.height,
    }
    return usable.select("rank", "copies", label="low"), dropped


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
        .select("rank", "copies", label=pl.when(fits).then(label))
        .filter(label.is_not_null() | (label.is_null().cum_sum() <= quota.unlabelled))
    )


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
