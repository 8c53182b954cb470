"""Telling a file's container by its content, and choosing the reader."""

import re
from statistics import median

from weibo_weak.readers.batches import Reader
from weibo_weak.readers.containers.databases import Database
from weibo_weak.readers.containers.delimited import (
    DELIMITERS,
    Delimited,
    Dialect,
    find_dialect,
    first_rows,
)
from weibo_weak.readers.containers.headers import Header
from weibo_weak.readers.containers.json_documents import JsonDocuments
from weibo_weak.readers.containers.jsonl import JsonLines
from weibo_weak.readers.containers.lines import Lines, find_layout, is_table
from weibo_weak.readers.containers.parquet import Parquet
from weibo_weak.readers.containers.spider_text import SpiderText, is_spider_text
from weibo_weak.readers.containers.workbooks import Workbook
from weibo_weak.readers.containers.xml_documents import XmlDocuments
from weibo_weak.readers.decoding import BOM, TextFile
from weibo_weak.readers.discovery import printable
from weibo_weak.readers.fields import NO_ROWS, NoMessages, choose_fields, no_text
from weibo_weak.readers.input_files import InputFile
from weibo_weak.recipe import IngestSettings

_OTHER_ARCHIVE = re.compile(rb"Rar!\x1a|7z\xbc\xaf|.{257}ustar[\0 ]", re.DOTALL)
_JSON = re.compile(r'[\s\[]*(\{\s*["}]|\[\s*\]\s*$)')
_PAGE = re.compile(r"<(!doctype html|html)", re.IGNORECASE)
_XML = re.compile(r"<\?xml|<!DOCTYPE|<[A-Za-z][^<>]*>\s*<[A-Za-z].*?(</|/>)", re.DOTALL)
_CHINESE = re.compile("[\u4e00-\u9fff]")


def open_reader(source: InputFile, settings: IngestSettings, is_named: bool = True) -> Reader:
    """The reader for `source`, or `NoMessages`.

    Any text can be read as one message a line. Unless the user named this very file, that is
    done only if it looks like Chinese sentences and not like a word list.
    """
    head = source.head
    if head.startswith(b"PAR1") or source.suffix == ".parquet":
        return Parquet(source, settings)
    if head.startswith(b"SQLite format 3\0"):
        return Database(source, settings)
    if head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return Workbook(source, settings)
    if _OTHER_ARCHIVE.match(head):
        raise NoMessages(f"{source.name}: a tar, rar or 7z archive. Unpack it first.")
    file = TextFile(source, settings.encoding)
    opening = file.head.lstrip(BOM).lstrip()
    if not opening and file.is_short:
        raise NoMessages(f"{source.name}: {NO_ROWS}")
    if _is_json_lines(file):
        return JsonLines(file, settings)
    if _JSON.match(opening) or (source.suffix == ".json" and opening.startswith(("[", "{"))):
        return JsonDocuments(file, settings)
    if _PAGE.match(opening):
        raise NoMessages(f"{source.name}: a web page, not a file of messages.")
    if source.suffix == ".xml" or (
        _XML.match(opening) and not opening.startswith(("<a ", "<span"))
    ):
        return XmlDocuments(file, settings)
    if source.suffix in (".json", ".jsonl", ".ndjson"):
        return JsonLines(file, settings)
    if is_spider_text(file):
        return SpiderText(file)
    if dialect := find_dialect(file, settings):
        return Delimited(file, settings, dialect)
    return _without_header(file, settings, is_named)


def _is_json_lines(file: TextFile) -> bool:
    lines = file.lines
    if len(lines) < 2 or lines[0].endswith(("[", "{")) or lines[0].startswith("["):
        return False
    objects = [line[0] == "{" and line.endswith(("}", "},")) and '"' in line for line in lines]
    return objects[0] or 2 * sum(objects) >= len(lines) or file.source.suffix == ".jsonl"


def _without_header(file: TextFile, settings: IngestSettings, is_named: bool) -> Reader:
    name, lines = file.source.name, [line[:5000] for line in file.lines]
    # A first line that alone does not fit is a header whose names are unknown.
    layout = find_layout(lines)
    has_header = layout is not None and not layout.fullmatch(lines[0])
    is_tabular = file.source.suffix in (".csv", ".tsv") or is_table(lines)
    if has_header or (layout is None and is_tabular):
        tables = [[cells for cells, _ in first_rows(file, delimiter)] for delimiter in DELIMITERS]
        rows = max(tables, key=lambda rows: sum(len(cells) > 1 for cells in rows))
        columns = max(rows, key=lambda cells: sum(len(row) == len(cells) > 1 for row in rows))
        error = no_text(name, [printable(cell) for cell in columns], settings)
        raise NoMessages(f"{error} If there is no header, give its number, counting from 1.")
    if layout is None and not is_named and lines:
        is_chinese = 2 * sum(bool(_CHINESE.search(line)) for line in lines) >= len(lines)
        if not is_chinese or median(len(re.sub(r"[\s\d.-]", "", line)) for line in lines) < 5:
            raise NoMessages(
                f"{name}: its lines look like a word list, not like Chinese messages. To read "
                "them as messages, put the line `text` above them."
            )
    if layout and (dialect := _quoted_dialect(file, tuple(layout.groupindex))):
        return Delimited(file, IngestSettings(), dialect)
    return Lines(file, layout)


def _quoted_dialect(file: TextFile, columns: tuple[str, ...]) -> Dialect | None:
    """The dialect of a table without a header that quotes its texts, which may then span lines."""
    for delimiter in DELIMITERS if file.source.suffix in (".csv", ".tsv") else ():
        widths = {len(cells) for cells, _ in first_rows(file, delimiter) if cells}
        if widths == {len(columns)} and re.search(f'(?m)(^|[{delimiter}])"', file.head):
            return Dialect(delimiter, Header(-1, choose_fields(columns, IngestSettings()), 0), 0)
    return None
