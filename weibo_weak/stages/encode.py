"""The `encode` stage: distant rows as binary bags of feature ids, in shards."""

from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa

from weibo_weak.datasets import ENCODED, SHARDS, TOKENS, VOCABULARY, ShardsDetails
from weibo_weak.errors import InputError
from weibo_weak.network.bags import Bags
from weibo_weak.recipe import PathLike
from weibo_weak.store.manifest import Manifest
from weibo_weak.store.parts import read_part, take_part, write_part
from weibo_weak.store.recent import RecentParts
from weibo_weak.store.runtime import Runtime
from weibo_weak.store.tasks import Outcome, Stored, Task
from weibo_weak.store.workspace import Workspace, total_counts
from weibo_weak.text.buffers import StringLists
from weibo_weak.text.vocabulary import VOCABULARY_FILE, Vocabulary, without_emoticons
from weibo_weak.training.shards import FIRST_TEXTS_FILE, MOST_HELD_BACK


def encode(
    tokens: PathLike, vocabulary: PathLike, out: PathLike, *, runtime: Runtime | None = None
) -> Manifest:
    """Write a shard for each part of `tokens`, row for row, with a copy of the vocabulary."""
    source, counted = TOKENS.open(tokens), VOCABULARY.open(vocabulary)
    text, classes = counted.details.text, list(source.details.classes)
    if not text.cuts_like(source.details.text):
        raise InputError(
            f"{tokens} and {vocabulary} were cut with different user dictionaries or networks. "
            f"Run vocab on {tokens} again."
        )
    inputs = {**source.as_input(), **counted.as_input()}
    emoticons = [name for name, _ in counted.details.emoticons]

    def make(space: Workspace) -> Manifest:
        (table,) = counted.parts
        known = Vocabulary(read_part(table), text)
        recent, shared = space.runtime.recent, [inputs[VOCABULARY.kind], classes]
        tasks = [
            Task(_encode, (part, known, classes, emoticons, recent), [part.part.checksum, shared])
            for part in source.parts
        ]
        receipts = space.run(tasks, "encode")
        total = total_counts(receipts)
        mean = total["features"] / source.manifest.rows_out
        return space.publish(
            [receipt.files[0] for receipt in receipts],
            {VOCABULARY_FILE: known.encode(), **_first_texts(source.parts[0])},
            notes=[
                f"{mean:.1f} of {len(known):,} features a row; {total['empty']:,} rows have none."
            ],
            details=ShardsDetails(
                text=text,
                classes=source.details.classes,
                unlabelled=source.details.unlabelled,
                emoticons=counted.details.emoticons,
                features=len(known),
            ),
        )

    reads = [Path(tokens), Path(vocabulary)]
    return SHARDS.workspace(out, {}, inputs, runtime, reads).build(make)


def _first_texts(part: Stored) -> dict[str, bytes]:
    """Pretraining may have to read its held-back rows with another network."""
    rows = pl.DataFrame(read_part(part, ["text", "labelled_by"])[:MOST_HELD_BACK])
    return (
        {FIRST_TEXTS_FILE: rows.write_ipc(None, compat_level=pl.CompatLevel.oldest()).getvalue()}
        if rows.width == 2
        else {}
    )


def _encode(
    folder: Path,
    part: Stored,
    vocabulary: Vocabulary,
    classes: list[str],
    emoticons: list[str],
    recent: RecentParts,
) -> Outcome:
    table = take_part(part, recent, ENCODED)
    rows = without_emoticons(StringLists.of(table["tokens"]))
    bags = vocabulary.bags(rows)
    names = StringLists.of(table["emoticons"])
    ids = _positions(names.items.to_arrow(), emoticons).fill_null(-1).to_numpy().astype(np.int32)
    shard = {
        "features": bags.to_arrow(),
        "label": _positions(table["label"], classes).cast(pl.Int8).to_arrow(),
        "emoticons": Bags(ids, names.offsets).only(ids >= 0).to_arrow(),
    }
    if vocabulary.text.grammar:
        shard["sequence"] = vocabulary.sequences(rows, len(vocabulary), 0)[0].to_arrow()
    # A dataset of format version 1 may have a user's column of this name, which is text.
    if "probabilities" in table.column_names and pa.types.is_nested(table["probabilities"].type):
        shard["probabilities"] = table["probabilities"]
    counts = {"features": len(bags.ids), "empty": int((bags.sizes == 0).sum())}
    return Outcome({"rows": write_part(pa.table(shard), folder / "rows")}, counts)


def _positions(names: pa.Array, known: list[str]) -> pl.Series:
    return pl.Series(names).cast(pl.Enum(known), strict=False).to_physical().cast(pl.Int32)
