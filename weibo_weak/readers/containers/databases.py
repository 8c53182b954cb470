"""SQLite, opened read-only."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing

from weibo_weak.errors import InputError
from weibo_weak.readers.batches import PASSED_OVER
from weibo_weak.readers.containers.records import Item, Record, RecordReader
from weibo_weak.readers.content import choose_by_content, sample_of_rows
from weibo_weak.readers.fields import choose_fields, no_text
from weibo_weak.readers.input_files import Span


class Database(RecordReader):
    """The table `weibo` if there is one, otherwise every table that has a text column."""

    format = "SQLite"

    def records(self, span: Span | None = None) -> Iterator[Item]:
        with self.source.on_disk() as path:
            # Without a log to replay, `immutable` keeps SQLite from leaving files beside it.
            has_log = any(path.with_name(path.name + end).exists() for end in ("-wal", "-journal"))
            # SQLite refuses a host in a URI, so a network share's must be part of the path.
            uri = re.sub("^file://(?!/)", "file:////", path.resolve().as_uri())
            address = f"{uri}?mode=ro&immutable={int(not has_log)}"
            try:
                with closing(sqlite3.connect(address, uri=True, check_same_thread=False)) as link:
                    link.text_factory = lambda data: data.decode(errors="surrogateescape")
                    yield from self._tables(link)
            except (sqlite3.Error, UnicodeError) as error:
                raise InputError(
                    f"{self.source.name} is damaged or in use ({error}). Stop the program that "
                    "writes it, or copy it again."
                ) from None

    def _tables(self, link: sqlite3.Connection) -> Iterator[Item]:
        listing = "SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0"
        tables = {
            name: tuple(
                row[0] for row in link.execute("SELECT name FROM pragma_table_info(?)", [name])
            )
            for (name,) in link.execute(listing).fetchall()
        }
        chosen = {name: choose_fields(columns, self.settings) for name, columns in tables.items()}
        has_known_text = any(fields.text for fields in chosen.values())
        for name, columns in tables.items():
            if chosen[name].text or not has_known_text:
                sample = sample_of_rows(
                    dict(zip(columns, row, strict=False)) for row in _rows(link, name)
                )
                settings, notes = choose_by_content(sample, self.settings, self.source.name)
                chosen[name] = choose_fields(columns, settings)
                self.notes.update(notes)
        with_text = [name for name in tables if chosen[name].text]
        if not with_text:
            every = [column for names in tables.values() for column in names]
            raise no_text(self.source.name, every, self.settings)
        for name in with_text:
            rows = _rows(link, name)
            if name != "weibo" and "weibo" in with_text:
                if rows.fetchone():
                    yield f"{PASSED_OVER} table `{name}`, since `weibo` holds the posts"
                continue
            names = [column[0] for column in rows.description]
            for number, row in enumerate(rows, 1):
                yield Record(
                    number, dict(zip(names, row, strict=True)), f"table {name}, row", chosen[name]
                )


def _rows(link: sqlite3.Connection, table: str) -> sqlite3.Cursor:
    return link.execute('SELECT * FROM "{}"'.format(table.replace('"', '""')))
