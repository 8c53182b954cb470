"""CSV and TSV. Rows that Polars would refuse or misread are mended or rejected first."""

import csv
import io
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from weibo_weak.readers import limits
from weibo_weak.readers.batches import (
    INVALID_BYTES,
    RAGGED,
    REPEATED_HEADER,
    TOO_LONG,
    UNCLOSED_QUOTE,
    Reader,
    Rejected,
    RowBatch,
)
from weibo_weak.readers.cells import Schema
from weibo_weak.readers.containers.framing import MISQUOTED, ODD, REGULAR, Frames, frame
from weibo_weak.readers.containers.headers import (
    ABOVE_HEADER,
    HEADER_ROWS,
    Header,
    find_header,
    repeats_header,
)
from weibo_weak.readers.crawlers import likely_crawler
from weibo_weak.readers.decoding import BOM, TextFile
from weibo_weak.readers.input_files import Span
from weibo_weak.recipe import IngestSettings

DELIMITERS = ",\t;|"
# In a table of one column, a comma belongs to the text.
_NO_DELIMITER = "\x1f"
_SHORT = "read {} with fewer cells than the header"
_LITERAL = "kept a stray quote as text in {}"


class Dialect(NamedTuple):
    """How a file is laid out, and how many lines come before its rows."""

    delimiter: str
    header: Header
    lines: int


def first_rows(file: TextFile, delimiter: str) -> Iterator[tuple[list[str], int]]:
    """The cells of the first rows, each with the number of lines up to its end."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.MESSAGE_BYTES))
    lines = (line.replace("\r", "") for line in io.StringIO(file.head.lstrip(BOM), newline="\n"))
    rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    return ((row, rows.line_num) for row in islice(rows, HEADER_ROWS))


def find_dialect(file: TextFile, settings: IngestSettings) -> Dialect | None:
    """The delimiter under which the file has the most convincing header."""
    found = []
    for delimiter in DELIMITERS:
        rows = list(first_rows(file, delimiter))
        if header := find_header((cells for cells, _ in rows), settings):
            found.append(Dialect(delimiter, header, rows[header.row][1] if header.row >= 0 else 0))
    best = max(found, key=lambda dialect: dialect.header.strength, default=None)
    is_one_column = best and len(best.header.fields.columns) == 1
    return best._replace(delimiter=_NO_DELIMITER) if best and is_one_column else best


class Delimited(Reader):
    """Every cell is read as text, so ids keep their digits."""

    def __init__(self, file: TextFile, settings: IngestSettings, dialect: Dialect) -> None:
        super().__init__(file.source, settings)
        self.file, self.encoding, self.is_splittable = file, file.encoding, file.is_seekable
        self.format = "TSV" if dialect.delimiter == "\t" else "CSV"
        self.dialect, self.fields = dialect, dialect.header.fields
        self.width = len(self.fields.columns)
        self._text_at = self.fields.columns.index(self.fields.text)
        self._opening = self.fields.columns[0].encode() if dialect.lines else b""
        crawler = likely_crawler(self.fields.columns)
        self._is_ragged = crawler is not None and crawler.writes_ragged_rows

    def schema(self) -> Schema:
        return dict.fromkeys(self.fields.columns, pl.String())

    def batches(self, wanted: Sequence[str] = (), span: Span | None = None) -> Iterator[RowBatch]:
        is_first = span is None or span[0] == 0
        blocks = self.file.blocks(span and (self._row_start(span[0]), self._row_start(span[1])))
        rest, before = b"", 0
        for block, is_last in _with_last(blocks):
            skipped = self.dialect.lines if is_first else 0
            if skipped:
                block = b"".join(block.split(b"\n", skipped)[skipped:])
            block = rest + block + (b"" if block.endswith(b"\n") or not block else b"\n")
            frames = self._frame(block, is_last)
            batch = self._read(block, frames, before + skipped, wanted)
            batch.lines = skipped + int(frames.lines[-1])
            if is_first:
                self.check_text(batch)
                batch.remarks[ABOVE_HEADER] = self.dialect.header.titles
            rest, before, is_first = block[frames.bounds[-1] :], before + batch.lines, False
            yield batch

    def _frame(self, block: bytes, is_last: bool) -> Frames:
        return frame(block, self.dialect.delimiter, self.width, self._opening, is_last)

    def _row_start(self, offset: int) -> int:
        """The start of a row somewhat after `offset`, the same for the spans on both sides.

        A line may start inside a quoted cell. No row is longer than `MESSAGE_BYTES`, so the row
        bounds that are found that much further on are right wherever the search began.
        """
        start = self.file.line_start(offset)
        stop = self.file.line_start(start + 4 * limits.MESSAGE_BYTES)
        if start == 0 or stop >= self.source.size:
            return start and self.source.size
        bounds = self._frame(b"".join(self.source.chunks((start, stop))), False).bounds
        return start + int(bounds[np.searchsorted(bounds, 2 * limits.MESSAGE_BYTES)])

    def _read(self, block: bytes, frames: Frames, before: int, wanted: Sequence[str]) -> RowBatch:
        is_odd = (frames.cells > self.width) | (frames.cells <= self._text_at)
        frames.kinds[is_odd & (frames.kinds == REGULAR)] = ODD
        try:
            return self._parse(block, frames, before, wanted)
        except pl.exceptions.ComputeError:
            frames.kinds[_invalid_rows(block, frames.bounds)] = ODD
            return self._parse(block, frames, before, wanted)

    def _parse(self, block: bytes, frames: Frames, before: int, wanted: Sequence[str]) -> RowBatch:
        """Put the mended form of each odd row in its place, and give the result to Polars."""
        delimiter = self.dialect.delimiter
        pieces: list[bytes | memoryview] = [_row(list(map(str, range(self.width))), delimiter)]
        rejected: list[Rejected] = []
        is_short = (frames.cells < self.width) & (frames.kinds == REGULAR)
        remarks = Counter({_SHORT: int(is_short.sum())})
        view, done, left_out = memoryview(block), 0, 0
        for row in np.flatnonzero(frames.kinds).tolist():
            start, stop = frames.bounds[row : row + 2].tolist()
            pieces.append(view[done:start])
            raw, done = block[start:stop], stop
            cells = self._mend(raw, frames.kinds[row] == MISQUOTED, remarks)
            if isinstance(cells, str):
                line = before + int(frames.lines[row]) + 1
                rejected.append(self.reject(line, cells, raw).after(row - left_out))
            if cells and isinstance(cells, list):
                pieces.append(_row(cells, delimiter))
            else:
                left_out += 1
        pieces.append(view[done : frames.bounds[-1]])
        names = {*self.fields.used, *wanted}
        chosen = {str(at): name for at, name in enumerate(self.fields.columns) if name in names}
        table = pl.read_csv(
            b"".join(pieces), separator=delimiter, columns=list(chosen), infer_schema=False
        )
        table.columns = list(chosen.values())
        if self._is_ragged:
            del remarks[_SHORT]
        return RowBatch(
            RowBatch.of(table, self.fields, wanted).rows, self.fields, rejected, remarks
        )

    def _mend(self, raw: bytes, is_misquoted: bool, remarks: Counter[str]) -> list[str] | str:
        """The cells of an odd row, none if it is blank, or the reason for rejecting it."""
        if len(raw) > limits.MESSAGE_BYTES:
            return TOO_LONG
        try:
            line = raw.decode().lstrip(BOM).replace("\r\n", "\n").rstrip("\r\n").replace("\r", " ")
        except UnicodeDecodeError:
            return INVALID_BYTES
        delimiter = self.dialect.delimiter
        cells = [] if is_misquoted else _cells(line, delimiter)
        if is_misquoted:
            cells = line.split(delimiter)
            # Tab-separated files are seldom quoted, so there a quote need not have a partner.
            if len(cells) != self.width or (line.count('"') % 2 and delimiter != "\t"):
                return UNCLOSED_QUOTE
            remarks[_LITERAL] += 1
        if not "".join(cells).strip():
            if self.width == 1:
                return [""] if self.keeps_blank_rows or '"' in line else []
            return [""] if self.keeps_blank_rows and len(cells) > 1 else []
        if self.dialect.lines and repeats_header(cells, self.fields, self.source.name):
            return REPEATED_HEADER
        has_surplus = "".join(cells[self.width :]).strip() and not self._is_ragged
        if has_surplus or len(cells) <= self._text_at:
            return RAGGED
        remarks[_SHORT] += len(cells) < self.width
        return cells[: self.width]


def _cells(line: str, delimiter: str) -> list[str]:
    """A quote after a space opens a cell only if the row is well formed that way."""
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True, strict=True), [])
    except csv.Error:
        return next(csv.reader([line], delimiter=delimiter), [])


def _row(cells: Sequence[str], delimiter: str) -> bytes:
    quoted = ['"' + cell.replace('"', '""') + '"' if cell else "" for cell in cells]
    return ((delimiter.join(quoted) or '""') + "\n").encode()


def _with_last(blocks: Iterator[bytes]) -> Iterator[tuple[bytes, bool]]:
    block = next(blocks, b"")
    for following in blocks:
        yield block, False
        block = following
    yield block, True


def _invalid_rows(block: bytes, bounds: np.typing.NDArray[np.int64]) -> list[int]:
    """The rows that are not UTF-8, found by halving."""
    buffers = [None, pa.py_buffer(bounds), pa.py_buffer(block)]
    rows = pa.Array.from_buffers(pa.large_string(), len(bounds) - 1, buffers)

    def search(start: int, stop: int) -> list[int]:
        try:
            rows[start:stop].validate(full=True)
        except pa.ArrowInvalid:
            middle = (start + stop) // 2
            return [start] if middle == start else search(start, middle) + search(middle, stop)
        return []

    return search(0, len(rows))
