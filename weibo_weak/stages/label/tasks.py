"""The tasks of the `label` stage: each reads files, calls `labelling`, and writes files."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import polars as pl
import pyarrow as pa

from weibo_weak.labelling import sample
from weibo_weak.labelling.copies import merge_copies
from weibo_weak.labelling.extraction import Extraction
from weibo_weak.labelling.labeller import Labeller
from weibo_weak.labelling.quotas import Quota
from weibo_weak.store.buckets import Buckets, bucket_pieces, read_buckets, write_buckets
from weibo_weak.store.manifest import Part
from weibo_weak.store.parts import read_part, write_part
from weibo_weak.store.recent import RecentParts
from weibo_weak.store.tasks import Outcome, Stored, Task
from weibo_weak.text.identity import Hashes

LACKS_TEXTS = "lacks texts"
PART_ROWS = 50_000
_PART_BYTES = 16 << 20


def extract(folder: Path, messages: Stored | pa.Table, extraction: Extraction) -> Outcome:
    """Write the candidates of a part, which may still be in memory."""
    table = read_part(messages) if isinstance(messages, Stored) else messages
    return extraction.write(table, folder / "candidates")


def extract_task(messages: Stored | pa.Table, part: Part, extraction: Extraction) -> Task:
    """The same task, whether the `messages` of `part` are on disk or in memory."""
    return Task(extract, (messages, extraction), [part.checksum, extraction.identity])


def tally(
    folder: Path, candidates: Sequence[Path], buckets: Buckets, excluded: Hashes, classes: int
) -> Outcome:
    """List and count the distinct usable texts of some buckets. No text is read, only keys."""
    keys = bucket_pieces(candidates, buckets, len(sample.KEY_COLUMNS))
    texts, dropped = sample.distinct_texts(keys, excluded)
    texts.write_ipc(folder / "texts")
    return Outcome({"texts": texts.height}, dropped, sample.count_classes(texts, classes))


def choose(
    folder: Path,
    candidates: Sequence[Path],
    buckets: Buckets,
    texts: Path,
    quota: Quota,
    aliases: Mapping[str, str],
) -> Outcome:
    """Write a quota of the `texts` that `tally` listed, by bucket of the hash that shuffles.

    If `candidates` lack a copy of one, it writes nothing and counts `LACKS_TEXTS`.
    """
    chosen = sample.lowest_ranks(pl.read_ipc(texts.read_bytes()), quota)
    rows = merge_copies(bucket_pieces(candidates, buckets), chosen, aliases)
    if rows is None:
        return Outcome(counts={LACKS_TEXTS: 1})
    labelled = rows.drop_nulls("label").group_by("source", "label").len().sort("source", "label")
    return Outcome({"chosen": write_buckets(rows, "rank", folder / "chosen")}, data=labelled.rows())


def shuffle(
    folder: Path,
    chosen: Sequence[Path],
    buckets: Buckets,
    labeller: Labeller,
    classes: Sequence[str],
    recent: RecentParts,
) -> Outcome:
    """Write the parts for a range of that hash."""
    rows = sample.distant_rows(read_buckets(chosen, buckets), labeller, classes)
    size = int(rows["text"].str.len_bytes().cast(pl.Int64).sum())
    pieces = 1 + max(rows.height // (2 * PART_ROWS), size // _PART_BYTES)
    files = {}
    for number, piece in enumerate(rows.iter_slices(rows.height // pieces + 1)):
        table = piece.rechunk().to_arrow()
        part = files[str(number)] = write_part(
            table, folder / str(number), ["label", "labelled_by"]
        )
        recent.add(part.checksum, table)
    return Outcome(files)
