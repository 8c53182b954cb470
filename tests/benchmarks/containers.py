"""The same messages in each kind of file that the product reads."""

import shutil
import sqlite3
import zipfile
from contextlib import closing
from xml.sax.saxutils import escape

import polars as pl
import pyarrow as pa

_CONTROLS = r"[\x00-\x1f\ufffe\uffff]"


def _one_line(messages):
    return messages.with_columns(pl.col("text").str.replace_all(_CONTROLS, " "))


def _lines(messages, path):
    path.write_text("\n".join(_one_line(messages)["text"]), encoding="utf-8")


def _xml(messages, path):
    rows = (
        f"<RECORD><id>{key}</id><text>{escape(text)}</text></RECORD>\n"
        for key, text in _one_line(messages).select("id", "text").iter_rows()
    )
    path.write_text(f"<RECORDS>\n{''.join(rows)}</RECORDS>", encoding="utf-8")


def _workbook(messages, path):
    import openpyxl

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    cells = _one_line(messages).with_columns(pl.col("text").str.strip_chars_start("="))
    for row in [cells.columns, *cells.iter_rows()]:
        sheet.append(row)
    book.save(path)


def _database(messages, path):
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(f"CREATE TABLE weibo ({', '.join(messages.columns)})")
        database.executemany("INSERT INTO weibo VALUES (?, ?, ?)", messages.iter_rows())


def _compressed(messages, path):
    inner = write(messages, path.with_suffix(""))
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.write(inner, inner.name)
    else:
        with inner.open("rb") as source, pa.output_stream(path) as target:
            shutil.copyfileobj(source, target)
    inner.unlink()


_WRITERS = {
    ".jsonl": pl.DataFrame.write_ndjson,
    ".json": pl.DataFrame.write_json,
    ".csv": pl.DataFrame.write_csv,
    ".tsv": lambda messages, path: messages.write_csv(path, separator="\t"),
    ".parquet": pl.DataFrame.write_parquet,
    ".txt": _lines,
    ".xml": _xml,
    ".xlsx": _workbook,
    ".db": _database,
    **dict.fromkeys([".gz", ".zst", ".zip"], _compressed),
}


def write(messages, path):
    """Write `messages` in the form that the suffixes of `path` name, and return `path`."""
    path.parent.mkdir(exist_ok=True)
    _WRITERS[path.suffix](messages, path)
    return path
