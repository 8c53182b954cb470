"""JSON lines. Polars reads a block; the pieces that it refuses or would misread go line by line."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from weibo_weak.readers import limits
from weibo_weak.readers.batches import DAMAGED_JSON, INVALID_BYTES, TOO_DEEP, Batch, Schema
from weibo_weak.readers.decoding import TextFile
from weibo_weak.readers.fields import choose_fields, no_text
from weibo_weak.readers.json_values import DECODER, items_in, next_value
from weibo_weak.readers.records import Item, Record, RecordReader, widen
from weibo_weak.readers.sources import Span
from weibo_weak.recipe import IngestSettings

_PIECE = 96 << 10
# Below this size the tolerant pass is quicker than a call to Polars.
_TINY = 8 << 10


class JsonLines(RecordReader):
    """One message a line, or one page of messages a line."""

    format = "JSONL"

    def __init__(self, file: TextFile, settings: IngestSettings) -> None:
        super().__init__(file.source, settings)
        self.file, self.encoding, self.is_splittable = file, file.encoding, file.is_seekable
        head = file.head.encode(errors="surrogateescape")
        self._is_tiny = len(head) < _TINY
        keys: dict[str, None] = {}
        others: dict[str, None] = {}
        for item in self._parse(head, 0):
            if isinstance(item, Record):
                has_text = choose_fields(tuple(item.values), settings).text
                (keys if has_text else others).update(dict.fromkeys(item.values))
        if others and not keys:
            raise no_text(self.source.name, list(others), settings)
        self.fields = choose_fields(tuple(keys), settings)
        # Later lines may have fields that the first ones lack.
        keys |= dict.fromkeys(["id", "created_at", "label", "stars"])
        keys |= dict.fromkeys(filter(None, [settings.id_column, settings.label_column]))
        self._sought = choose_fields(tuple(keys), settings)

    def records(self, span: Span | None = None) -> Iterator[Item]:
        for block, before, _ in self._blocks(span):
            yield from self._parse(block, before)

    def batches(self, wanted: Sequence[str] = (), span: Span | None = None) -> Iterator[Batch]:
        was_clean = True
        for block, before, lines in self._blocks(span):
            batch = self._quickly(block, wanted) if was_clean else None
            if batch is None:
                batch, was_clean = self._in_pieces(block, before, wanted)
            batch.lines = lines
            yield batch

    def schema(self) -> Schema:
        schema: Schema = {}
        for block, before, _ in self._blocks(None):
            if not self._infer(block, schema):
                for piece in _pieces(block):
                    if not self._infer(piece, schema):
                        widen(schema, self.schema_of(self._parse(piece, before)))
        return schema

    def _blocks(self, span: Span | None) -> Iterator[tuple[bytes, int, int]]:
        """Blocks, each with the number of lines before it and in it."""
        before = 0
        for block in self.file.blocks(span and self.file.whole_lines(span)):
            lines = int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
            yield block, before, lines
            before += lines

    def _infer(self, block: bytes, schema: Schema) -> bool:
        """Widen `schema` by a block, if Polars can read it and every line has a text."""
        try:
            table = pl.read_ndjson(block, infer_schema_length=None)
        except pl.exceptions.PolarsError:
            return False
        text = self.fields.text
        if text is None or table.schema.get(text) != pl.String or table[text].has_nulls():
            return False
        plain = (pl.Null, pl.Boolean, pl.Int64, pl.Float64)
        widen(schema, {c.name: c.dtype if c.dtype in plain else pl.String() for c in table})
        return True

    def _quickly(self, block: bytes, wanted: Sequence[str]) -> Batch | None:
        """The block as Polars reads it, unless the tolerant pass would read it otherwise."""
        has_paths = any("." in name and name not in self.fields.columns for name in wanted)
        if self.fields.text is None or has_paths or self._is_tiny:
            return None
        try:
            schema = dict.fromkeys([*self._sought.used, *wanted], pl.String)
            table = pl.read_ndjson(block, schema=schema)
        except pl.exceptions.PolarsError:
            return None
        texts = table[self.fields.text]
        if (
            texts.has_nulls()
            or (texts.str.len_bytes() > limits.MESSAGE_BYTES).any()
            # Polars spells out an object or a list, and turns a lone surrogate into NUL.
            or any(texts.str.starts_with(opening).any() for opening in ('{"', '["', "[{"))
            or any(column.str.contains("\0", literal=True).any() for column in table)
        ):
            return None
        return Batch(Batch.of(table, self._sought, wanted).rows, self.fields)

    def _in_pieces(self, block: bytes, before: int, wanted: Sequence[str]) -> tuple[Batch, bool]:
        """The block, and whether Polars could read every piece of it."""
        batches, is_clean = [], True
        for piece in _pieces(block):
            if batch := self._quickly(piece, wanted):
                batches.append(batch)
            else:
                batches += self.gather(self._parse(piece, before), wanted)
                is_clean = False
            before += piece.count(b"\n")
        return Batch.join(batches), is_clean

    def _parse(self, block: bytes, before: int) -> Iterator[Item]:
        # Not splitlines, which would also break at a raw U+2028 inside a text.
        for number, line in enumerate(block.split(b"\n"), before + 1):
            at = 0
            try:
                text = line.decode()
                while (at := next_value(text, at)) < len(text):
                    value, at = DECODER.raw_decode(text, at)
                    if at < len(text) and not isinstance(value, dict | list):
                        raise ValueError
                    yield from items_in(value, number, self)
            except UnicodeDecodeError:
                yield self.reject(number, INVALID_BYTES, line)
            except ValueError:
                yield self.reject(number, DAMAGED_JSON, line)
            except RecursionError:
                yield self.reject(number, TOO_DEEP, line)


def _pieces(block: bytes) -> Iterator[bytes]:
    start = 0
    while start < len(block):
        stop = block.find(b"\n", start + _PIECE) + 1 or len(block)
        yield block[start:stop]
        start = stop
