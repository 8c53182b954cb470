"""Telling a file's container by its content, and choosing the reader."""

import re
from statistics import median

from weibo_weak.readers.batches import Reader
from weibo_weak.readers.containers import delimited
from weibo_weak.readers.containers.columnar import Arrow, Parquet
from weibo_weak.readers.containers.databases import Database
from weibo_weak.readers.containers.json_documents import JsonDocuments
from weibo_weak.readers.containers.jsonl import JsonLines
from weibo_weak.readers.containers.lines import Lines, WholeText, find_layout
from weibo_weak.readers.containers.spider_text import SpiderText, is_spider_text
from weibo_weak.readers.containers.workbooks import Workbook
from weibo_weak.readers.containers.xml_documents import XmlDocuments
from weibo_weak.readers.content import CHINESE
from weibo_weak.readers.decoding import BOM, TextFile
from weibo_weak.readers.fields import NO_ROWS, OWN_NAMES, NoMessages
from weibo_weak.readers.input_files import InputFile
from weibo_weak.readers.path_columns import folder_label
from weibo_weak.recipe import IngestSettings

_SQL_DUMP = "an SQL dump. Load it into its database, and export the table as CSV."
_NOT_READ = {
    rb"Rar!\x1a|7z\xbc\xaf|.{257}ustar[\0 ]": "a tar, rar or 7z archive. Unpack it first.",
    rb"\x80[\x02-\x05][\x95\]}(c]|\([dl]p\d+\r?\n|[\]}]q[\0\x01]": (
        "a Python pickle, which could run code if it were opened. Load it yourself, and save it as "
        "Parquet or JSONL."
    ),
    rb"Obj\x01|ORC[\0-\x1f]": "an Avro or ORC file. Export it as Parquet.",
    rb".{4}[\x02\x07\x10\x12]_id\0": "MongoDB's BSON. Convert it with bsondump.",
}
_NOT_MESSAGES = {
    r"(?ims)(?=--|/\*|#\s|(set|use|drop|create|insert|replace|lock|begin|pragma|copy)\s)"
    r""".*?^(((insert|replace)( ignore)? into|create table)\s+[\w`"\[]"""
    r"|copy [^\n]* from stdin)": _SQL_DUMP,
    r"""(OrderedDict)?[\[(\s]*(\{\s*(\d+: *u?'|u?'[^'\n]*'\s*:)"""
    r"""|[\[(]\s*(-?\d+, )*u?'[^'\n]*'[,\])])|b'\\x""": (
        "Python's repr of a list or dict, not JSON. Read it with ast.literal_eval, and save it "
        "with json.dump."
    ),
}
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
    for pattern, what in _NOT_MESSAGES.items():
        if re.match(pattern, opening) or (what == _SQL_DUMP and source.suffix == ".sql"):
            raise NoMessages(f"{source.name}: {what}")
    if _is_json_lines(file):
        return JsonLines(file, settings)
    if _JSON.match(opening) or (source.suffix == ".json" and opening.startswith(("[", "{"))):
        return JsonDocuments(file, settings)
    if _PAGE.match(opening):
        raise NoMessages(f"{source.name}: a web page, not a file of messages.")
    is_xml = _XML.match(opening) and not opening.startswith(("<a ", "<span"))
    if is_xml or source.suffix == ".xml":
        return XmlDocuments(file, settings)
    if source.suffix in (".json", ".jsonl", ".ndjson"):
        return JsonLines(file, settings)
    if is_spider_text(file):
        return SpiderText(file, OWN_NAMES)
    is_short = file.is_short and len(file.lines) <= _LINES_OF_ONE_TEXT
    is_one_of_many = source.has_siblings and source.suffix in (".txt", "")
    if is_short and is_one_of_many and folder_label(source.parts):
        return WholeText(file, OWN_NAMES)
    if _is_cut_into_words(file):
        return Lines(file, None)
    if delimiter := delimited.delimiter_by_names(file.head, settings):
        return delimited.Delimited(file, settings, delimiter)
    return _without_known_names(file, settings, is_named)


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


def _without_known_names(file: TextFile, settings: IngestSettings, is_named: bool) -> Reader:
    name, lines = file.source.name, [line[:5000] for line in file.lines]
    is_csv, layout = file.source.suffix in (".csv", ".tsv"), find_layout(lines)
    is_numbered = (settings.text_column or "").isdigit()
    # A first line that alone does not fit is a title, or a header whose names are unknown.
    if is_numbered or layout is None or not layout.fullmatch(lines[0]):
        delimiter = delimited.delimiter_by_shape(file.head, is_csv or is_numbered)
        if delimiter or (is_csv and layout is None):
            return delimited.Delimited(file, settings, delimiter or delimited.NO_DELIMITER)
    if layout is None and not is_named and lines:
        is_chinese = 2 * sum(bool(CHINESE.search(line)) for line in lines) >= len(lines)
        if not is_chinese or median(len(re.sub(r"[\s\d.-]", "", line)) for line in lines) < 5:
            raise NoMessages(
                f"{name}: its lines look like a word list, not like Chinese messages. To read "
                "them as messages, put the line `text` above them."
            )
    # A table that quotes its texts may have texts of several lines.
    for delimiter in delimited.DELIMITERS if is_csv else ():
        if layout and re.search(f'(?m)(^|[{delimiter}])"', file.head):
            widths = {len(row) for row, _ in delimited.first_rows(file.head, delimiter) if row}
            if widths == {layout.groups}:
                return delimited.Delimited(file, OWN_NAMES, delimiter, tuple(layout.groupindex))
    return Lines(file, layout)
