"""Text without a header: one message a line, perhaps with an id or a label beside it."""

import re
from collections.abc import Iterator, Sequence
from statistics import mode

import polars as pl

from weibo_weak.readers import limits
from weibo_weak.readers.batches import INVALID_BYTES, RAGGED, TOO_LONG, Reader, RowBatch
from weibo_weak.readers.cells import Schema, column_text, text_schema
from weibo_weak.readers.containers.records import Item, Record, RecordReader
from weibo_weak.readers.decoding import BOM, TextFile
from weibo_weak.readers.fields import choose_fields
from weibo_weak.readers.input_files import Span
from weibo_weak.readers.labels import KNOWN_LABELS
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
    re.compile(rf"{_TEXT} {_LABEL}"),
    re.compile(rf"{_ID}\t{_TEXT}"),
    re.compile(rf"(?P<id>\d{{6,}}),{_TEXT}"),
    re.compile(rf"<(?P<id>(?i:doc)[\d_-]+)>{_TEXT}</(?i:doc)[\d_-]+>"),
]
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')


def find_layout(lines: Sequence[str]) -> re.Pattern[str] | None:
    """The arrangement of id, label and text that nearly all `lines` share, if any."""
    for layout in _LAYOUTS:
        fitting = [match for line in lines if (match := layout.fullmatch(line))]
        # Stripping a line that has no text also took the tab before it.
        textless = sum("\t" not in line and bool(layout.fullmatch(line + "\t")) for line in lines)
        misfits = len(lines) - len(fitting) - (textless if "\t" in layout.pattern else 0)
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


class Lines(Reader):
    """Nothing is quoted in most such files, so a text may hold commas and quotes as they come."""

    def __init__(self, file: TextFile, layout: re.Pattern[str] | None) -> None:
        # The columns are named here, so the names that the user gave are for other files.
        super().__init__(file.source, IngestSettings())
        self.file, self.encoding, self.is_splittable = file, file.encoding, file.is_seekable
        self.layout = layout
        self.format = f"lines of {', '.join(layout.groupindex)}" if layout else "plain lines"
        columns = tuple(layout.groupindex) if layout else ("text",)
        self.fields = choose_fields(columns, self.settings)

    def schema(self) -> Schema:
        return text_schema(self.fields.columns)

    def batches(self, wanted: Sequence[str] = (), span: Span | None = None) -> Iterator[RowBatch]:
        before = 0
        for block in self.file.blocks(span and self.file.whole_lines(span)):
            batch = self._read(block.removesuffix(b"\n"), before, wanted)
            before += batch.lines
            yield batch

    def _read(self, block: bytes, before: int, wanted: Sequence[str]) -> RowBatch:
        raw = pl.Series("text", block.split(b"\n"), pl.Binary)
        lines = column_text(raw).str.strip_chars_start(BOM).str.strip_chars_end("\r")
        if self.layout:
            pattern = f"^(?:{self.layout.pattern})$"
            table = lines.str.strip_chars(" ").str.extract_groups(pattern).struct.unnest()
            is_blank = lines.str.strip_chars(" \t,;") == ""
        else:
            table = lines.to_frame()
            is_blank = (lines.str.strip_chars() == "") & (not self.keeps_blank_rows)
        is_row, texts = ~is_blank.fill_null(False), table["text"]
        is_bad = is_row & (texts.str.len_bytes() > limits.MESSAGE_BYTES).fill_null(True)
        if self.source.suffix in (".csv", ".tsv"):
            inner = texts.str.extract(f"^{_QUOTED.pattern}$").str.replace_all('""', '"')
            table = table.with_columns(inner.fill_null(texts))
        batch = RowBatch.of(table.filter(is_row & ~is_bad), self.fields, wanted)
        batch.lines = len(raw)
        rows_before = (is_row & ~is_bad).cum_sum()
        for at in is_bad.arg_true():
            reason = INVALID_BYTES if lines[at] is None else TOO_LONG if texts[at] else RAGGED
            batch.rejected.append(
                self.reject(before + at + 1, reason, raw[at]).after(rows_before[at])
            )
        return batch


class WholeText(RecordReader):
    """A file that is one message, as in a corpus that has a folder for each label."""

    format = "one text"

    def __init__(self, file: TextFile) -> None:
        super().__init__(file.source, IngestSettings())
        self.file, self.encoding = file, file.encoding

    def records(self, span: Span | None = None) -> Iterator[Item]:
        yield Record(1, {"text": "\n".join(self.file.lines)})
