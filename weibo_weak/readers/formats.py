"""Telling a file's container by its content, and choosing the reader."""

import re
from statistics import median, mode

from weibo_weak.readers.batches import Reader
from weibo_weak.readers.containers.columnar import Arrow, Parquet
from weibo_weak.readers.containers.databases import Database
from weibo_weak.readers.containers.delimited import (
    DELIMITERS,
    NO_DELIMITER,
    Delimited,
    Dialect,
    find_delimiter,
    find_dialect,
    first_rows,
)
from weibo_weak.readers.containers.headers import Header
from weibo_weak.readers.containers.json_documents import JsonDocuments
from weibo_weak.readers.containers.jsonl import JsonLines
from weibo_weak.readers.containers.lines import Lines, WholeText, find_layout, is_table
from weibo_weak.readers.containers.spider_text import SpiderText, is_spider_text
from weibo_weak.readers.containers.workbooks import Workbook
from weibo_weak.readers.containers.xml_documents import XmlDocuments
from weibo_weak.readers.content import CHINESE
from weibo_weak.readers.decoding import BOM, TextFile
from weibo_weak.readers.fields import NO_ROWS, NoMessages, choose_fields
from weibo_weak.readers.input_files import InputFile
from weibo_weak.readers.path_columns import folder_label
from weibo_weak.recipe import IngestSettings

_NOT_READ = {
    rb"Rar!\x1a|7z\xbc\xaf|.{257}ustar[\0 ]": "a tar, rar or 7z archive. Unpack it first.",
    rb"\x80[\x02-\x05][\x95\]}(c]|\([dl]p\d+\r?\n": (
        "a Python pickle, which could run code if it were opened. Load it yourself, and save it as "
        "Parquet or JSONL."
    ),
    rb"Obj\x01|ORC[\0-\x1f]": "an Avro or ORC file. Export it as Parquet.",
    rb".{4}[\x02\x07\x10\x12]_id\0": "MongoDB's BSON. Convert it with bsondump.",
}
_SQL_START = re.compile(r"(?i)--|/\*|#\s|(set|use|drop|create|insert|replace|lock|begin|pragma)\s")
_SQL = re.compile(r"(?im)^((insert|replace)( ignore)? into|create table)\s+[\w`\"\[]")
_REPR = re.compile(r"""[\[(\s]*(\{\s*u?'[^'\n]*'\s*:|[\[(]\s*(-?\d+, )*u?'[^'\n]*'[,\])])|b'\\x""")
_JSON = re.compile(r'[\s\[]*(\{\s*["}]|\[\s*\]\s*$|\[\s*"[^"\n]*"\s*,|\[\s*\[\s*\d+\s*,)')
_PAGE = re.compile(r"<(!doctype html|html)", re.IGNORECASE)
_XML = re.compile(r"<\?xml|<!DOCTYPE|<[A-Za-z][^<>]*>\s*<[A-Za-z].*?(</|/>)", re.DOTALL)
# A longer file in a label's folder is a list of texts.
_LINES_OF_ONE_TEXT = 50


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
    if head.startswith((b"ARROW1", b"\xff\xff\xff\xff")):
        return Arrow(source, settings)
    for signature, what in _NOT_READ.items():
        if re.match(signature, head, re.DOTALL):
            raise NoMessages(f"{source.name}: {what}")
    file = TextFile(source, settings.encoding)
    opening = file.head.lstrip(BOM).lstrip()
    if not opening and file.is_short:
        raise NoMessages(f"{source.name}: {NO_ROWS}")
    if source.suffix == ".sql" or (_SQL_START.match(opening) and _SQL.search(opening)):
        raise NoMessages(
            f"{source.name}: an SQL dump. Load it into its database, and export the table as CSV."
        )
    if _REPR.match(opening):
        raise NoMessages(
            f"{source.name}: Python's repr of a list or dict, not JSON. Read it with "
            "ast.literal_eval, and save it with json.dump."
        )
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
    is_short = file.is_short and len(file.lines) <= _LINES_OF_ONE_TEXT
    if (
        is_short
        and source.has_siblings
        and source.suffix in (".txt", "")
        and folder_label(source.parts)
    ):
        return WholeText(file)
    if _is_cut_into_words(file):
        return Lines(file, None)
    if delimiter := find_delimiter(file, settings):
        return Delimited(file, find_dialect(file, settings, delimiter))
    return _without_header(file, settings, is_named)


def _is_json_lines(file: TextFile) -> bool:
    lines = file.lines
    if len(lines) < 2 or lines[0].endswith(("[", "{")) or lines[0].startswith("["):
        return False
    objects = [line[0] == "{" and line.endswith(("}", "},")) and '"' in line for line in lines]
    return objects[0] or 2 * sum(objects) >= len(lines) or file.source.suffix == ".jsonl"


def _is_cut_into_words(file: TextFile) -> bool:
    """Whether commas part the words of texts, so that rows differ in length and hold no values."""
    rows = [line[:5000].split(",") for line in file.lines]
    words = [len(cell) <= 4 and bool(CHINESE.search(cell)) for row in rows for cell in row]
    return len({len(row) for row in rows}) > 3 and sum(words) > 0.8 * len(words)


def _table_delimiter(file: TextFile) -> str | None:
    """The delimiter of a table, if rows have the same length or most have a cell such as an id."""
    found = {}
    for delimiter in DELIMITERS:
        rows = [cells for cells, _ in first_rows(file, delimiter) if cells]
        rows = rows[min(3, len(rows) // 3) :]  # The first may be titles.
        width = mode(map(len, rows))
        even = sum(len(row) == width for row in rows)
        plain = sum(len(row) > 1 and any(c and c.isascii() for c in row) for row in rows)
        is_even = file.source.suffix in (".csv", ".tsv") and even >= max(2, 0.8 * len(rows))
        if width > 1 and (is_even or plain >= max(2, 0.8 * len(rows)) or is_table(file.lines)):
            found[delimiter] = even
    return max(found, key=found.__getitem__, default=None)


def _without_header(file: TextFile, settings: IngestSettings, is_named: bool) -> Reader:
    name, lines = file.source.name, [line[:5000] for line in file.lines]
    # A first line that alone does not fit is a header whose names are unknown.
    layout = find_layout(lines)
    has_header = layout is not None and not layout.fullmatch(lines[0])
    if has_header or layout is None:
        delimiter = _table_delimiter(file)
        if delimiter or (file.source.suffix in (".csv", ".tsv") and layout is None):
            return Delimited(file, find_dialect(file, settings, delimiter or NO_DELIMITER))
    if layout is None and not is_named and lines:
        is_chinese = 2 * sum(bool(CHINESE.search(line)) for line in lines) >= len(lines)
        if not is_chinese or median(len(re.sub(r"[\s\d.-]", "", line)) for line in lines) < 5:
            raise NoMessages(
                f"{name}: its lines look like a word list, not like Chinese messages. To read "
                "them as messages, put the line `text` above them."
            )
    if layout and (dialect := _quoted_dialect(file, tuple(layout.groupindex))):
        return Delimited(file, dialect)
    return Lines(file, layout)


def _quoted_dialect(file: TextFile, columns: tuple[str, ...]) -> Dialect | None:
    """The dialect of a table without a header that quotes its texts, which may then span lines."""
    for delimiter in DELIMITERS if file.source.suffix in (".csv", ".tsv") else ():
        widths = {len(cells) for cells, _ in first_rows(file, delimiter) if cells}
        if widths == {len(columns)} and re.search(f'(?m)(^|[{delimiter}])"', file.head):
            return Dialect(
                delimiter,
                Header(-1, choose_fields(columns, IngestSettings()), 0, IngestSettings()),
                0,
            )
    return None
