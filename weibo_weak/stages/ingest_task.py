"""One task of ingest: some small files, one file, or a span of a large one, into parts."""

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO, Self

import msgspec
import polars as pl
import pyarrow as pa

from weibo_weak.readers.batches import Batch, check_readable
from weibo_weak.readers.crawlers import likely_crawler
from weibo_weak.readers.dates import parse_dates
from weibo_weak.readers.discovery import File, is_not_data, printable
from weibo_weak.readers.fields import ROLES, NoMessages
from weibo_weak.readers.formats import open_reader
from weibo_weak.readers.parquet import column_text
from weibo_weak.readers.sources import BLOCK, Source, Span, sources_in
from weibo_weak.recipe import IngestSettings
from weibo_weak.store.parts import write_part
from weibo_weak.store.tasks import Outcome
from weibo_weak.text.buffers import Strings
from weibo_weak.text.markup import clean

COLUMNS = ("id", "text", "quoted", "created_at", "file", "stars")
REJECTED = "rejected.jsonl"
UNREAD_DATES = "unread dates"
BY_NAME = "not data, by its name"
PART_ROWS = 250_000
PART_BYTES = 40 << 20
# So many damaged rows are enough to judge a file without reading on.
_HOPELESS = 100_000


class Report(msgspec.Struct, omit_defaults=True):
    """What became of one source, or of a span of it."""

    rows: int = 0
    lines: int = 0
    rejected: dict[str, int] = {}
    remarks: dict[str, int] = {}
    skipped: str = ""
    hint: str = ""
    columns: list[str] = []
    kept: list[str] = []
    has_id: bool = False

    @classmethod
    def of(cls, batch: Batch, keep: Sequence[str]) -> Self:
        """The report on a single batch."""
        columns, crawler = batch.fields.columns, likely_crawler(batch.fields.columns)
        return cls(
            rows=batch.rows.height,
            lines=batch.lines,
            rejected=Counter(row.reason for row in batch.rejected),
            remarks=batch.remarks,
            hint=crawler.hint if crawler else "",
            columns=[printable(name) for name in columns[:40]],
            kept=[n for at, n in enumerate(keep) if n in columns or batch.rows[str(at)].count()],
            has_id=batch.rows["id"].count() > 0,
        )

    def plus(self, later: "Report") -> "Report":
        """The report on this stretch of a source and the next."""
        return Report(
            rows=self.rows + later.rows,
            lines=self.lines + later.lines,
            rejected=Counter(self.rejected) + Counter(later.rejected),
            remarks=Counter(self.remarks) + Counter(later.remarks),
            skipped=self.skipped or later.skipped,
            hint=self.hint or later.hint,
            columns=self.columns or later.columns,
            kept=sorted({*self.kept, *later.kept}),
            has_id=self.has_id or later.has_id,
        )


def read_files(
    folder: Path,
    files: Sequence[File],
    span: Span | None,
    settings: IngestSettings,
    read_ahead: bool,
) -> Outcome:
    """Write the messages of `files`. A file that cannot be split is all read by its first span."""
    parts = _Parts(folder, settings.keep)
    reports: dict[str, Report] = {}
    with (folder / REJECTED).open("wb") as rejected:
        for file in files:
            for source in sources_in(file.path, file.name):
                if source.path is None and span and span[0]:
                    break
                batches = _batches(source, span, settings, file.is_named, read_ahead)
                reports[source.name] = _drain(batches, source, span, parts, rejected)
    parts.close()
    return Outcome({**parts.written, REJECTED: 0}, {UNREAD_DATES: parts.unread_dates}, reports)


def _batches(
    source: Source, span: Span | None, settings: IngestSettings, is_named: bool, read_ahead: bool
) -> Iterator[Batch]:
    if source.path is None and is_not_data(source.name):
        raise NoMessages(BY_NAME)
    reader = open_reader(source, settings, is_named and source.path is not None)
    if reader.is_splittable or span is None or span[0] == 0:
        batches = reader.batches(settings.keep, span if reader.is_splittable else None)
        yield from _ahead(batches) if read_ahead and source.size > BLOCK else batches


def _ahead(batches: Iterator[Batch]) -> Iterator[Batch]:
    """Unpack and parse on another thread, while this one cleans and writes."""
    with ThreadPoolExecutor(1) as executor:
        coming = deque(executor.submit(next, batches, None) for _ in range(2))
        while batch := coming.popleft().result():
            coming.append(executor.submit(next, batches, None))
            yield batch


def _drain(
    batches: Iterator[Batch], source: Source, span: Span | None, parts: "_Parts", out: IO[bytes]
) -> Report:
    report = Report()
    try:
        for batch in batches:
            parts.add(batch.rows, source.name)
            out.writelines(msgspec.json.encode(row) + b"\n" for row in batch.rejected)
            report = report.plus(Report.of(batch, parts.keep))
            if sum(report.rejected.values()) > _HOPELESS and not (span and span[0]):
                check_readable(source.name, report.rows, Counter(report.rejected))
    except NoMessages as error:
        report.skipped = printable(str(error))
    return report


class _Parts:
    """Cleans rows a few megabytes at a time, whichever files they are from, and writes parts."""

    def __init__(self, folder: Path, keep: Sequence[str]) -> None:
        self.folder, self.keep = folder, keep
        self.written: dict[str, int] = {}
        self.unread_dates = 0
        self._raw: list[pl.DataFrame] = []
        self._raw_bytes = 0
        self._tables: list[pa.Table] = []

    def add(self, rows: pl.DataFrame, name: str) -> None:
        kept = [column_text(rows[str(number)]) for number in range(len(self.keep))]
        file = pl.Series("file", [name]).new_from_index(0, rows.height)
        self._raw.append(pl.DataFrame([*rows.get_columns()[: len(ROLES)], file, *kept]))
        self._raw_bytes += int(rows.estimated_size())
        if self._raw_bytes > BLOCK // 4 or len(self._raw) >= 1000:
            self._clean()
            self._write(is_last=False)

    def close(self) -> None:
        self._clean()
        self._write(is_last=True)

    def _clean(self) -> None:
        if not self._raw:
            return
        rows = pl.concat(self._raw)
        self._raw, self._raw_bytes = [], 0
        own, quoted = clean(Strings.of(rows["text"].to_arrow()))
        written_dates = _filled(rows["date"])
        dates = parse_dates(written_dates)
        self.unread_dates += dates.null_count() - written_dates.null_count()
        others = [_filled(rows["id"]), dates, rows["file"], _stars(rows["stars"])]
        others += [rows[str(number)] for number in range(len(self.keep))]
        ids, *arrays = (column.to_arrow() for column in others)
        columns = [ids, own.to_arrow(), quoted.to_arrow(), *arrays]
        self._tables.append(pa.Table.from_arrays(columns, [*COLUMNS, *self.keep]))

    def _write(self, is_last: bool) -> None:
        while self._tables:
            table = pa.concat_tables(self._tables)
            if not (is_last or table.num_rows >= PART_ROWS or table.nbytes >= PART_BYTES):
                return
            if table.num_rows:
                name = f"messages-{len(self.written)}"
                self.written[name] = write_part(table[:PART_ROWS], self.folder / name, ["file"])
            self._tables = [table[PART_ROWS:]] if table.num_rows > PART_ROWS else []


def _filled(cells: pl.Series) -> pl.Series:
    """Cells without the white space around them, and null if nothing else is there."""
    stripped = cells.str.strip_chars()
    is_empty = stripped.str.len_bytes() == 0
    return stripped.set(is_empty.fill_null(False), None) if is_empty.any() else stripped


def _stars(cells: pl.Series) -> pl.Series:
    """Ratings written as 4, 4.5, 4,5 or 4星."""
    if not cells.count():
        return cells.cast(pl.Float64)
    number = cells.str.extract(r"^\s*(\d+(?:[.,]\d+)?)\s*(?:星|分|(?i:stars?)|/\s*5)?\s*$")
    return number.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
