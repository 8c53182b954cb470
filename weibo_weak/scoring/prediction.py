"""Predictions for a file or a stream of any size: one row out for each row in, in order."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache, partial
from io import BufferedIOBase
from pathlib import Path
from typing import IO, NamedTuple, cast

import msgspec
import polars as pl
import pyarrow as pa

from weibo_weak.counts import counted
from weibo_weak.errors import InputError
from weibo_weak.models.folder import load_model, model_folder
from weibo_weak.models.model import Model
from weibo_weak.readers.decoding import STANDARD_INPUT, stream_lines
from weibo_weak.readers.discovery import printable
from weibo_weak.readers.rows import Rows, read_rows, rows_of_texts
from weibo_weak.recipe import IngestSettings, PathLike, RecipeLike, load_recipe
from weibo_weak.scoring.outputs import REJECTED_SUFFIX, check_out, find_inputs, remember
from weibo_weak.store.columns import stored_names
from weibo_weak.store.export import export_file, export_stream
from weibo_weak.store.manifest import Manifest
from weibo_weak.store.runtime import Runtime

_BATCH_ROWS = 20_000
_NAMED_REJECTS = 3


class Predicted(NamedTuple):
    """What `predict` did: rows written, predictions by class, and rows without one by reason."""

    rows: int
    classes: dict[str, int]
    dropped: dict[str, int]
    notes: list[str]


def predict(
    model: PathLike,
    source: PathLike | IO[bytes] | None = None,
    out: PathLike | IO[bytes] | None = None,
    *,
    texts: str | Iterable[str] | None = None,
    classes: Iterable[str] | None = None,
    explain: bool = False,
    recipe: RecipeLike = None,
    runtime: Runtime | None = None,
) -> Predicted:
    """Write each input row with `prediction`, `p_<class>` and `no_known_feature` added.

    Args:
        model: A model folder, or `ready`.
        source: A file, folder, glob or address, or a binary stream with one text a line.
        out: A .parquet, .jsonl, .csv or .xlsx file that is new or an earlier prediction, or a
            binary stream for JSONL. A row too damaged to read is written as nulls, and listed in
            a file beside `out` that ends in `.rejected.jsonl`.
        texts: The texts to score, in place of `source`.
        classes: Choose among only these of the model's classes.
        explain: Add an `explanation`: the words that weighed most, the rest and the prior.
        recipe: Only its `ingest` table matters.
        runtime: Where the batches are scored.
    """
    if (source is None) == (texts is None):
        raise InputError("Give predict either a file or texts (--text), and not both.")
    if out is None:
        raise InputError("Give predict `out`: a file, or a stream such as sys.stdout.buffer.")
    runtime, settings = runtime or Runtime(), load_recipe(recipe).ingest
    folder = model_folder(model).resolve()
    stamp = Manifest.read(folder, "model").fingerprint()
    loaded = load_model(folder)
    loaded = loaded if classes is None else loaded.of_classes(classes)
    scorer = partial(
        _score, (folder, stamp, loaded.classes) if runtime.scheduler else loaded, explain
    )
    rejects = Path(f"{out}{REJECTED_SUFFIX}") if isinstance(out, str | Path) else None
    counts, dropped = Counter(dict.fromkeys(loaded.classes, 0)), Counter[str]()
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

    inputs, earlier = find_inputs(source) if isinstance(source, str | Path) else (set(), set())
    if isinstance(out, str | Path):
        check_out(Path(out), inputs)
        if Path(out).suffix.lower() == ".xlsx" and isinstance(source, str | Path):
            _check_fits_excel(source, settings, earlier)
    if earlier:
        from weibo_weak.readers.walk import first_few

        names = first_few(sorted(printable(path.name) for path in earlier))
        notes.append(f"Skipped, as earlier predictions: {', '.join(names)}.")
    if isinstance(source, str | Path):
        scored = runtime.map(scorer, batches(read_rows(source, settings, earlier)), paths=[folder])
    elif source is None:
        given = [texts] if isinstance(texts, str) else texts
        encoded = [
            (text or "").encode(errors="surrogatepass") for text in cast(Iterable[str], given)
        ]
        scored = map(scorer, batches(rows_of_texts("--text", [encoded])))
    else:
        # Scored as they come, so that someone typing gets an answer to each line.
        lines = stream_lines(cast(BufferedIOBase, source), settings.encoding)
        scored = map(scorer, batches(rows_of_texts(STANDARD_INPUT, lines)))
    unknown = 0
    sink = export_file(out) if isinstance(out, str | Path) else export_stream(out, "jsonl")
    with sink as write, runtime.bar("predict" if rejects else "", None, "row") as advance:
        for table in scored:
            write(table)
            ours = pl.DataFrame(table.select(["prediction", "no_known_feature"]))
            counts.update(dict(ours["prediction"].drop_nulls().value_counts().iter_rows()))
            unknown += int(ours["no_known_feature"].sum())
            advance(table.num_rows)
    if isinstance(out, str | Path):
        remember(Path(out))
    if unknown:
        words = "row has no known feature, so its", "rows have no known feature, so their"
        notes.append(f"{counted(unknown, *words)} prediction is a guess.")
    if rejects and dropped:
        notes.append(
            f"The rows that could not be read have no prediction, and are listed in {rejects}."
        )
    elif rejects:
        rejects.unlink(missing_ok=True)
    return Predicted(counts.total() + dropped.total(), dict(counts), dict(dropped), notes)


def _check_fits_excel(source: PathLike, settings: IngestSettings, omit: set[Path]) -> None:
    """Counting rows takes a moment, and writing a million of them takes minutes."""
    from weibo_weak.readers.walk import PathWalk
    from weibo_weak.store.excel import check_rows

    rows = 0
    for _, batch in PathWalk(source, settings, omit).batches(keep_blank_rows=True):
        rows += batch.rows.height + len(batch.rejected)
        check_rows(rows)


@lru_cache(maxsize=1)
def _workers_model(folder: Path, stamp: str, classes: tuple[str, ...]) -> Model:
    return load_model(folder).of_classes(classes)


def _score(held: Model | tuple[Path, str, tuple[str, ...]], explain: bool, batch: Rows) -> pa.Table:
    model = held if isinstance(held, Model) else _workers_model(*held)
    probabilities, unknown = model.score(batch.texts)
    added = pl.DataFrame(probabilities, [f"p_{name}" for name in model.classes], orient="row")
    added.insert_column(
        0, pl.Series("prediction", model.classes).gather(probabilities.argmax(axis=1))
    )
    added.hstack([pl.Series("no_known_feature", unknown)], in_place=True)
    if explain:
        from weibo_weak.models.explanation import explain as explain_texts

        pair = pl.format("{} {}", *map(pl.element().struct.field, ("word", "weight")))
        words = pl.Series(explain_texts(model, batch.texts)).list.eval(pair).list.join("; ")
        added.hstack([words.alias("explanation")], in_place=True)
    if batch.texts.null_count:
        is_read = pl.Series(batch.texts).is_not_null()
        added = added.select(pl.when(is_read).then(pl.all()).name.keep())
    names = stored_names(batch.table.column_names, added.columns)
    own = [field.with_name(name) for field, name in zip(batch.table.schema, names, strict=True)]
    ours = added.to_arrow()
    return pa.table([*batch.table.columns, *ours.columns], schema=pa.schema([*own, *ours.schema]))
