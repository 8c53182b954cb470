"""Finding the header of a table, which may lie under a title, in CSV and spreadsheets alike."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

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
        fields = choose_fields(column_names(row), settings)
        filled = sum(1 for cell in row if cell.strip())
        # A message may be a word such as 内容, so a late header must stand out from what is above.
        if fields.text and (filled > widest or len(fields.used) > 1 or titles == filled == 1):
            candidates.append(Header(number, fields, titles))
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


def repeats_header(cells: Sequence[str], fields: Fields) -> bool:
    """Whether a row is the header again, perhaps from a version with more columns."""
    names = column_names(cells[: len(fields.columns)])
    return all(
        fields.columns.index(name) < len(names) and names[fields.columns.index(name)] == name
        for name in [*fields.columns[:2], fields.text or ""]
    )
