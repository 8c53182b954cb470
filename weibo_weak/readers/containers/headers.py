"""Finding the header of a table, which may lie under a title, in CSV and spreadsheets alike."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from weibo_weak.errors import InputError
from weibo_weak.readers.crawlers import mended_header
from weibo_weak.readers.decoding import BOM
from weibo_weak.readers.discovery import printable
from weibo_weak.readers.fields import Fields, choose_fields
from weibo_weak.recipe import IngestSettings

HEADER_ROWS = 30
ABOVE_HEADER = "took {} above the header for a title"


class Header(NamedTuple):
    """The header's place among the rows (-1 if columns are only numbered), and what it names."""

    row: int
    fields: Fields
    titles: int

    @property
    def strength(self) -> tuple[int, int]:
        """Of two candidates, the one with more known names, then more cells, is the header."""
        return len(self.fields.used), len(self.fields.columns)


def find_header(rows: Iterable[Sequence[str]], settings: IngestSettings) -> Header | None:
    """The row among the first that names a text column.

    A number as `--text-column` says that there is no header: columns are then numbered from 1.
    """
    head = list(islice(rows, HEADER_ROWS))
    candidates, widest, titles = [], 0, 0
    for number, row in enumerate(head):
        below = head[number + 1] if number + 1 < len(head) else ()
        fields = choose_fields(column_names(mended_header(row, below)), settings)
        filled = sum(1 for cell in row if cell.strip())
        # A message may be just the word 内容. So a header below the first row must be wider
        # than the rows above it, have two known names, or follow a single title.
        if fields.text and (filled > widest or len(fields.used) > 1 or titles == filled == 1):
            candidates.append(Header(number, fields, titles))
            if len(fields.used) > 1:  # Two known names cannot be a title: look no further.
                break
        widest, titles = max(widest, filled), titles + (filled > 0)
    if (settings.text_column or "").isdigit():
        width = max(map(len, head), default=0)
        numbered = choose_fields(tuple(str(number + 1) for number in range(width)), settings)
        return Header(-1, numbered, 0) if numbered.text else None
    return max(candidates, key=lambda header: header.strength, default=None)


def column_names(cells: Sequence[str]) -> tuple[str, ...]:
    """The cells of a header as distinct names that are not empty."""
    names: dict[str, None] = {}
    for number, cell in enumerate(cells, 1):
        name = printable(cell).strip(BOM).strip() or f"column_{number}"
        while name in names:
            name = f"{name}_{number}"
        names[name] = None
    return tuple(names)


def repeats_header(cells: Sequence[str], fields: Fields, source: str) -> bool:
    """Whether a row is the header again, perhaps from a version with more columns.

    One that moves the text column is refused, since the rows under it would be misread.
    """
    names, text = column_names(cells), fields.text or ""
    if names[0] != fields.columns[0] or text not in names:
        return False
    if names.index(text) != fields.columns.index(text):
        raise InputError(
            f"{source}: a second header, `{','.join(names[:8])}`, has `{text}` in another "
            "column. Split the file in two there."
        )
    return names[0] != text or names[:2] == fields.columns[:2]
