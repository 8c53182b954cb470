"""The tasks of the `label` stage: each reads files, calls `labelling`, and writes files."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import polars as pl
import pyarrow as pa

from weibo_weak.labelling import sample
from weibo_weak.labelling.extraction import Extraction
from weibo_weak.labelling.labeller import Labeller
from weibo_weak.labelling.quotas import Quota
from weibo_weak.store.buckets import bucket_pieces, read_buckets, write_buckets
from weibo_weak.store.manifest import Part
from weibo_weak.store.parts import read_part, write_part
from weibo_weak.store.tasks import Outcome, Stored, Task
from weibo_weak.text.identity import Hashes

PART_ROWS = 50_000
_PART_BYTES = 16 << 20


class Range(NamedTuple):
    """The candidates of some buckets, and the loose keys of the texts that must be kept out."""

    files: Sequence[Path]
    buckets: tuple[int, int]
    excluded: Hashes

    def distinct_texts(self) -> tuple[pl.DataFrame, dict[str, int]]:
        """The usable texts and the drops. No text is read, only keys."""
        keys = bucket_pieces(self.files, self.buckets, sample.KEY_COLUMNS)
        return sample.distinct_texts(keys, self.excluded)


def extract(folder: Path, messages: Stored | pa.Table, extraction: Extraction) -> Outcome:
    """Write the candidates of a part, which may still be in memory."""
    table = read_part(messages) if isinstance(messages, Stored) else messages
    return extraction.write(table, folder / "candidates")


def extract_task(messages: Stored | pa.Table, part: Part, extraction: Extraction) -> Task:
    """The same task, whether the `messages` of `part` are on disk or in memory."""
    return Task(extract, (messages, extraction), [part.checksum, extraction.identity])


def tally(folder: Path, ranks: Range, classes: int) -> Outcome:
    """Count the distinct usable texts of a range."""
    texts, dropped = ranks.distinct_texts()
    return Outcome(counts=dropped, data=sample.count_classes(texts, classes))


def choose(folder: Path, ranks: Range, quota: Quota, aliases: Mapping[str, str]) -> Outcome:
    """Write a range's quota, by bucket of the hash that shuffles."""
    chosen = sample.lowest_ranks(ranks.distinct_texts()[0], quota)
    rows = sample.merge_copies(bucket_pieces(ranks.files, ranks.buckets), chosen, aliases)
    labelled = rows.drop_nulls("label").group_by("source", "label").len().sort("source", "label")
    return Outcome({"chosen": write_buckets(rows, "rank", folder / "chosen")}, data=labelled.rows())


def shuffle(
    folder: Path,
    chosen: Sequence[Path],
    buckets: tuple[int, int],
    labeller: Labeller,
    classes: Sequence[str],
) -> Outcome:
    """Write the parts for a range of that hash."""
    rows = sample.distant_rows(read_buckets(chosen, buckets), labeller, classes)
    size = int(rows["text"].str.len_bytes().cast(pl.Int64).sum())
    pieces = 1 + max(rows.height // (2 * PART_ROWS), size // _PART_BYTES)
    files = {
        str(number): write_part(piece.to_arrow(), folder / str(number), ["label", "labelled_by"])
        for number, piece in enumerate(rows.iter_slices(rows.height // pieces + 1))
    }
    return Outcome(files)
