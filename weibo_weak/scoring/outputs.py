"""Telling the files that `predict` wrote from the user's own."""

import csv
import io
import json
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import zip_longest
from pathlib import Path
from typing import Any

import platformdirs

from weibo_weak.errors import StoreError
from weibo_weak.readers import find_files, limits
from weibo_weak.recipe import PathLike
from weibo_weak.store.export import check_export
from weibo_weak.store.manifest import MANIFEST, MARKER, checksum, content_checksum

REJECTED_SUFFIX = ".rejected.jsonl"
_LAST_COLUMNS = re.compile(r"\nprediction(\np_.*)+\nno_known_feature(\nexplanation)?$")


def find_inputs(
    source: PathLike, other_outputs: Sequence[Sequence[str]] = ()
) -> tuple[set[Path], set[Path]]:
    """The local files under `source` to score, and the earlier outputs that lie among them.

    An output has the columns that `predict` adds, or all those of one of `other_outputs`.
    """
    files = {file for file in find_files([source]) if isinstance(file, Path)}
    kinds = [set(columns) for columns in (("prediction", "no_known_feature"), *other_outputs)]
    outputs = {
        file
        for file in files
        if len(files) > 1 and any(map(set(_first_row(file)).issuperset, kinds))
    }
    # With nothing else there, the user means to score them again, perhaps with another model.
    return (files - outputs, outputs) if outputs != files else (files, set())


def check_out(out: Path, inputs: set[Path]) -> None:
    """Refuse `out` unless it is new, empty or an earlier prediction, and is not among `inputs`."""
    check_export(out)
    if out.exists() and out.resolve() in inputs:
        raise StoreError(f"{out} is the input, or part of it. Give --out a file elsewhere.")
    if (out.parent / MANIFEST).exists() and (out.parent / MARKER).exists():
        raise StoreError(
            f"{out.parent} is a stage's or model's folder. Give --out a file elsewhere."
        )
    if out.exists() and out.stat().st_size and not _is_replaceable(out):
        raise StoreError(
            f"{out} exists, and is not an earlier prediction or has been edited since. Give --out "
            "another file, or delete this one."
        )


def remember(out: Path) -> None:
    """Keep the checksum of a new prediction in the user's cache, to notice any later edit."""
    with suppress(OSError):
        _record(out).parent.mkdir(parents=True, exist_ok=True)
        _record(out).write_text(checksum(out), encoding="ascii")


def _record(out: Path) -> Path:
    name = content_checksum(os.fsencode(out.resolve()))
    return platformdirs.user_cache_path("weibo-weak") / "predictions" / name


def _is_replaceable(out: Path) -> bool:
    """Without a record, as on another machine, only the columns can tell."""
    try:
        return _record(out).read_text(encoding="ascii") == checksum(out)
    except OSError:
        return _is_unedited_prediction(out)


def _is_unedited_prediction(path: Path) -> bool:
    """Whether a file ends in the columns that `predict` adds, as it writes them.

    People correct predictions to make gold. The file then has a new last column, or
    Excel or pandas saved it, which write `false` in capitals.
    """
    row = _first_row(path)
    has_our_end = _LAST_COLUMNS.search("\n".join(row)) is not None
    return has_our_end and row["no_known_feature"] in (None, True, False, "", "true", "false")


def _first_row(path: Path) -> dict[str, Any]:
    """The first row of a file in a format that `predict` writes; of Parquet, only the names."""
    import pyarrow.parquet as pq
    from python_calamine import CalamineError, CalamineWorkbook

    row = None
    with (
        suppress(OSError, ValueError, RecursionError, csv.Error, CalamineError),
        path.open("rb") as file,
    ):
        match path.suffix.lower():
            case ".parquet":
                row = dict.fromkeys(pq.read_schema(file).names)
            case ".xlsx":
                book = CalamineWorkbook.from_filelike(file)
                top = book.get_sheet_by_index(0, load_merged_cells=False).to_python(nrows=1)
                # Nothing shows whether a workbook was edited, so it never counts as unedited.
                row = {str(name): "unknown" for names in top for name in names}
            case ".jsonl":
                row = json.loads(file.readline(limits.LINE_BYTES))
            case ".csv":
                csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_BYTES))
                with io.TextIOWrapper(file, "utf-8-sig", errors="replace", newline="") as text:
                    rows = csv.reader(text)
                    names, cells = next(rows, []), next(rows, [])
                row = dict(zip_longest(names, cells[: len(names)]))
    return row if isinstance(row, dict) else {}
