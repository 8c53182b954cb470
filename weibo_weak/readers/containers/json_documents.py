"""JSON documents of any size: arrays, pages, or several of them one after another.

Python's decoder reads each value that fits in a window. A container that is larger, or damaged,
is read element by element, so that memory is bounded and one bad element costs only itself.
"""

import codecs
import json
import re
from collections.abc import Iterator
from itertools import islice

from weibo_weak.errors import InputError
from weibo_weak.readers import limits
from weibo_weak.readers.batches import DAMAGED_JSON, TextReader
from weibo_weak.readers.containers import json_values
from weibo_weak.readers.containers.records import Item, Record, RecordReader
from weibo_weak.readers.content import SAMPLE_ROWS, sample_of_rows
from weibo_weak.readers.decoding import TextFile
from weibo_weak.readers.fields import NOT_MESSAGE_KEYS, choose_fields, is_vague_name
from weibo_weak.recipe import IngestSettings

_WINDOW = 4 << 20
_UNREAD = object()
_KEY = re.compile(r'"((?:[^"\\]|\\.){0,200})"\s*:')
_COLUMN = re.compile(r'(\[|\{\s*"\d+"\s*:)\s*"')
_OPENING = re.compile(r'\{\s*("\w{1,50}")')


class JsonDocuments(TextReader, RecordReader):
    """Positions are ordinals, since a whole document is often one line."""

    format = "JSON"
    unit = "record"

    def __init__(self, file: TextFile, settings: IngestSettings) -> None:
        super().__init__(file, settings)
        self.has_clock_times = json_values.is_by_pandas(file.head)
        sample = json_values.sample_of(file.head)
        text = choose_fields(tuple(sample), settings).text
        if text is None or is_vague_name(text):
            first = islice(self.records(), SAMPLE_ROWS)  # They may be arrays, which have no keys.
            sample = {**sample, **sample_of_rows(r.values for r in first if isinstance(r, Record))}
        self.settings = self.choose(sample)

    def records(self) -> Iterator[Item]:
        try:
            for number, item in enumerate(_Scanner(self).elements("", 0), 1):
                yield item if isinstance(item, str) else item._replace(number=number)
        except RecursionError:
            raise InputError(
                f"{self.source.name}: JSON nested more than {limits.NESTING} deep, which is the "
                "limit. Save the messages as a flat list."
            ) from None


class _Scanner:
    def __init__(self, reader: JsonDocuments) -> None:
        self.reader = reader
        self.chunks = codecs.iterdecode(reader.file.chunks(), "utf-8", "surrogateescape")
        self.text, self.at = "", 0
        self.has_more = True
        self.is_cut_short = False

    def peek(self) -> str:
        """The first character of the next value, with a window's worth of text after it."""
        while True:
            self.at = json_values.next_value(self.text, self.at)
            if not self.has_more or len(self.text) - self.at > _WINDOW:
                return self.text[self.at : self.at + 1]
            chunk = next(self.chunks, "")
            self.text, self.at, self.has_more = self.text[self.at :] + chunk, 0, bool(chunk)

    def elements(self, closing: str, depth: int) -> Iterator[Item]:
        """The messages up to `closing`: a bracket, a brace, or the end of the file."""
        if depth > limits.NESTING:
            raise RecursionError
        while (first := self.peek()) != closing:
            if not first:
                if not self.is_cut_short:
                    yield self.damaged(self.at)
                return
            key = None
            if closing == "}":
                if not (match := _KEY.match(self.text, self.at)):
                    yield self.damaged(self.next_sibling())
                    return
                key, self.at = match[1], match.end()
                first = self.peek()
            yield from self.value(first, key, closing == "]", depth)
        self.at += 1

    def value(self, first: str, key: str | None, is_element: bool, depth: int) -> Iterator[Item]:
        if first == "[" and key is None and not is_element:
            self.at += 1
            yield from self.elements("]", depth + 1)
            return
        settings = self.reader.settings
        if key and choose_fields((key,), settings).text and _COLUMN.match(self.text, self.at):
            raise InputError(
                f"{self.reader.source.name}: a table saved by column is damaged, or past the limit "
                f"of {_WINDOW >> 20} million characters. Save it with orient='records'."
            )
        try:
            value, self.at = json_values.DECODER.raw_decode(self.text, self.at)
        except ValueError as error:
            value, is_large = _UNREAD, self.has_more and _is_cut_by_window(error, len(self.text))
        if value is _UNREAD:
            if first == "[" or (first == "{" and (is_large or not is_element)):
                self.at += 1
                for item in self.elements("]" if first == "[" else "}", depth + 1):
                    if key not in NOT_MESSAGE_KEYS or not isinstance(item, Record):
                        yield item
            else:
                yield self.damaged(self.next_sibling())
        elif key is None:
            yield from json_values.items_in(value, 0, self.reader)
        elif key not in NOT_MESSAGE_KEYS:
            posts = json_values.messages_in(value, settings, json_values.is_id(key), depth)
            yield from (Record(0, post) for post in posts)

    def next_sibling(self) -> int:
        """Where the next object of the same list starts, told by its first key."""
        opening = _OPENING.match(self.text, self.at)
        key = re.escape(opening[1]) if opening else '"'
        sibling = re.compile(rf"[,\n]\s{{0,200}}(\{{\s*{key})")
        if found := sibling.search(self.text, self.at):
            return found.start(1)
        if self.has_more:
            raise InputError(
                f"{self.reader.source.name}: no readable JSON in the {_WINDOW >> 20} million "
                f"characters from `{self.text[self.at : self.at + 40]}` on, which is the limit "
                "for one record. Mend the file there."
            )
        return len(self.text)

    def damaged(self, stop: int) -> Item:
        raw, self.at = self.text[self.at : stop], stop
        self.is_cut_short = stop == len(self.text)
        return self.reader.reject(0, DAMAGED_JSON, raw)


def _is_cut_by_window(error: ValueError, length: int) -> bool:
    """Whether decoding failed only because the window ended."""
    return isinstance(error, json.JSONDecodeError) and (
        error.pos > length - 16 or error.msg.startswith("Unterminated")
    )
