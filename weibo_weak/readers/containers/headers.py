"""Finding the header of a table, which may lie under a title, in CSV and spreadsheets alike."""

import re
from collections.abc import Iterable, Sequence
from itertools import islice
from statistics import mode
from typing import NamedTuple

from weibo_weak.readers.batches import Reader
from weibo_weak.readers.content import CHINESE, PUNCTUATED, holds_no_words, is_sentence
from weibo_weak.readers.crawlers import mended_header
from weibo_weak.readers.decoding import BOM
from weibo_weak.readers.discovery import printable
from weibo_weak.readers.fields import Fields, NoMessages, choose_fields, no_text
from weibo_weak.readers.labels import LABEL_WORDS
from weibo_weak.recipe import IngestSettings

HEADER_ROWS = 30
ABOVE_HEADER = "took {} above the header for a title"
_VALUE = re.compile(r"\s*-?\d[-\d.:/ 年月日T]*")
_NAME = re.compile(
    r"[A-Za-z_][\w.-]*|.{0,6}(内容|评论|评价|文本|正文|微博|标题|留言|字段|句子|列).{0,3}"
)


class Header(NamedTuple):
    """What the top of a table says: the data starts at row `start`, under so many `titles`.

    Without a row of names it `is_numbered`.
    """

    start: int
    titles: int
    fields: Fields
    settings: IngestSettings
    is_numbered: bool = False

    @property
    def strength(self) -> tuple[int, int]:
        """Of two candidates, the one with more known names, then more cells, is the header."""
        return len(self.fields.used), len(self.fields.columns)


def find_header(rows: Iterable[Sequence[str]], settings: IngestSettings) -> Header | None:
    """The row among the first that names a text column."""
    if (settings.text_column or "").isdigit():  # It says that there is no header.
        return None
    head = list(islice(rows, HEADER_ROWS))
    candidates, widest, titles = [], 0, 0
    for number, row in enumerate(head):
        below = head[number + 1] if number + 1 < len(head) else ()
        fields = choose_fields(column_names(mended_header(row, below)), settings)
        filled = sum(1 for cell in row if cell.strip())
        # A message may be just the word 内容. So a header below the first row must be wider
        # than the rows above it, have two known names, or follow a single title.
        if fields.text and (filled > widest or len(fields.used) > 1 or titles == filled == 1):
            candidates.append(Header(number + 1, titles, fields, settings))
            if len(fields.used) > 1:  # Two known names cannot be a title: look no further.
                break
        widest, titles = max(widest, filled), titles + (filled > 0)
    return max(candidates, key=lambda header: header.strength, default=None)


def read_header(rows: Sequence[Sequence[str]], reader: Reader) -> Header:
    """The header by its known names or else by its cells, with roles checked by the content."""
    header = find_header(rows, reader.settings) or _unknown_header(rows, reader.settings)
    columns, below = header.fields.columns, rows[header.start :]
    settings = reader.choose({name: _column(below, at) for at, name in enumerate(columns)})
    if not (fields := choose_fields(columns, settings)).text:
        shown = column_names(max(rows, key=len)) if header.is_numbered else columns
        error = no_text(reader.source.name, shown, settings)
        raise NoMessages(f"{error} If there is no header, give its number, counting from 1.")
    return header._replace(fields=fields, settings=settings)


def _unknown_header(rows: Sequence[Sequence[str]], settings: IngestSettings) -> Header:
    """The first full row if it holds names. Otherwise the columns are numbered from 1."""
    filled = [sum(1 for cell in row if cell.strip()) for row in rows]
    usual = mode([count for count in filled if count] or [0])
    at = next((at for at, count in enumerate(filled) if count >= min(usual, 2)), 0)
    first, is_told = [cell.strip() for cell in rows[at]], (settings.text_column or "").isdigit()
    if not is_told and _holds_names(first, rows[at + 1 :]):
        fields = choose_fields(column_names(first), settings)
        return Header(at + 1, sum(map(bool, filled[:at])), fields, settings)
    # A message whose other cells are empty is no title.
    at = next((n for n, row in enumerate(rows[:at]) if _is_message("".join(row))), at)
    widths = [len(row) for row in rows[at:] if row] or [0]
    numbers = tuple(str(n + 1) for n in range(max(widths) if is_told else mode(widths)))
    return Header(at, sum(map(bool, filled[:at])), choose_fields(numbers, settings), settings, True)


def _is_message(cell: str) -> bool:
    return bool(CHINESE.search(cell) and PUNCTUATED.search(cell))


def _column(rows: Sequence[Sequence[str]], at: int) -> list[str]:
    return [row[at] for row in rows if row[at:] and row[at]]


def _holds_names(cells: list[str], below: Sequence[Sequence[str]]) -> bool:
    names = [cell for cell in cells if cell]
    if names == [str(number) for number in range(len(names))]:  # As pandas numbers them.
        return True
    if any(_VALUE.fullmatch(n) or is_sentence(n) or n.lower() in LABEL_WORDS for n in names):
        return False
    below = [row for row in below if len(set(row) & set(names)) < 2]  # Not the header again.
    columns = [_column(below, at) for at in range(len(cells))]
    return any(
        holds_no_words(column)
        or (column and set(column) <= LABEL_WORDS)
        or (_NAME.fullmatch(name) and any(map(CHINESE.search, column)))
        for name, column in zip(cells, columns, strict=True)
        if name
    )


def column_names(cells: Sequence[str]) -> tuple[str, ...]:
    """The cells of a header as distinct names that are not empty."""
    names: dict[str, None] = {}
    for number, cell in enumerate(cells, 1):
        name = printable(cell).strip(BOM).strip() or f"column_{number}"
        while name in names:
            name = f"{name}_{number}"
        names[name] = None
    return tuple(names)


def later_header(cells: Sequence[str], header: Header) -> Fields | None:
    """The columns from here on, if a row is the header again, perhaps with other columns."""
    names, fields = column_names(cells), header.fields
    if header.is_numbered or fields.text not in names:
        return None
    if len(set(names) & set(fields.columns)) < min(2, len(fields.columns)):
        return None
    # The same names may lack one that was added by `mended_header`, or be followed by blanks.
    written = [name for name, cell in zip(names, cells, strict=True) if cell.strip()]
    unmended = [name for name in fields.columns if "Live Photo" not in name]
    return fields if written == unmended else choose_fields(names, header.settings)
