"""Predictions for a file or a stream of any size: one row out for each row in, in order."""

import codecs
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache, partial
from io import BufferedIOBase
from pathlib import Path
from typing import IO, NamedTuple, cast

import msgspec
import polars as pl
import pyarrow as pa

from weibo_weak.errors import InputError, StoreError
from weibo_weak.models.explanation import explain as explain_texts
from weibo_weak.models.folder import load_model
from weibo_weak.models.model import Model
from weibo_weak.readers import find_files
from weibo_weak.readers.rows import Rows, read_rows
from weibo_weak.recipe import PathLike, RecipeLike, load_recipe
from weibo_weak.store.export import export_file, export_stream
from weibo_weak.store.manifest import MANIFEST, MARKER, Manifest
from weibo_weak.store.runtime import Runtime

_BATCH_ROWS = 20_000
_NAMED_REJECTS = 3


class Predicted(NamedTuple):
    """What `predict` did: rows written, by class, and damaged rows left out, by reason."""

    rows: int
    classes: dict[str, int]
    dropped: dict[str, int]
    notes: list[str]


def predict(
    model: PathLike,
    source: PathLike | IO[bytes],
    out: PathLike | IO[bytes],
    *,
    explain: bool = False,
    recipe: RecipeLike = None,
    runtime: Runtime | None = None,
) -> Predicted:
    """Write each input row with `prediction`, `p_<class>` and `no_known_feature` added.

    Args:
        model: A model folder.
        source: A file, folder or glob, or a binary stream with one text a line.
        out: A .parquet, .jsonl or .csv file, or a binary stream for JSONL. Rows too damaged to
            read go to a file beside it that ends in `.rejected.jsonl`.
        explain: Add an `explanation` with the words that weighed most.
        recipe: Only its `ingest` table matters.
        runtime: Where the batches are scored.
    """
    runtime, settings, folder = (
        runtime or Runtime(),
        load_recipe(recipe).ingest,
        Path(model).resolve(),
    )
    stamp = Manifest.read(folder, "model").fingerprint()
    loaded = load_model(folder)
    scorer = partial(_score, (folder, stamp) if runtime.scheduler else loaded, explain)
    rejects = Path(f"{out}.rejected.jsonl") if isinstance(out, str | Path) else None
    classes, dropped = Counter(dict.fromkeys(loaded.classes, 0)), Counter[str]()
    notes: list[str] = []

    def batches(read: Iterator[Rows]) -> Iterator[Rows]:
        for batch in read:
            notes.extend(batch.notes)
            for row in batch.rejected:
                if rejects:
                    with rejects.open("ab" if dropped else "wb") as file:
                        file.write(msgspec.json.encode(row.to_json()) + b"\n")
                elif dropped.total() < _NAMED_REJECTS:
                    notes.append(f"{row.source}, {row.unit} {row.number}: {row.reason}.")
                dropped[row.reason] += 1
            for start in range(0, max(1, len(batch.texts)), _BATCH_ROWS):
                rows = slice(start, start + _BATCH_ROWS)
                yield Rows(batch.table[rows], batch.texts[rows], [], [])

    if isinstance(source, str | Path):
        if isinstance(out, str | Path):
            _check_out(Path(out), source)
        scored = runtime.map(scorer, batches(read_rows(source, settings)), paths=[folder])
    else:
        # Scored as they come, so that someone typing gets an answer to each line.
        scored = map(scorer, _lines(cast(BufferedIOBase, source), settings.encoding))
    unknown = 0
    sink = export_file(out) if isinstance(out, str | Path) else export_stream(out, "jsonl")
    with sink as write, runtime.bar("predict" if rejects else "", None, "row") as advance:
        for table in scored:
            write(table)
            classes.update(dict(pl.Series(table["prediction"]).value_counts().iter_rows()))
            unknown += int(pl.Series(table["no_known_feature"]).sum())
            advance(table.num_rows)
    if unknown:
        notes.append(f"{unknown:,} rows have no known feature, so their prediction is a guess.")
    if rejects and dropped:
        notes.append(f"The rows left out are in {rejects}.")
    elif rejects:
        rejects.unlink(missing_ok=True)
    return Predicted(classes.total(), dict(classes), dict(dropped), notes)


def _check_out(out: Path, source: PathLike) -> None:
    if out.resolve() in [file.resolve() for file in find_files([source])]:
        raise StoreError(f"{out} is the input, or part of it. Give --out a file elsewhere.")
    if (out.parent / MANIFEST).exists() and (out.parent / MARKER).exists():
        raise StoreError(
            f"{out.parent} is a stage's or model's folder. Give --out a file elsewhere."
        )


def _lines(stream: BufferedIOBase, encoding: str | None) -> Iterator[Rows]:
    def batch(lines: list[str]) -> Rows:
        texts = pl.Series(lines, dtype=pl.String).str.strip_suffix("\r").to_arrow()
        return Rows(pa.table({"text": texts}), texts, [], [])

    unfinished = ""
    try:
        for text in codecs.iterdecode(
            iter(lambda: stream.read1(1 << 20), b""), encoding or "utf-8-sig"
        ):
            *lines, unfinished = (unfinished + text).split("\n")
            yield batch(lines)
    except (ValueError, LookupError) as error:
        raise InputError(f"Standard input: {error}. Name its encoding with --encoding.") from None
    yield batch([unfinished] if unfinished else [])


@lru_cache(maxsize=1)
def _workers_model(folder: Path, stamp: str) -> Model:
    return load_model(folder)


def _score(held: Model | tuple[Path, str], explain: bool, batch: Rows) -> pa.Table:
    model = held if isinstance(held, Model) else _workers_model(*held)
    probabilities, unknown = model.score(batch.texts)
    added = pl.DataFrame(probabilities, [f"p_{name}" for name in model.classes], orient="row")
    added.insert_column(
        0, pl.Series("prediction", model.classes).gather(probabilities.argmax(axis=1))
    )
    added.hstack([pl.Series("no_known_feature", unknown)], in_place=True)
    if explain:
        pair = pl.format("{} {}", *map(pl.element().struct.field, ("word", "weight")))
        words = pl.Series(explain_texts(model, batch.texts)).list.eval(pair).list.join("; ")
        added.hstack([words.alias("explanation")], in_place=True)
    # An input's column keeps its values under another name, e.g. an earlier model's prediction.
    names = batch.table.column_names
    for position, name in enumerate(names):
        while name in added.columns or name in names[:position] + names[position + 1 :]:
            name = f"input_{name}"
        names[position] = name
    return pa.table([*batch.table.columns, *added.to_arrow().columns], [*names, *added.columns])
