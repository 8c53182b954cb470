"""CSV and TSV. Rows that Polars would refuse or misread are mended or rejected first."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from statistics import mode

import numpy as np
import polars as pl

from weibo_weak.readers import batches as reasons
from weibo_weak.readers import limits
from weibo_weak.readers.batches import NEW_HEADER, Rejected, RowBatch, TextReader
from weibo_weak.readers.cells import Schema, pieces_as_text, text_schema
from weibo_weak.readers.containers import headers
from weibo_weak.readers.containers.framing import MISQUOTED, ODD, REGULAR, Frames, frame
from weibo_weak.readers.content import SAMPLE_ROWS
from weibo_weak.readers.crawlers import likely_crawler
from weibo_weak.readers.decoding import BOM, TextFile
from weibo_weak.readers.fields import Fields, choose_fields
from weibo_weak.readers.input_files import Span
from weibo_weak.recipe import IngestSettings

DELIMITERS = ",\t;|\x01"
# In a table of one column, a comma belongs to the text.
NO_DELIMITER = "\x1f"
_SHORT = "read {} with fewer cells than the header"
_LITERAL = "kept a stray quote as text in {}"
_ESCAPES = "read backslashes as escapes, as Spark and MySQL write them"
_NULL = "\\N"


def first_rows(head: str, delimiter: str) -> Iterator[tuple[list[str], int]]:
    """The cells of the first rows, each with the number of lines up to its end."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.MESSAGE_BYTES))
    head = head.lstrip(BOM)
    if _has_escapes(head, delimiter):
        head = _unescaped(head.encode(errors="surrogateescape")).decode(errors="surrogateescape")
    lines = (line.replace("\r", "") for line in io.StringIO(head, newline="\n"))
    rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    return ((row, rows.line_num) for row in islice(rows, SAMPLE_ROWS))


def delimiter_by_names(head: str, settings: IngestSettings) -> str | None:
    """The delimiter under which the file has the most convincing header of known names."""
    found = {
        delimiter: header
        for delimiter in DELIMITERS
        if (delimiter == "," or delimiter in head)
        and (header := headers.find_header((r for r, _ in first_rows(head, delimiter)), settings))
    }
    best = max(found, key=lambda delimiter: found[delimiter].strength, default=None)
    return NO_DELIMITER if best and len(found[best].fields.columns) == 1 else best


def delimiter_by_shape(head: str, is_expected: bool = False) -> str | None:
    """The delimiter of a table whose names say nothing, if the text is a table.

    Sentences have commas too. So most rows must have a cell such as an id, or else have the same
    length where a table `is_expected` or tabs part them.
    """
    found = {}
    for delimiter in filter(head.__contains__, DELIMITERS):
        rows = [cells for cells, _ in first_rows(head, delimiter) if cells]
        rows = rows[min(3, len(rows) // 3) :]  # The first may be titles.
        width, most = mode(map(len, rows or [[]])), max(2, 0.8 * len(rows))
        even = sum(len(row) == width for row in rows)
        rows = [row for row in rows if len(row) == width or not "".join(row).isascii()]
        plain = sum(len(row) > 1 and any(c and c.isascii() for c in row) for row in rows)
        if width > 1 and (plain >= most or (even >= most and (is_expected or delimiter == "\t"))):
            found[delimiter] = even
    return max(found, key=found.__getitem__, default=None)


def _has_escapes(head: str, delimiter: str) -> bool:
    """Whether a quoted cell goes on after `\\"`, or a cell is `\\N`: RFC 4180 has neither."""
    gap = re.escape(delimiter)
    signs = rf'(?m)(?:^|{gap})(?:"[^"\n]*\\"[^"{gap}\r\n]|\\N(?:{gap}|\r?$))'
    return "\\" in head and re.search(signs, head) is not None


def _unescaped(block: bytes) -> bytes:
    """Backslash escapes as RFC 4180. An escaped line break or tab becomes a space."""
    plain = {b'"': b'""', b"\\": b"\\"}
    return re.sub(rb'\\(["\\\t]|\r?\n)', lambda found: plain.get(found[1], b" "), block)


class Delimited(TextReader):
    """Every cell is read as text, so ids keep their digits. `names` stand in for a header."""

    def __init__(
        self, file: TextFile, settings: IngestSettings, delimiter: str, names: tuple[str, ...] = ()
    ) -> None:
        super().__init__(file, settings)
        self.delimiter, self.is_splittable = delimiter, file.is_seekable
        self.format = "TSV" if delimiter == "\t" else "CSV"
        rows, ends = zip(*first_rows(file.head, delimiter), strict=True)
        given = headers.Header(0, 0, choose_fields(names, settings), settings, True)
        self.header = header = given if names else headers.read_header(rows, self)
        self.settings, self._lines_above = header.settings, (0, *ends)[header.start]
        self._opening = b"" if header.is_numbered else header.fields.columns[0].encode()
        if _has_escapes(file.head, delimiter):
            self.notes.add(_ESCAPES)
            self.is_splittable = False
        self._use(header.fields)

    def _use(self, fields: Fields) -> None:
        self.fields, self.header = fields, self.header._replace(fields=fields)
        self.width, self._text_at = len(fields.columns), fields.columns.index(fields.text)
        crawler = likely_crawler(self.fields.columns)
        self._is_ragged = crawler is not None and crawler.writes_ragged_rows

    def schema(self) -> Schema:
        return text_schema(name for _ in self._stretches(None) for name in self.fields.columns)

    def batches(self, wanted: Sequence[str] = (), span: Span | None = None) -> Iterator[RowBatch]:
        before = 0
        for block, frames, skipped in self._stretches(span):
            batch = self._read(block, frames, before + skipped, wanted)
            batch.lines = skipped + int(frames.lines[-1])
            batch.remarks[headers.ABOVE_HEADER] = self.header.titles if skipped else 0
            before += batch.lines
            yield batch

    def _stretches(self, span: Span | None) -> Iterator[tuple[bytes, Frames, int]]:
        """Runs of rows under one header, each with the lines that were skipped before it."""
        skipped = self._lines_above if span is None or span[0] == 0 else 0
        blocks = self.file.blocks(span and (self._row_start(span[0]), self._row_start(span[1])))
        rest = b""
        for block in chain(map(_unescaped, blocks) if _ESCAPES in self.notes else blocks, [b""]):
            if (is_last := not block) and not rest:
                return
            if skipped:
                block = b"".join(block.split(b"\n", skipped)[skipped:])
            block = rest + block + (b"" if block.endswith(b"\n") or not block else b"\n")
            frames, done = self._frame(block, is_last), 0
            for row in np.flatnonzero((frames.kinds == ODD) | (frames.cells > self.width)).tolist():
                later = self._header_in(block[frames.bounds[row] : frames.bounds[row + 1]])
                if later and later.columns != self.fields.columns:
                    frames.kinds[row] = ODD
                    self.notes.add(NEW_HEADER)
                    yield block, frames.rows(done, row + 1), skipped
                    self._use(later)
                    done, skipped = row + 1, 0
            yield block, frames.rows(done, len(frames.kinds)), skipped
            rest, skipped = block[frames.bounds[-1] :], 0

    def _header_in(self, raw: bytes) -> Fields | None:
        if (self.fields.text or "").encode() not in raw or len(raw) > limits.MESSAGE_BYTES:
            return None
        line = " ".join(raw.decode(errors="replace").lstrip(BOM).splitlines())
        return headers.later_header(_cells(line, self.delimiter), self.header)

    def _frame(self, block: bytes, is_last: bool) -> Frames:
        return frame(block, self.delimiter, self.width, self._opening, is_last)

    def _row_start(self, offset: int) -> int:
        """The start of a row somewhat after `offset`, the same for the spans on both sides.

        A line may start inside a quoted cell. No row is longer than `MESSAGE_BYTES`, so the row
        bounds that are found that much further on are right wherever the search began.
        """
        start = self.file.line_start(offset)
        stop = self.file.line_start(start + 4 * limits.MESSAGE_BYTES)
        if start == 0 or stop >= self.source.size:
            return start and self.source.size
        bounds = self._frame(b"".join(self.source.peek((start, stop))), False).bounds
        return start + int(bounds[np.searchsorted(bounds, 2 * limits.MESSAGE_BYTES)])

    def _read(self, block: bytes, frames: Frames, before: int, wanted: Sequence[str]) -> RowBatch:
        is_odd = (frames.cells > self.width) | (frames.cells <= self._text_at)
        frames.kinds[is_odd & (frames.kinds == REGULAR)] = ODD
        try:
            return self._parse(block, frames, before, wanted)
        except pl.exceptions.ComputeError:
            frames.kinds[pieces_as_text(block, frames.bounds).is_null().to_numpy()] = ODD
            return self._parse(block, frames, before, wanted)

    def _parse(self, block: bytes, frames: Frames, before: int, wanted: Sequence[str]) -> RowBatch:
        """Put the mended form of each odd row in its place, and give the result to Polars."""
        delimiter = self.delimiter
        pieces: list[bytes | memoryview] = [_row(list(map(str, range(self.width))), delimiter)]
        rejected: list[Rejected] = []
        is_short = (frames.cells < self.width) & (frames.kinds == REGULAR)
        remarks = Counter({_SHORT: int(is_short.sum())})
        view, done, left_out = memoryview(block), frames.bounds[0], 0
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
        if any((column == _NULL).any() for column in table):
            table = pl.DataFrame([column.replace(_NULL, None) for column in table])
        if self._is_ragged:
            del remarks[_SHORT]
        batch = RowBatch.of(table, self.fields, wanted)
        batch.rejected, batch.remarks = rejected, remarks
        return batch

    def _mend(self, raw: bytes, is_misquoted: bool, remarks: Counter[str]) -> list[str] | str:
        """The cells of an odd row, none if it is blank, or the reason for rejecting it."""
        if len(raw) > limits.MESSAGE_BYTES:
            return reasons.TOO_LONG
        try:
            line = raw.decode().lstrip(BOM).replace("\r\n", "\n").rstrip("\r\n").replace("\r", " ")
        except UnicodeDecodeError:
            return reasons.INVALID_BYTES
        delimiter = self.delimiter
        cells = [] if is_misquoted else _cells(line, delimiter)
        if '\\"' in line and len(cells) != self.width:
            cells = _cells(_unescaped(line.encode()).decode(), delimiter)
            is_misquoted &= len(cells) != self.width
        if is_misquoted:
            cells = line.split(delimiter)
            # Tab-separated files are seldom quoted, so there a quote need not have a partner.
            if len(cells) != self.width or (line.count('"') % 2 and delimiter != "\t"):
                return reasons.UNCLOSED_QUOTE
            remarks[_LITERAL] += 1
        if not "".join(cells).strip():
            if self.width == 1:
                return [""] if self.keeps_blank_rows or '"' in line else []
            return [""] if self.keeps_blank_rows and len(cells) > 1 else []
        if headers.later_header(cells, self.header):
            return reasons.REPEATED_HEADER
        is_text_last = self._text_at == self.width - 1
        if is_text_last and cells[self.width :] and (delimiter == "\t" or self.header.is_numbered):
            cells[self._text_at :] = [delimiter.join(cells[self._text_at :]).rstrip(delimiter)]
        has_surplus = "".join(cells[self.width :]).strip() and not self._is_ragged
        if has_surplus or len(cells) <= self._text_at:
            return reasons.RAGGED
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
