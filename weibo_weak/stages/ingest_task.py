"""One task of ingest: some small files, one file, or a span of a large one, into parts."""

from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeAlias, TypeVar

import msgspec
import polars as pl
import pyarrow as pa

from weibo_weak.classes import MOST_CLASSES
from weibo_weak.datasets import MESSAGES
from weibo_weak.readers.batches import RowBatch
from weibo_weak.readers.cells import column_text, filled, parse_stars
from weibo_weak.readers.crawlers import likely_crawler
from weibo_weak.readers.dates import SINCE_1970, parse_dates
from weibo_weak.readers.discovery import File, printable
from weibo_weak.readers.fields import ROLES
from weibo_weak.readers.input_files import BLOCK, Span
from weibo_weak.readers.packed import Stretch
from weibo_weak.readers.scores import Scores, read_scores
from weibo_weak.readers.walk import Tally, Walk
from weibo_weak.recipe import IngestSettings
from weibo_weak.store.columns import stored_names
from weibo_weak.store.manifest import Part
from weibo_weak.store.parts import write_part
from weibo_weak.store.tasks import Outcome
from weibo_weak.text.buffers import Strings
from weibo_weak.text.markup import clean

REJECTED = "rejected.jsonl"
ROWS = "rows"
NUMBER_DATES = "dates as numbers"
UNREAD_DATES = "unread dates"
PART_ROWS = 250_000
PART_BYTES = 40 << 20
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


# Writes what is kept of a part's messages to the given path.
Keeper: TypeAlias = Callable[[pa.Table, Path], Outcome]
OnPart: TypeAlias = Callable[[Part, pa.Table], None]


def write_messages(folder: Path, reading: Reading, keeper: Keeper) -> Outcome:
    """Read messages, and let `keeper` write each part's worth of them into `folder`."""
    kept: list[Outcome] = []
    parts = _PartMaker(
        reading.settings, lambda table: kept.append(keeper(table, folder / f"rows-{len(kept)}"))
    )
    (walk, batches), seen = reading.batches(), Seen()
    with (folder / REJECTED).open("wb") as rejected:
        for name, batch, scores in batches:
            parts.add(batch.rows, scores.column, name)
            rejected.writelines(msgspec.json.encode(row) + b"\n" for row in batch.rejected)
            seen.add(Seen.of(name, batch, scores, reading.settings.keep))
    parts.close()
    files = {name: file for outcome in kept for name, file in outcome.files.items()}
    counts = {ROWS: parts.rows, UNREAD_DATES: parts.unread_dates, NUMBER_DATES: parts.number_dates}
    results = [(outcome.counts, outcome.data) for outcome in kept]
    return Outcome({**files, REJECTED: 0}, counts, Report(walk.tallies, seen, results))


def keep_part(on_part: OnPart | None, messages: pa.Table, path: Path) -> Outcome:
    """The `Keeper` that stores every message."""
    part = Part.of(path, write_part(messages, path, ["file"]))
    if on_part:
        on_part(part, messages)
    return Outcome({part.name: part})


def keep_nothing(messages: pa.Table, path: Path) -> Outcome:
    """The `Keeper` for a pass that only finds out what the dump has."""
    return Outcome()


def map_parts(function: Callable[[pa.Table], _Item], reading: Reading) -> list[_Item]:
    """`function` of each table that `write_messages` would hand to its keeper."""
    results: list[_Item] = []
    parts = _PartMaker(reading.settings, lambda table: results.append(function(table)))
    for name, batch, scores in reading.batches()[1]:
        parts.add(batch.rows, scores.column, name)
    parts.close()
    return results


def _read_ahead(batches: Iterator[_Item]) -> Iterator[_Item]:
    """Unpack and parse on another thread, while this one cleans and writes."""
    with ThreadPoolExecutor(1) as executor:
        coming = deque(executor.submit(next, batches, None) for _ in range(2))
        while batch := coming.popleft().result():
            coming.append(executor.submit(next, batches, None))
            yield batch


class _PartMaker:
    """Cleans rows a few megabytes at a time, whichever files they are from, and hands on parts."""

    def __init__(self, settings: IngestSettings, on_table: Callable[[pa.Table], None]) -> None:
        self.settings, self.keep = settings, stored_names(settings.keep, MESSAGES.columns)
        self.rows = self.unread_dates = self.number_dates = 0
        self._on_table = on_table
        self._raw: list[pl.DataFrame] = []
        self._scores: list[pa.Array] = []
        self._raw_bytes = 0
        self._tables: list[pa.Table] = []

    def add(self, rows: pl.DataFrame, scores: pa.Array, name: str) -> None:
        kept = [column_text(rows[str(number)]) for number in range(len(self.keep))]
        file = pl.Series("file", [name]).new_from_index(0, rows.height)
        self._raw.append(pl.DataFrame([*rows.get_columns()[: len(ROLES)], file, *kept]))
        self._scores.append(scores)
        self._raw_bytes += int(rows.estimated_size())
        if self._raw_bytes > BLOCK // 4 or len(self._raw) >= 1000:
            self._clean()
            self._hand_on(is_last=False)

    def close(self) -> None:
        self._clean()
        self._hand_on(is_last=True)

    def _clean(self) -> None:
        if not self._raw:
            return
        rows, scores = pl.concat(self._raw), pa.chunked_array(self._scores)
        self._raw, self._scores, self._raw_bytes = [], [], 0
        own, quoted = clean(Strings.of(rows["text"].to_arrow()))
        written_dates = filled(rows["date"])
        dates = parse_dates(written_dates, self.settings)
        self.number_dates += int(written_dates.head(20).str.contains(SINCE_1970).sum())
        self.unread_dates += dates.null_count() - written_dates.null_count()
        others = [filled(rows["id"]), dates, rows["file"], parse_stars(rows["stars"])]
        kept = [rows[str(number)].to_arrow() for number in range(len(self.keep))]
        ids, *arrays = (column.to_arrow() for column in others)
        columns = [ids, own.to_arrow(), quoted.to_arrow(), *arrays, scores, *kept]
        self._tables.append(pa.Table.from_arrays(columns, [*MESSAGES.columns, *self.keep]))

    def _hand_on(self, is_last: bool) -> None:
        while self._tables:
            table = pa.concat_tables(self._tables)
            if not (is_last or table.num_rows >= PART_ROWS or table.nbytes >= PART_BYTES):
                return
            if table.num_rows:
                self.rows += min(table.num_rows, PART_ROWS)
                self._on_table(table[:PART_ROWS])
            self._tables = [table[PART_ROWS:]] if table.num_rows > PART_ROWS else []
