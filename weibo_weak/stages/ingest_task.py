"""One task of ingest: some small files, one file, or a span of a large one, into parts."""

from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count
from pathlib import Path
from typing import IO, Any, NamedTuple, Self, TypeAlias, TypeVar

import msgspec
import numpy as np
import polars as pl
import pyarrow as pa

from weibo_weak.classes import MOST_CLASSES
from weibo_weak.labelling.extraction import Extraction
from weibo_weak.labelling.limits import Limits
from weibo_weak.labelling.texts import sift
from weibo_weak.readers.batches import RowBatch
from weibo_weak.readers.crawlers import likely_crawler
from weibo_weak.readers.discovery import File, printable
from weibo_weak.readers.fields import ROLES
from weibo_weak.readers.input_files import BLOCK, Span
from weibo_weak.readers.packed import Stretch
from weibo_weak.readers.scores import Scores, read_scores
from weibo_weak.readers.walk import Tally, Walk
from weibo_weak.recipe import IngestSettings
from weibo_weak.stages.ingest_parts import Messages, PartMaker, Sieve
from weibo_weak.store.manifest import Part
from weibo_weak.store.parts import write_part
from weibo_weak.store.tasks import Outcome, Receipt, Stored
from weibo_weak.text.buffers import Strings
from weibo_weak.text.markup import Flags

REJECTED = "rejected.jsonl"
_Item = TypeVar("_Item")


class Seen(msgspec.Struct, omit_defaults=True):
    """What the files had, for the checks and details that concern the whole dump.

    Attributes:
        first_file: The first file that has rows, to name in an error.
        columns: Its first columns.
        roles: The roles that some row has a value for.
        kept: The columns of `--keep` that some file has.
        score_labels: The rows of the scores' commonest labels.
        codes: For each file whose scores are 1, 0 or -1, the rows of each.
        score_error: Why some `p_<class>` cells could not be used.
        hints: Sentences about crawlers that lose emoticons.
    """

    first_file: str = ""
    columns: list[str] = []
    roles: set[str] = set()
    kept: set[str] = set()
    score_labels: dict[str, int] = {}
    codes: dict[str, dict[str, int]] = {}
    score_error: str = ""
    hints: set[str] = set()

    @classmethod
    def of(cls, name: str, batch: RowBatch, scores: Scores, keep: Sequence[str]) -> Self:
        """What one batch of the file `name` has."""
        columns, crawler = batch.fields.columns, likely_crawler(batch.fields.columns)
        return cls(
            first_file=name if batch.rows.height else "",
            columns=[printable(column) for column in columns[:40]],
            roles={role for role in ROLES if batch.rows[role].count()},
            kept={n for at, n in enumerate(keep) if n in columns or batch.rows[str(at)].count()},
            score_labels=scores.labels,
            codes={name: scores.labels} if scores.labels.keys() & {"0", "-1"} else {},
            score_error=scores.error,
            hints={crawler.hint} if crawler else set(),
        )

    def add(self, later: "Seen") -> None:
        """Take in what later rows had."""
        if not self.first_file:
            self.first_file, self.columns = later.first_file, later.columns
        self.roles |= later.roles
        self.kept |= later.kept
        labels = Counter(self.score_labels) + Counter(later.score_labels)
        self.score_labels = dict(labels.most_common(10 * MOST_CLASSES))
        for name, counts in later.codes.items():
            both = Counter(self.codes.get(name)) + Counter(counts)
            self.codes[name] = {code: both[code] for code in ("1", "0", "-1") if both[code]}
        self.score_error = self.score_error or later.score_error
        self.hints |= later.hints


class Report(msgspec.Struct):
    """What a task tells the stage. `results` has what its `Keeper` said of each part."""

    tallies: dict[str, Tally]
    seen: Seen
    results: list[Any]


class Reading(NamedTuple):
    """What one task reads: `files`, or a span of one file."""

    files: Sequence[File]
    span: Span | None
    settings: IngestSettings
    read_ahead: bool
    stretch: Stretch | None = None

    def batches(self) -> tuple[Walk, Iterator[tuple[str, RowBatch, Scores]]]:
        """The walk, and each of its batches with the name of its file and its scores."""
        walk, prefers_labels = (
            Walk(self.files, self.settings, self.span, self.stretch),
            self.settings.label_column,
        )
        batches = walk.batches(self.settings.keep)
        if self.read_ahead and self.files[0].size > BLOCK:
            batches = _read_ahead(batches)
        named = ((reader.source.name, batch) for reader, batch in batches)
        return walk, (
            (name, batch, read_scores(batch, name, prefers_labels=bool(prefers_labels)))
            for name, batch in named
        )


OnPart: TypeAlias = Callable[[Part, pa.Table], None]


class Keeper(NamedTuple):
    """`write` stores what is kept of a part at a path. It needs only what passes the `sieve`."""

    write: Callable[[Messages, Path], Outcome]
    sieve: Sieve | None = None


def write_messages(folder: Path, reading: Reading, keeper: Keeper) -> Outcome:
    """Read messages, and let `keeper` write each part's worth of them into `folder`."""
    (walk, batches), seen = reading.batches(), Seen()

    def rows(rejected: IO[bytes]) -> Iterator[tuple[str, pl.DataFrame, pa.Array]]:
        for name, batch, scores in batches:
            rejected.writelines(msgspec.json.encode(row) + b"\n" for row in batch.rejected)
            seen.add(Seen.of(name, batch, scores, reading.settings.keep))
            yield name, batch.rows, scores.column

    maker, paths = (
        PartMaker(reading.settings, keeper.sieve),
        (folder / f"rows-{n}" for n in count()),
    )
    with (folder / REJECTED).open("wb") as rejected:
        kept = list(map(keeper.write, maker.parts(rows(rejected)), paths))
    files = {name: file for outcome in kept for name, file in outcome.files.items()}
    results = [(outcome.counts, outcome.data) for outcome in kept]
    return Outcome({**files, REJECTED: 0}, maker.counts, Report(walk.tallies, seen, results))


def written_files(receipts: Sequence[Receipt]) -> list[Stored]:
    """What the keepers of some tasks have written."""
    return [file for receipt in receipts for file in receipt.files if file.part.name != REJECTED]


def keep_messages(on_part: OnPart | None) -> Keeper:
    """Store every message."""
    return Keeper(partial(_write_part, on_part))


def keep_candidates(extraction: Extraction, limits: Limits) -> Keeper:
    """Store only candidates, and clean no message that is sure to give none."""
    sieve = partial(sift, labeller=extraction.labeller)
    return Keeper(partial(_write_candidates, extraction, limits), sieve)


def keep_nothing() -> Keeper:
    """Only find out what the dump has."""
    return Keeper(_write_nothing, _no_rows)


def _write_part(on_part: OnPart | None, messages: Messages, path: Path) -> Outcome:
    part = write_part(messages.table, path, ["file"])
    if on_part:
        on_part(part, messages.table)
    return Outcome({part.name: part})


def _write_candidates(
    extraction: Extraction, limits: Limits, messages: Messages, path: Path
) -> Outcome:
    return extraction.write(messages.table, path, limits, messages.sifted)


def _write_nothing(messages: Messages, path: Path) -> Outcome:
    return Outcome()


def _no_rows(texts: Strings, signals: pa.Table) -> Flags:
    return np.zeros(texts.rows, np.bool_)


def map_parts(function: Callable[[pa.Table], _Item], reading: Reading) -> list[_Item]:
    """`function` of each part that `keep_messages` would store."""
    rows = ((name, batch.rows, scores.column) for name, batch, scores in reading.batches()[1])
    return [function(part.table) for part in PartMaker(reading.settings).parts(rows)]


def _read_ahead(batches: Iterator[_Item]) -> Iterator[_Item]:
    """Unpack and parse on another thread, while this one cleans and writes."""
    with ThreadPoolExecutor(1) as executor:
        coming = deque(executor.submit(next, batches, None) for _ in range(2))
        while batch := coming.popleft().result():
            coming.append(executor.submit(next, batches, None))
            yield batch
