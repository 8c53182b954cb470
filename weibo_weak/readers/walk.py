"""The one walk from files to rows: each file, its zip members, their readers, their batches."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

import msgspec
import polars as pl
import pyarrow as pa

from weibo_weak.errors import InputError
from weibo_weak.readers.batches import INVALID_BYTES, NOT_DAMAGE, Reader, RowBatch, remark_notes
from weibo_weak.readers.cells import TEXT, Schema, unnamed, unwrapped, widen
from weibo_weak.readers.dates import as_clock_times
from weibo_weak.readers.discovery import File, discover, is_not_data, printable
from weibo_weak.readers.fields import Fields, NoMessages, choose_fields
from weibo_weak.readers.formats import open_reader
from weibo_weak.readers.input_files import InputFile, Span, open_inputs
from weibo_weak.readers.packed import Stretch
from weibo_weak.readers.path_columns import partitions, path_label
from weibo_weak.recipe import IngestSettings
from weibo_weak.store.remote import RemoteFile

BY_NAME = "not data, by its name"
_CLOCK_TIMES = (
    "took its dates for Beijing time, since pandas seems to have written it. If they count from "
    "1970 in UTC, give --set ingest.number_zone=always_utc"
)
# After so many rejected rows a file is judged at once, without reading on.
_ENOUGH_TO_JUDGE = 100_000
_MOST_NOTES = 10


class Tally(msgspec.Struct, omit_defaults=True):
    """What became of one input file: counts of its rows, or the reason why it was `skipped`."""

    rows: int = 0
    lines: int = 0
    rejected: dict[str, int] = {}
    remarks: dict[str, int] = {}
    skipped: str = ""

    def add(self, later: "Tally") -> None:
        """Count the next stretch of the same file too."""
        self.rows += later.rows
        self.lines += later.lines
        self.rejected = Counter(self.rejected) + Counter(later.rejected)
        self.remarks = Counter(self.remarks) + Counter(later.remarks)
        self.skipped = self.skipped or later.skipped

    def check_readable(self, name: str) -> None:
        """Refuse a file of which more rows were damaged than read."""
        damage = Counter({key: n for key, n in self.rejected.items() if key not in NOT_DAMAGE})
        if damage.total() > self.rows:
            reason = damage.most_common(1)[0][0]
            advice = "Give its --encoding" if reason == INVALID_BYTES else "Mend it or leave it out"
            raise InputError(
                f"{name} is mostly unreadable: {damage.total():,} of "
                f"{damage.total() + self.rows:,} rows were rejected, most often for this reason: "
                f"{reason}. {advice}."
            )


class Walk:
    """Reads `files` in order, and keeps a tally for each file or zip member, by its name.

    With a `span`, only that part of a file is read, and the caller checks the sum of its tallies.
    A plain file that cannot be split is read whole by the span that starts at 0. A span of a
    packed file needs its `stretch`, which also says which members of a zip are read.
    A bad file ends the walk only if the user named that very file. Otherwise the rest of it is
    skipped, and its tally says why.
    """

    def __init__(
        self,
        files: Sequence[File],
        settings: IngestSettings,
        span: Span | None = None,
        stretch: Stretch | None = None,
    ) -> None:
        self.files, self.settings, self.span, self._stretch = files, settings, span, stretch
        self.tallies: dict[str, Tally] = {}
        self._named = {file.name for file in files if file.is_named}
        self._is_at_start = span is None or span[0] == 0

    def batches(
        self, wanted: Sequence[str] = (), keep_blank_rows: bool = False
    ) -> Iterator[tuple[Reader, RowBatch]]:
        """Every batch of rows with the `wanted` columns, and the reader that it came from."""
        for reader in self._readers():
            reader.keeps_blank_rows = keep_blank_rows
            name, tally = reader.source.name, self.tallies[reader.source.name]
            with self._skipping(name):
                for batch in reader.batches(wanted, self.span if reader.is_splittable else None):
                    _complete(batch, reader, wanted)
                    tally.remarks |= dict.fromkeys(reader.notes, 1)
                    rejected = Counter(row.reason for row in batch.rejected)
                    tally.add(Tally(batch.rows.height, batch.lines, rejected, batch.remarks))
                    if self._is_at_start and sum(tally.rejected.values()) > _ENOUGH_TO_JUDGE:
                        tally.check_readable(name)
                    yield reader, batch
                if self.span is None:
                    tally.check_readable(name)

    def schema(self) -> Schema:
        """The columns of all the files, with types that fit every row."""
        schema: Schema = {}
        for reader in self._readers():
            with self._skipping(reader.source.name):
                own = reader.schema()
                for name, value in partitions(reader.source.parts).items():
                    is_number = re.fullmatch(r"0|-?[1-9]\d{0,17}", value or "0")
                    own.setdefault(name, unnamed(pa.int64() if is_number else TEXT))
                widen(schema, own)
        return schema

    def _readers(self) -> Iterator[Reader]:
        for file in self.files:
            with self._skipping(file.name), self._inputs(file) as inputs:
                for source in inputs:
                    is_member = source.name != file.name
                    self.tallies.setdefault(source.name, Tally())
                    with self._skipping(source.name):
                        if is_member and is_not_data(source.name):
                            raise NoMessages(BY_NAME)
                        reader = open_reader(source, self.settings, file.is_named and not is_member)
                        if reader.is_splittable or self._is_at_start:
                            yield reader

    def _inputs(self, file: File) -> AbstractContextManager[Iterable[InputFile]]:
        return nullcontext(self._stretch.inputs()) if self._stretch else open_inputs(file)

    @contextmanager
    def _skipping(self, name: str) -> Iterator[None]:
        """Record it in a file's tally if the file is bad or holds no messages."""
        try:
            yield
        except InputError as error:
            if name in self._named and not isinstance(error, NoMessages):
                raise
            self.tallies.setdefault(name, Tally()).skipped = printable(str(error))


def _complete(batch: RowBatch, reader: Reader, wanted: Sequence[str]) -> None:
    """Unwrap values, and add what the file's path says where its own columns do not."""
    rows, roles, constants = batch.rows, dict(batch.fields.roles), partitions(reader.source.parts)
    added = {
        str(at): constants[name]
        for at, name in enumerate(wanted)
        if name in constants and name not in batch.fields.columns
    }
    from_path = choose_fields(tuple(constants), reader.settings).roles
    for role in ("date", "label", "stars"):
        if from_path[role] and not roles[role]:
            roles[role], added[role] = from_path[role], constants[from_path[role][0]]
    if not roles["label"] and (label := path_label(reader.source.parts)):
        roles["label"], added["label"] = ("(file name)",), label
        reader.notes.add(f"took the label `{label}` from its path")
    if added:
        rows = rows.with_columns(
            pl.lit(value, pl.String).alias(name) for name, value in added.items()
        )
        batch.fields = Fields(tuple(dict.fromkeys([*batch.fields.columns, *constants])), roles)
    is_guessed = reader.has_clock_times and reader.settings.number_zone == "utc"
    if is_guessed and not (dates := as_clock_times(rows["date"])).equals(rows["date"]):
        rows = rows.with_columns(dates)
        reader.notes.add(_CLOCK_TIMES)
    batch.rows = rows.with_columns(
        unwrapped(rows[role]) for role in ("id", "date", "label", "stars")
    )


class PathWalk(Walk):
    """A walk over one file, folder or glob, apart from `omit`. Some file must hold messages."""

    def __init__(
        self, path: str | Path, settings: IngestSettings, omit: Collection[Path | RemoteFile] = ()
    ) -> None:
        found = discover(path)
        files = [file._replace(name=str(path)) if file.is_named else file for file in found.files]
        super().__init__([file for file in files if file.path not in omit], settings)
        self.path, self._by_name = path, found.skipped

    def batches(
        self, wanted: Sequence[str] = (), keep_blank_rows: bool = False
    ) -> Iterator[tuple[Reader, RowBatch]]:
        self.tallies = {name: Tally(skipped=BY_NAME) for name in self._by_name}
        yield from super().batches(wanted, keep_blank_rows)
        if all(tally.skipped for tally in self.tallies.values()):
            reasons = skip_reasons(self.tallies)
            raise NoMessages(reasons[0] if reasons else f"{self.path} holds no file of messages.")


def skip_reasons(tallies: Mapping[str, Tally]) -> list[str]:
    """Why files were skipped for their content. Each reason starts with the file's name."""
    return [tally.skipped for tally in tallies.values() if tally.skipped not in ("", BY_NAME)]


def tally_notes(tallies: Mapping[str, Tally]) -> list[str]:
    """Sentences about the files that were skipped and the rows that were mended."""
    notes = first_few([_skip_note(t) for t in tallies.values() if t.skipped not in ("", BY_NAME)])
    if by_name := [name for name, tally in tallies.items() if tally.skipped == BY_NAME]:
        notes.append(f"Skipped, as not data by their names: {', '.join(first_few(by_name))}.")
    remarks = [n for name, tally in tallies.items() for n in remark_notes(name, tally.remarks)]
    return notes + first_few(remarks)


def _skip_note(tally: Tally) -> str:
    extent = f"the rest, after {tally.rows:,} rows: " if tally.rows else ""
    return f"Skipped {extent}{tally.skipped}"


def first_few(items: list[str]) -> list[str]:
    """The first ten items, and the number of the others."""
    more = len(items) - _MOST_NOTES
    return [*items[:_MOST_NOTES], f"and {more:,} more"] if more > 0 else items
