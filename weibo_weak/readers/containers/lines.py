"""Text without a header: one message a line, perhaps with an id or a label beside it."""

import re
from collections.abc import Iterator, Sequence

import polars as pl

from weibo_weak.readers.batches import RowBatch, TextReader
from weibo_weak.readers.cells import Schema, column_text, text_schema
from weibo_weak.readers.containers.delimited import delimiter_by_shape
from weibo_weak.readers.containers.records import Item, Record, RecordReader
from weibo_weak.readers.decoding import BOM, TextFile
from weibo_weak.readers.fields import OWN_NAMES, choose_fields
from weibo_weak.readers.input_files import Span
from weibo_weak.readers.labels import KNOWN_LABELS

_ID, _TEXT = r"(?P<id>\d+)", r"(?P<text>.*)"
_LABEL = rf"(?P<label>[-+]?\d(?:\.0)?|(?i:{'|'.join(KNOWN_LABELS)}))"
_LAYOUTS = [
    re.compile(f"{gap} ?".join(cells))
    for cells in ([_ID, _LABEL, _TEXT], [_ID, _TEXT, _LABEL], [_LABEL, _TEXT], [_TEXT, _LABEL])
    for gap in ("\t", ",", ";", "_!_")
] + [
    re.compile(rf"__label__(?P<label>\S+)\s+{_TEXT}"),
    re.compile(rf"{_LABEL} +{_TEXT}"),
    re.compile(rf"(?P<label>{'|'.join(KNOWN_LABELS)})[:：，]{_TEXT}"),
    re.compile(rf"(?P<id>\d{{6,}}) {_LABEL} {_TEXT}"),
    re.compile(rf"{_TEXT} {_LABEL}"),
    re.compile(rf"{_ID}\t{_TEXT}"),
    re.compile(rf"(?P<id>\d{{6,}}),{_TEXT}"),
    re.compile(rf"<(?P<id>(?i:doc)[\d_-]+)>{_TEXT}</(?i:doc)[\d_-]+>"),
]
_QUOTED = r'^"((?:[^"]|"")*)"$'


def find_layout(lines: Sequence[str]) -> re.Pattern[str] | None:
    """The arrangement of id, label and text that nearly all `lines` share, if any."""
    for layout in _LAYOUTS:
        fitting = [match for line in lines if (match := layout.fullmatch(line))]
        # Stripping a line that has no text also took the tab before it.
        textless = sum("\t" not in line and bool(layout.fullmatch(line + "\t")) for line in lines)
        misfits = len(lines) - len(fitting) - (textless if "\t" in layout.pattern else 0)
        if fitting and misfits <= (len(lines) + 6) // 10:
            texts = "\n".join(match["text"] for match in fitting)
            if not delimiter_by_shape(texts):  # Else the texts hold more columns.
                return layout
    return None


class Lines(TextReader):
    """Nothing is quoted in most such files, so a text may hold commas and quotes as they come."""

    def __init__(self, file: TextFile, layout: re.Pattern[str] | None) -> None:
        super().__init__(file, OWN_NAMES)
        self.is_splittable = file.is_seekable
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
        if self.source.suffix in (".csv", ".tsv"):
            inner = texts.str.extract(_QUOTED).str.replace_all('""', '"')
            table = table.with_columns(inner.fill_null(texts))
        batch = RowBatch.of(table.filter(is_row), self.fields, wanted)
        numbers = is_row.arg_true().cast(pl.Int64) + before + 1
        self.drop_bad_texts(batch, raw.filter(is_row), numbers, texts.is_null().filter(is_row))
        batch.lines = len(raw)
        return batch


class WholeText(TextReader, RecordReader):
    """A file that is one message, as in a corpus that has a folder for each label."""

    format = "one text"

    def records(self) -> Iterator[Item]:
        yield Record(1, {"text": "\n".join(self.file.lines)})
