"""The life of a stage's folder: skip it if current, run or recall its tasks, then publish."""

import shutil
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from weibo_weak.errors import StoreError, WeiboWeakError
from weibo_weak.store.folders import WORK, check_ours, claim, write_file
from weibo_weak.store.manifest import FORMAT_VERSION, MANIFEST, Manifest, Part, plain
from weibo_weak.store.runtime import Runtime
from weibo_weak.store.series import map_in_series
from weibo_weak.store.tasks import Receipt, Stored, Task, perform


class OutOfDate(WeiboWeakError):
    """Raised in a dry run, in place of the work. The message says why the stage would run."""


class Workspace:
    """One stage's folder, and all that decides its content.

    Tasks keep their results under `.work`, so the earlier result stays whole until `publish`,
    and a later run repeats only the tasks whose identity has changed.

    Args:
        out: The folder.
        kind: What it holds, such as `messages`.
        settings: The settings that affect the result.
        inputs: A fingerprint for each input, by name.
        runtime: Where the tasks run.
        reads: The paths that tasks read. None may be `out`, and workers must see them all.
        revision: Names the code that does the work. What other code made is made again.
    """

    def __init__(
        self,
        out: str | Path,
        kind: str,
        settings: Any,
        inputs: Mapping[str, str],
        runtime: Runtime | None = None,
        reads: Iterable[Path] = (),
        revision: str = "",
    ) -> None:
        self.folder = Path(out).resolve()
        self.work = self.folder / WORK
        self.runtime = runtime or Runtime()
        self._plan = Manifest(
            kind=kind, revision=revision, settings=plain(settings), inputs=dict(inputs)
        )
        self._reads = [path.resolve() for path in reads]
        self._used: set[str] = set()
        if self.folder in self._reads:
            raise StoreError(f"{out} is an input of this step. Give --out another folder.")

    def build(self, make: Callable[["Workspace"], Manifest]) -> Manifest:
        """Return the manifest, calling `make` under the folder's lock if it is out of date."""
        if self.runtime.dry_run:
            check_ours(self.folder, self._plan.kind)
            if reason := self._why_stale():
                raise OutOfDate(reason)
            return Manifest.read(self.folder)
        with claim(self.folder, self._plan.kind):
            if not self._why_stale():
                self.runtime.reused.add(self.folder)
                return Manifest.read(self.folder)
            self.runtime.reused.discard(self.folder)
            self.work.mkdir(exist_ok=True)
            return make(self)

    @property
    def identity(self) -> Any:
        """The identity of a task that depends on every setting and input."""
        return [self._plan.revision, self._plan.settings, self._plan.inputs]

    def run(self, tasks: Sequence[Task], title: str = "", keep: bool = True) -> list[Receipt]:
        """The receipts of `tasks`, in order. Equal tasks run once.

        Without `keep`, their results last only until `publish`.
        """
        return list(self.each(tasks, title, keep))

    def each(self, tasks: Sequence[Task], title: str = "", keep: bool = True) -> Iterator[Receipt]:
        """Like `run`, but yields each receipt as soon as it is there."""
        tasks = [task.of_revision(self._plan.revision) for task in tasks]
        keys = [task.key for task in tasks]
        distinct = dict(zip(keys, tasks, strict=True))
        self._used.update(keys if keep else ())
        step = partial(perform, self.work)
        paths = [self.work, *self._reads]
        done = map_in_series(self.runtime, step, list(distinct.values()), title, paths)
        receipts: dict[str, Receipt] = {}
        with closing(done):
            for key in keys:
                if key not in receipts:
                    receipts[key] = next(done)
                yield receipts[key]

    def publish(
        self,
        parts: Sequence[Stored] = (),
        files: Mapping[str, Stored | Path | bytes] = {},
        *,
        rows_out: int | None = None,
        dropped: Mapping[str, int] = {},
        notes: Sequence[str] = (),
        details: msgspec.Struct | None = None,
        statistics: msgspec.Struct | None = None,
        keep_work: bool = True,
    ) -> Manifest:
        """Replace the folder's content, and write the manifest last.

        Args:
            parts: Files of tasks that become `part-NNNNNN.parquet`, in order.
            files: Other files, or their content, by the name that they get.
            rows_out: The rows that came out, if not those of `parts`.
            dropped: Rows that went in and did not come out, by reason.
            notes: Sentences for the summary.
            details: What later stages need to know.
            statistics: Figures for the report.
            keep_work: Keep the results of this run's tasks for the next one.
        """
        others = {name: self._stored(name, file) for name, file in files.items()}
        rows = sum(part.part.rows for part in parts) if rows_out is None else rows_out
        numbered = [
            msgspec.structs.replace(stored.part, name=f"part-{number:06}.parquet")
            for number, stored in enumerate(parts)
        ]
        manifest = msgspec.structs.replace(
            self._plan,
            rows_in=rows + sum(dropped.values()),
            rows_out=rows,
            dropped={reason: count for reason, count in dropped.items() if count},
            notes=list(notes),
            details=plain(details or {}),
            statistics=plain(statistics or {}),
            parts=numbered,
            files=[msgspec.structs.replace(file.part, name=name) for name, file in others.items()],
        )
        self._withdraw()
        sources = [stored.path for stored in [*parts, *others.values()]]
        for part, source in zip([*manifest.parts, *manifest.files], sources, strict=True):
            _link(source, self.folder / part.name)
        write_file(self.folder / MANIFEST, manifest.encode())
        for entry in self.work.iterdir():
            if entry.is_file():
                entry.unlink()
            elif not (keep_work and entry.name in self._used):
                shutil.rmtree(entry)
        return manifest

    def _stored(self, name: str, file: Stored | Path | bytes) -> Stored:
        if isinstance(file, bytes):
            write_file(self.work / name, file)
            file = self.work / name
        return Stored(file.parent, Part.of(file)) if isinstance(file, Path) else file

    def _withdraw(self) -> None:
        """Remove what an earlier run published, and nothing that a user put beside it."""
        try:
            files = [self.folder / file.name for file in Manifest.read(self.folder).files]
        except StoreError:
            files = []
        for path in [self.folder / MANIFEST, *files, *self.folder.glob("part-??????.parquet")]:
            path.unlink(missing_ok=True)

    def _why_stale(self) -> str | None:
        if not (self.folder / MANIFEST).exists():
            return "unfinished" if self.work.exists() else "not made yet"
        try:
            found = Manifest.read(self.folder)
        except StoreError:
            if _version(self.folder / MANIFEST) > FORMAT_VERSION:
                raise
            return f"{MANIFEST} is damaged"
        if found.revision != self._plan.revision:
            return "made by another release of weibo-weak"
        changes = [
            *_changes("setting", found.settings, self._plan.settings),
            *_changes("input", found.inputs, self._plan.inputs),
        ]
        if changes:
            more = f", and {len(changes) - 3} more" if len(changes) > 3 else ""
            return ", ".join(changes[:3]) + more
        if list(found.inputs) != list(self._plan.inputs):
            return "the inputs are in another order"
        parts = [*found.parts, *found.files]
        whole = Runtime(self.runtime.threads).map(lambda p: p.is_at(self.folder / p.name), parts)
        for part, is_whole in zip(parts, whole, strict=True):
            if not is_whole:
                return f"{part.name} is damaged or missing"
        return None


def total_counts(receipts: Iterable[Receipt]) -> Counter[str]:
    """The counts of all `receipts`, added up."""
    total: Counter[str] = Counter()
    for receipt in receipts:
        total.update(receipt.counts)
    return total


def _changes(noun: str, old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    verbs = {(True, True): "changed", (True, False): "was removed", (False, True): "is new"}
    return [
        f"{noun} {name} {verbs[name in old, name in new]}"
        for name in {**old, **new}
        if old.get(name) != new.get(name)
    ]


def _version(manifest: Path) -> int:
    try:
        return int(msgspec.json.decode(manifest.read_bytes())["format_version"])
    except (msgspec.DecodeError, LookupError, TypeError, ValueError):
        return 0


def _link(source: Path, target: Path) -> None:
    target.unlink(missing_ok=True)
    try:
        target.hardlink_to(source)
    except OSError:  # exFAT and some network shares have no hard links.
        shutil.copyfile(source, target)
