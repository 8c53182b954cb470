"""The `encode` stage: distant rows as binary bags of feature ids, in shards."""

from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa

from weibo_weak.classes import POLARITIES
from weibo_weak.errors import InputError
from weibo_weak.network.bags import Bags
from weibo_weak.recipe import PathLike
from weibo_weak.store.manifest import Manifest
from weibo_weak.store.parts import open_folder, read_part, write_part
from weibo_weak.store.runtime import Runtime
from weibo_weak.store.tasks import Outcome, Stored, Task
from weibo_weak.store.workspace import Workspace, total_counts
from weibo_weak.text.buffers import StringLists
from weibo_weak.text.vocabulary import (
    VOCABULARY_FILE,
    TextSettings,
    Vocabulary,
    without_emoticons,
)


def encode(
    tokens: PathLike, vocabulary: PathLike, out: PathLike, *, runtime: Runtime | None = None
) -> Manifest:
    """Write a shard for each part of `tokens`, row for row, with a copy of the vocabulary."""
    source, parts = open_folder(tokens, "tokens")
    counted, (table,) = open_folder(vocabulary, "vocabulary")
    text = TextSettings.of(counted)
    if text.user_words != TextSettings.of(source).user_words:
        raise InputError(
            f"{tokens} and {vocabulary} were cut with different user dictionaries. "
            f"Run vocab on {tokens} again."
        )
    inputs = {"tokens": source.fingerprint(), "vocabulary": counted.fingerprint()}
    emoticons = [name for name, _ in counted.details["emoticons"]]

    def make(space: Workspace) -> Manifest:
        known = Vocabulary(read_part(table), text)
        tasks = [
            Task(_encode, (part, known, emoticons), [part.part.checksum, inputs["vocabulary"]])
            for part in parts
        ]
        receipts = space.run(tasks, "encode")
        total = total_counts(receipts)
        return space.publish(
            [receipt.files[0] for receipt in receipts],
            {VOCABULARY_FILE: known.encode()},
            notes=[
                f"{total['features'] / source.rows_out:.1f} of {len(known):,} features a row; "
                f"{total['empty']:,} rows have none."
            ],
            details={**source.details, **counted.details, "features": len(known)},
        )

    reads = [Path(tokens), Path(vocabulary)]
    return Workspace(out, "shards", {}, inputs, runtime, reads).build(make)


def _encode(folder: Path, part: Stored, vocabulary: Vocabulary, emoticons: list[str]) -> Outcome:
    table = read_part(part, ["tokens", "label", "emoticons"])
    bags = vocabulary.bags(without_emoticons(StringLists.of(table["tokens"])))
    names = StringLists.of(table["emoticons"])
    ids = _positions(names.items.to_arrow(), emoticons).fill_null(-1).to_numpy().astype(np.int32)
    shard = {
        "features": bags.to_arrow(),
        "label": _positions(table["label"], list(POLARITIES)).cast(pl.Int8).to_arrow(),
        "emoticons": Bags(ids, names.offsets).only(ids >= 0).to_arrow(),
    }
    counts = {"features": len(bags.ids), "empty": int((bags.sizes == 0).sum())}
    return Outcome({"rows": write_part(pa.table(shard), folder / "rows")}, counts)


def _positions(names: pa.Array, known: list[str]) -> pl.Series:
    return pl.Series(names).cast(pl.Enum(known), strict=False).to_physical().cast(pl.Int32)
