"""The `vocab` stage: the commonest features by exact document frequency."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import msgspec
import polars as pl
import pyarrow as pa

from weibo_weak.classes import NEGATIVE, POSITIVE
from weibo_weak.datasets import ENCODED, TOKENS, VOCABULARY, VocabularyDetails
from weibo_weak.errors import InputError
from weibo_weak.readers.gold import read_gold
from weibo_weak.recipe import PathLike, RecipeLike, VocabSettings, load_recipe
from weibo_weak.store.buckets import bucket_ranges, read_buckets, write_buckets
from weibo_weak.store.manifest import Manifest
from weibo_weak.store.parts import take_part, write_part
from weibo_weak.store.recent import RecentParts
from weibo_weak.store.runtime import Runtime
from weibo_weak.store.tasks import Outcome, Stored, Task
from weibo_weak.store.workspace import Workspace
from weibo_weak.text.buffers import StringLists
from weibo_weak.text.exclusion import Files, excluded_identities
from weibo_weak.text.features import KINDS, Segmented
from weibo_weak.text.privacy import without_long_numbers
from weibo_weak.text.settings import TextSettings
from weibo_weak.text.vocabulary import (
    NEGATIVE_ROW,
    POSITIVE_ROW,
    UNLABELLED,
    count_features,
    with_kind_names,
    without_emoticons,
)
from weibo_weak.training.gold import GoldRows

_MOST_EMOTICONS = 1024


def vocab(
    tokens: PathLike,
    out: PathLike,
    *,
    gold: PathLike | None = None,
    test: PathLike | None = None,
    exclude: Files = None,
    recipe: RecipeLike = None,
    runtime: Runtime | None = None,
) -> Manifest:
    """Keep the `vocab.size` features found in most rows, gold training rows included if given.

    Gold rows that `test` or `exclude` has are not counted. Ties break by token.
    A feature's id is its row number.
    """
    loaded = load_recipe(recipe)
    settings = loaded.vocab
    source = TOKENS.open(tokens)
    text = msgspec.structs.replace(source.details.text, features=settings.features)
    inputs, labelled = source.as_input(), None
    if gold:
        labelled = GoldRows.of(read_gold(gold, loaded.ingest))
        labelled = labelled.without(excluded_identities(exclude, loaded.ingest, gold=test))
        inputs["gold"] = labelled.fingerprint()

    def make(space: Workspace) -> Manifest:
        recent, how = space.runtime.recent, [text.features, bool(text.grammar)]
        tasks = [Task(_count_part, (p, text, recent), [p.part.checksum, how]) for p in source.parts]
        if labelled:
            tasks.append(Task(_count_gold, (labelled, text), space.identity))
        counted = space.run(tasks, "vocab: count")
        paths = [receipt.files[0].path for receipt in counted]
        ranges = bucket_ranges(sum(receipt.files[0].part.rows for receipt in counted), 500_000)
        added = space.run(
            [Task(_add_up, (paths, r, settings), [space.identity, r]) for r in ranges], "vocab: add"
        )
        sums = [receipt.files[0].path for receipt in added]
        (best,) = space.run([Task(_cut, (sums, settings.size), space.identity)])
        kept, distinct = best.files[0].part.rows, sum(receipt.data for receipt in added)
        if not kept:
            raise InputError(f"{tokens}: no feature is in vocab.min_count rows. Lower it.")
        emoticons: Counter[str] = Counter()
        for receipt in counted:
            emoticons.update(receipt.data or {})
        commonest = sorted(emoticons.items(), key=lambda item: (-item[1], item[0]))
        rows = source.manifest.rows_out + (len(labelled) if labelled else 0)
        return space.publish(
            best.files,
            dropped={"too rare, or a long number": distinct - kept},
            notes=[f"Features ({', '.join(settings.features)}) counted in {rows:,} rows."],
            details=VocabularyDetails(text, commonest[:_MOST_EMOTICONS]),
            keep_work=False,
        )

    used = msgspec.structs.replace(settings, count_gold=bool(gold))
    return VOCABULARY.workspace(out, used, inputs, runtime, [Path(tokens)]).build(make)


def _count_part(folder: Path, part: Stored, text: TextSettings, recent: RecentParts) -> Outcome:
    table = take_part(part, recent, ENCODED)
    recent.add(part.part.checksum, table)
    rows = without_emoticons(StringLists.of(table["tokens"]))
    emoticons = pl.Series(table["emoticons"]).explode().drop_nulls().value_counts()
    counted = _write_counts(folder, rows, pl.Series(table["label"]), text)
    return Outcome(counted, data=dict(emoticons.iter_rows()))


def _count_gold(folder: Path, gold: GoldRows, text: TextSettings) -> Outcome:
    return Outcome(
        _write_counts(
            folder,
            text.segment(gold.anonymous_texts),
            pl.Series(gold.labels, dtype=pl.String),
            text,
        )
    )


def _write_counts(
    folder: Path, rows: Segmented, labels: pl.Series, text: TextSettings
) -> dict[str, int]:
    groups = labels.replace_strict(
        {NEGATIVE: NEGATIVE_ROW, POSITIVE: POSITIVE_ROW}, default=UNLABELLED
    )
    counts = pl.DataFrame(count_features(rows, text.features, groups.to_numpy()))
    if text.grammar:
        # In a sum over a token's features, its many letters would drown an English word.
        is_word = pl.col("kind") == KINDS.index("word")
        counts = counts.filter(is_word | ~pl.col("token").str.contains(r"^[a-z]{1,2}$"))
    return {"counts": write_buckets(counts, "key", folder / "counts")}


def _add_up(
    folder: Path, counts: Sequence[Path], buckets: tuple[int, int], settings: VocabSettings
) -> Outcome:
    sums = (
        read_buckets(counts, buckets)
        .group_by("key")
        .agg(pl.col("documents", "negative", "positive").sum(), pl.col("token", "kind").first())
    )
    common = sums.filter(pl.col("documents") >= settings.min_count)
    common = pl.DataFrame(without_long_numbers(common.to_arrow()))
    common.write_ipc(folder / "sums")
    return Outcome({"sums": common.height}, data=sums.height)


def _cut(folder: Path, sums: Sequence[Path], size: int) -> Outcome:
    order = ["documents", "token", "kind"]
    best: pa.Table = (
        pl.scan_ipc(list(sums), glob=False)
        .sort(order, descending=[True, False, False])
        .head(size)
        .collect(engine="streaming")
        .rechunk()
        .to_arrow()
    )
    return Outcome({"rows": write_part(with_kind_names(best), folder / "rows", ["kind"])})
