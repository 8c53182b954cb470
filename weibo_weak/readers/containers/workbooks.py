"""Spreadsheets: every sheet that has a text column, in order."""

import re
import zipfile
from collections.abc import Iterator
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum

from weibo_weak.errors import InputError
from weibo_weak.readers import limits
from weibo_weak.readers.batches import PASSED_OVER, REPEATED_HEADER
from weibo_weak.readers.cells import as_text
from weibo_weak.readers.containers import headers
from weibo_weak.readers.containers.records import Item, Record, RecordReader
from weibo_weak.readers.content import SAMPLE_ROWS
from weibo_weak.readers.fields import NO_ROWS, NoMessages
from weibo_weak.readers.input_files import check_expansion, is_workbook, reading


class Workbook(RecordReader):
    """xlsx, xls and ods. Formulas are read as their saved values."""

    format = "spreadsheet"

    def records(self) -> Iterator[Item]:
        refusals: list[NoMessages] = []
        has_messages = False
        for sheet in self._sheets():
            rows = sheet.iter_rows(empty_as_none=True)
            head = list(islice(rows, SAMPLE_ROWS))
            cells = list(map(_texts, head))
            is_named = self.notes or headers.find_header(cells, self.settings)
            try:
                # Beside a sheet of messages, a sheet with unknown names may well be notes.
                if has_messages and not is_named:
                    raise NoMessages
                header = headers.read_header(cells, self)
            except NoMessages as error:
                refusals.append(error)
                yield f"{PASSED_OVER} sheet `{sheet.name}`, which has no text column"
                continue
            has_messages = True
            yield from [headers.ABOVE_HEADER] * header.titles
            unit = f"sheet {sheet.name}, row"
            for number, row in enumerate(chain(head[header.start :], rows), header.start + 1):
                is_blank = all(cell is None or not str(cell).strip() for cell in row)
                if is_blank and not self.keeps_blank_rows:
                    continue
                if later := header.fields.text in row and headers.later_header(_texts(row), header):
                    header = header._replace(fields=later)
                    yield self.reject(number, REPEATED_HEADER, ",".join(_texts(row)), unit)
                else:
                    columns = header.fields.columns
                    values = dict(zip_longest(columns, map(_cell, row[: len(columns)])))
                    yield Record(number, values, unit, header.fields)
        if not has_messages:
            raise refusals[0] if refusals else NoMessages(f"{self.source.name}: {NO_ROWS}")

    def _sheets(self) -> Iterator[CalamineSheet]:
        with (
            reading(self.source.name, CalamineError, advice="Save it again without a password."),
            self.source.on_disk() as path,
        ):
            if self.source.head.startswith(b"PK"):
                self._check_size(path)
            with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
                for sheet in workbook.sheets_metadata:
                    if sheet.typ == SheetTypeEnum.WorkSheet:
                        found = workbook.get_sheet_by_name(sheet.name, load_merged_cells=False)
                        yield from [found] if found.height else []

    def _check_size(self, path: Path) -> None:
        with zipfile.ZipFile(path) as archive:
            if not is_workbook(archive):
                raise NoMessages(f"{self.source.name}: an archive in an archive. Unpack it first.")
            size = sum(member.file_size for member in archive.infolist())
            check_expansion(self.source.name, path.stat().st_size, size)
            cells = max(_cells_in(archive, name) for name in archive.namelist())
        if size > limits.WORKBOOK_BYTES or cells > limits.WORKBOOK_CELLS:
            raise InputError(
                f"{self.source.name} is past the limit for a workbook: "
                f"{limits.WORKBOOK_BYTES >> 30} GB unpacked, and {limits.WORKBOOK_CELLS:,} cells "
                "up to a sheet's last row and column. Delete stray cells, or save it as CSV."
            )


def _cells_in(archive: zipfile.ZipFile, name: str) -> int:
    """The area that a sheet declares. Calamine allocates all of it, empty cells included."""
    with archive.open(name) as member:
        corner = re.search(rb'<dimension ref="\w+:([A-Z]{1,3})(\d{1,7})"', member.read(4096))
    if corner is None:
        return 0
    width = sum((letter - ord("@")) * 26**at for at, letter in enumerate(reversed(corner[1])))
    return int(width * int(corner[2]))


def _cell(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _texts(row: list[Any]) -> list[str]:
    return [as_text(cell) or "" for cell in row]
