"""Text without a header: one message a line, perhaps with an id or a label beside it."""

import re
from collections.abc import Iterator, Sequence
from statistics import mode

import polars as pl

from weibo_weak.readers.batches import INVALID_BYTES, RAGGED, Batch, Schema
from weibo_weak.readers.decoding import BOM, TextFile
from weibo_weak.readers.labels import KNOWN_LABELS
from weibo_weak.readers.records import Item, Record, RecordReader
from weibo_weak.readers.sources import Span
from weibo_weak.recipe import IngestSettings

_ID, _TEXT = r"(?P<id>\d+)", r"(?P<text>.*)"
_LABEL = rf"(?P<label>[-+]?\d(?:\.0)?|(?i:{'|'.join(KNOWN_LABELS)}))"
_LAYOUTS = [
    re.compile(f"{gap} ?".join(cells))
    for cells in ([_ID, _LABEL, _TEXT], [_ID, _TEXT, _LABEL], [_LABEL, _TEXT], [_TEXT, _LABEL])
    for gap in ("\t", ",", ";")
] + [
    re.compile(rf"__label__(?P<label>\S+)\s+{_TEXT}"),
    re.compile(rf"{_LABEL} +{_TEXT}"),
    re.compile(rf"{_ID}\t{_TEXT}"),
    re.compile(rf"(?P<id>\d{{6,}}),{_TEXT}"),
]
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')


def find_layout(lines: Sequence[str]) -> re.Pattern[str] | None:
    """The arrangement of id, label and text that nearly all `lines` share, if any."""
    for layout in _LAYOUTS:
        fitting = [match for line in lines if (match := layout.fullmatch(line))]
        misfits = len(lines) - len(fitting)
        if fitting and misfits <= (len(lines) + 6) // 10 and not _has_more_columns(fitting):
            return layout
    return None


def is_table(lines: Sequence[str]) -> bool:
    """Whether nearly every line has the same number of cells, as messages do not.

    Sentences have commas too, so there one column must also be free of Chinese.
    """
    for delimiter in "\t,;|":
        rows = [_QUOTED.sub("", line).split(delimiter) for line in lines]
        width = mode(map(len, rows)) if rows else 0
        rows = [row for row in rows if len(row) == width]
        if width > 1 and len(rows) >= max(0.9 * len(lines), 2):
            columns = zip(*rows[1:], strict=True)
            has_plain_column = any("".join(column).isascii() for column in columns)
            if delimiter == "\t" or (has_plain_column and len(rows) > 2):
                return True
    return False


def _has_more_columns(matches: Sequence[re.Match[str]]) -> bool:
    return is_table([match["text"] for match in matches])


class Lines(RecordReader):
    """Nothing is quoted in most such files, so a text may hold commas and quotes as they come."""

    def __init__(self, file: TextFile, layout: re.Pattern[str] | None) -> None:
        # The columns are named here, so the names that the user gave are for other files.
        super().__init__(file.source, IngestSettings())
        self.file, self.encoding, self.is_splittable = file, file.encoding, file.is_seekable
        self.layout = layout
        self.format = f"lines of {', '.join(layout.groupindex)}" if layout else "plain lines"
        self._lines = 0

    def schema(self) -> Schema:
        return dict.fromkeys(self.layout.groupindex if self.layout else ["text"], pl.String())

    def batches(self, wanted: Sequence[str] = (), span: Span | None = None) -> Iterator[Batch]:
        counted = 0
        for batch in self.gather(self.records(span), wanted):
            batch.lines, counted = self._lines - counted, self._lines
            yield batch

    def records(self, span: Span | None = None) -> Iterator[Item]:
        self._lines = 0
        for block in self.file.blocks(span and self.file.whole_lines(span)):
            for raw in block.removesuffix(b"\n").split(b"\n"):
                self._lines += 1
                try:
                    line = raw.decode().lstrip(BOM).rstrip("\r")
                except UnicodeDecodeError:
                    yield self.reject(self._lines, INVALID_BYTES, raw)
                    continue
                if self.layout is None:
                    if line.strip() or self.keeps_blank_lines:
                        yield Record(self._lines, {"text": self._unquoted(line)})
                elif match := self.layout.fullmatch(line.strip(" ")):
                    values = {**match.groupdict(), "text": self._unquoted(match["text"])}
                    yield Record(self._lines, values)
                elif line.strip(" \t,;"):
                    yield self.reject(self._lines, RAGGED, raw)

    def _unquoted(self, text: str) -> str:
        quoted = self.source.suffix in (".csv", ".tsv") and _QUOTED.fullmatch(text)
        return quoted[1].replace('""', '"') if quoted else text
