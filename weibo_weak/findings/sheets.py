"""Adding rows to a labelling sheet, and leaving what it already holds as it is."""

import codecs
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from weibo_weak.errors import InputError, StoreError
from weibo_weak.readers.rows import read_rows
from weibo_weak.readers.walk import PathWalk
from weibo_weak.recipe import IngestSettings, PathLike
from weibo_weak.store.export import export_stream
from weibo_weak.store.folders import check_local, replacing, write_file

COLUMNS = ("row", "text", "label")
SHEET_SETTINGS = IngestSettings(text_column="text")
_WIDTHS = {"A": 10, "B": 90, "C": 14}
# Excel's limits on a cell and on the list of a drop-down.
_LONGEST_CELL, _LONGEST_LIST = 32_767, 255
_NOT_XML = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x{fffe}\x{ffff}]"
# A workbook reads `_x000D_` as one character, unless its first `_` is written in the same way.
_ESCAPE = r"_x[0-9A-Fa-f]{4}_"


class Sheet(NamedTuple):
    """A sheet's file, the classes of its drop-down, and all that it holds so far."""

    path: Path
    classes: Sequence[str]
    rows: pl.DataFrame

    @classmethod
    def open(cls, path: Path, classes: Sequence[str]) -> "Sheet":
        """A new sheet or an earlier one. Any other file is refused."""
        check_local(path)
        if path.suffix.lower() not in _WRITERS or path.is_dir():
            raise StoreError(f"{path}: give --out a file that ends in .xlsx, .csv or .jsonl.")
        if len(classes) < 2 or not all(classes) or set("".join(classes)) & set(',"'):
            raise InputError("Give --classes two names or more, such as negative,positive.")
        if len(",".join(classes)) > _LONGEST_LIST:
            raise InputError(f"A drop-down holds {_LONGEST_LIST} characters. Shorten --classes.")
        if not (path.exists() and path.stat().st_size):
            return cls(path, classes, pl.DataFrame(schema=dict.fromkeys(COLUMNS, pl.String)))
        refusal = f"{path} exists, and is not a sheet that `sample` wrote. Give --out another file."
        try:
            batches = list(read_rows(path, SHEET_SETTINGS))
        except InputError:
            raise StoreError(refusal) from None
        rows = pl.concat(pl.DataFrame(batch.table) for batch in batches)
        if not {"row", "text"} <= set(rows.columns):
            raise StoreError(refusal)
        if damaged := next((row for batch in batches for row in batch.rejected), None):
            raise InputError(f"{path}, {damaged.unit} {damaged.number}: {damaged.reason}. Mend it.")
        return cls(path, classes, rows)

    def add(self, rows: pl.DataFrame) -> None:
        """Write `rows`, which have `row` and `text`, after the last."""
        try:
            _WRITERS[self.path.suffix.lower()](self, rows.select("row", "text"))
        except PermissionError:
            raise StoreError(
                f"{self.path} is open in another program, such as Excel, or is read-only. Close it."
            ) from None


def is_sheet(path: PathLike) -> bool:
    """Whether a file has the columns that `sample` writes."""
    try:
        _, first = next(PathWalk(path, SHEET_SETTINGS).batches())
    except (InputError, StopIteration):
        return False
    return set(COLUMNS) <= set(first.fields.columns)


def _add_to_workbook(sheet: Sheet, rows: pl.DataFrame) -> None:
    """The workbook is edited and not written anew, to keep its colours, comments and other tabs."""
    import openpyxl
    from openpyxl.styles import Alignment, Font
    from openpyxl.worksheet.datavalidation import DataValidation

    if sheet.path.exists() and sheet.path.stat().st_size:
        book = openpyxl.load_workbook(sheet.path)
    else:
        book = openpyxl.Workbook()
        page = book.worksheets[0]
        page.append(COLUMNS)
        page.freeze_panes = "A2"
        for letter, width in _WIDTHS.items():
            page.column_dimensions[letter].width = width
            page[f"{letter}1"].font = Font(bold=True)
    page, header = _find_header(book, sheet.path)
    last = max(at for at, cells in enumerate(page.values, 1) if any(cells))
    texts = rows["text"].str.replace_all(_NOT_XML, " ").str.replace_all(_ESCAPE, "_x005F$0")
    texts = texts.str.head(_LONGEST_CELL)
    for at, (number, text) in enumerate(zip(rows["row"], texts, strict=True), last + 1):
        page.cell(at, header["row"], number)
        cell = page.cell(at, header["text"], text)
        # Never a formula, not even after someone has clicked into the cell.
        cell.data_type, cell.quotePrefix = "s", True
        cell.alignment = Alignment(wrap_text=True, vertical="top")
    first, final = (page.cell(at, header["label"]) for at in (last + 1, last + rows.height))
    above = page.cell(last, header["label"]).coordinate
    menu = next((m for m in page.data_validations.dataValidation if above in m.sqref), None)
    if menu is None:
        menu = DataValidation("list", f'"{",".join(sheet.classes)}"', allow_blank=True)
        page.add_data_validation(menu)
    menu.add(f"{first.coordinate}:{final.coordinate}")
    with replacing(sheet.path) as temporary:
        book.save(temporary)


def _find_header(book: Any, path: Path) -> tuple[Any, dict[str, int]]:
    """The tab that has the sheet's columns, perhaps under a title, and the number of each."""
    for page in book.worksheets:
        for cells in page.values:
            header = {str(cell).strip(): at for at, cell in enumerate(cells, 1)}
            if header.keys() >= set(COLUMNS):
                return page, header
    raise InputError(f"{path}: put the names row, text and label back above its rows.")


def _add_to_csv(sheet: Sheet, rows: pl.DataFrame) -> None:
    """Excel may have saved it in another encoding, so the earlier cells are written again."""
    earlier = sheet.rows.write_csv(line_terminator="\r\n", quote_style="necessary")
    more, file = pl.concat([sheet.rows.clear(), rows], how="diagonal_relaxed"), io.BytesIO()
    with export_stream(file, "csv", for_excel=True) as write:
        write(more.rename({name: str(at) for at, name in enumerate(more.columns)}).to_arrow())
    _, _, lines = file.getvalue().partition(b"\n")
    write_file(sheet.path, codecs.BOM_UTF8 + earlier.encode() + lines)


def _add_to_jsonl(sheet: Sheet, rows: pl.DataFrame) -> None:
    earlier = sheet.path.read_bytes().rstrip() + b"\n" if sheet.rows.height else b""
    write_file(sheet.path, earlier + rows.with_columns(label=pl.lit("")).write_ndjson().encode())


_WRITERS = {".xlsx": _add_to_workbook, ".csv": _add_to_csv, ".jsonl": _add_to_jsonl}
