"""SQLite, opened read-only."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from typing import Any

from weibo_weak.readers.batches import PASSED_OVER
from weibo_weak.readers.containers.records import Item, Record, RecordReader
from weibo_weak.readers.content import sample_of_rows
from weibo_weak.readers.fields import choose_fields, no_text
from weibo_weak.readers.input_files import reading


class Database(RecordReader):
    """The table `weibo` if there is one, otherwise every table that has a text column."""

    format = "SQLite"

    def records(self) -> Iterator[Item]:
        advice = "Stop the program that writes it, or copy it again."
        with self.source.on_disk() as path:
            # Without a log to replay, `immutable` keeps SQLite from leaving files beside it.
            has_log = any(path.with_name(path.name + end).exists() for end in ("-wal", "-journal"))
            # SQLite refuses a host in a URI, so a network share's must be part of the path.
            uri = re.sub("^file://(?!/)", "file:////", path.resolve().as_uri())
            address = f"{uri}?mode=ro&immutable={int(not has_log)}"
            with (
                reading(self.source.name, sqlite3.Error, UnicodeError, advice=advice),
                closing(sqlite3.connect(address, uri=True, check_same_thread=False)) as link,
            ):
                link.text_factory = lambda data: data.decode(errors="surrogateescape")
                yield from self._tables(link)

    def _tables(self, link: sqlite3.Connection) -> Iterator[Item]:
        listing = "SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0"
        chosen = {}
        for (name,) in link.execute(listing).fetchall():
            columns = link.execute("SELECT name FROM pragma_table_info(?)", [name])
            chosen[name] = choose_fields(tuple(column for (column,) in columns), self.settings)
        for name in [name for name in chosen if chosen[name].text] or list(chosen):
            settings = self.choose(sample_of_rows(_rows(link, name)))
            chosen[name] = choose_fields(chosen[name].columns, settings)
        with_text = [name for name in chosen if chosen[name].text]
        if not with_text:
            every = [column for fields in chosen.values() for column in fields.columns]
            raise no_text(self.source.name, every, self.settings)
        for name in with_text:
            rows = _rows(link, name)
            if name == "weibo" or "weibo" not in with_text:
                for number, row in enumerate(rows, 1):
                    yield Record(number, row, f"table {name}, row", chosen[name])
            elif any(rows):
                yield f"{PASSED_OVER} table `{name}`, since `weibo` holds the posts"


def _rows(link: sqlite3.Connection, table: str) -> Iterator[dict[str, Any]]:
    cursor = link.execute('SELECT * FROM "{}"'.format(table.replace('"', '""')))
    names = [column[0] for column in cursor.description]
    return (dict(zip(names, row, strict=True)) for row in cursor)
