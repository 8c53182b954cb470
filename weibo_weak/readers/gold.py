"""Gold files, and files of texts to exclude. Both are small enough to hold whole."""

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import polars as pl
import pyarrow as pa

from weibo_weak.errors import InputError
from weibo_weak.readers.batches import PASSED_OVER, remark_notes
from weibo_weak.readers.cells import filled, parse_stars
from weibo_weak.readers.dates import parse_dates
from weibo_weak.readers.discovery import may_hold_texts, printable
from weibo_weak.readers.fields import NO_ROWS, missing_column
from weibo_weak.readers.label_checks import check_labels
from weibo_weak.readers.labels import class_names, plain_labels, stray_labels
from weibo_weak.readers.scores import scores_beside_gold
from weibo_weak.readers.walk import BY_NAME, PathWalk, skip_reasons, tally_notes
from weibo_weak.recipe import IngestSettings

NO_LABEL = "no label"
SEVERAL_LABELS = "several labels"
STRAY_LABEL = "stray label"
_ROLES = ("text", "label", "date", "stars")


class Gold(NamedTuple):
    """Raw texts and their class names, the rows left out by reason, and sentences about those.

    `signals` has, for each text, the `created_at`, `stars` and `scores` that ingest would store,
    except that a gold label never counts as a score.
    """

    texts: pa.LargeStringArray
    labels: list[str]
    dropped: dict[str, int]
    notes: list[str]
    signals: pa.Table


def read_gold(path: str | Path, settings: IngestSettings, classes: Collection[str] = ()) -> Gold:
    """One labelled file. `classes`, those of a model, settle what a label such as 0 means."""
    return read_gold_files([path], settings, classes)[0]


def read_gold_files(
    paths: Sequence[str | Path], settings: IngestSettings, classes: Collection[str] = ()
) -> list[Gold]:
    """Files that share one coding, such as train, dev and test, which is decided over them all."""
    files = [_read(path, settings) for path in paths]
    if files:
        check_labels(pl.concat(rows for _, rows in files), classes, bool(settings.positive))
    labels = [label for gold, _ in files for label in gold.labels]
    names = iter(class_names(labels, settings.positive, ", ".join(map(str, paths)), classes))
    return [gold._replace(labels=list(islice(names, len(gold.labels)))) for gold, _ in files]


def read_texts(
    path: str | Path, settings: IngestSettings, is_gold: bool = False
) -> pa.LargeStringArray:
    """The raw texts under `path`, labelled or not, to be excluded.

    Since none may be missed, a row or file that cannot be read is an error. Not so if the path
    `is_gold`: such rows are left out of the gold too, so nothing is measured on them.
    """
    walk, texts = PathWalk(path, settings), [pl.Series(dtype=pl.String)]
    unread: list[str] = []
    for _, batch in walk.batches():
        texts.append(batch.rows["text"])
        damaged = (row for row in batch.rejected if row.is_damaged)
        unread += [f"{r.source}, {r.unit} {r.number}: {r.reason}." for r in islice(damaged, 1)]
    unread += [why for why in skip_reasons(walk.tallies) if not why.endswith(NO_ROWS)]
    for name, tally in walk.tallies.items():
        unread += [f"{name}: {why}." for why in tally.remarks if why.startswith(PASSED_OVER)]
        unread += [f"{name}: {BY_NAME}."] * (tally.skipped == BY_NAME and may_hold_texts(name))
    if unread and not is_gold:
        raise InputError(
            f"{unread[0]} Texts that are not read cannot be excluded: mend or remove it."
        )
    return pl.concat(texts, rechunk=True).to_arrow()


def _read(path: str | Path, settings: IngestSettings) -> tuple[Gold, pl.DataFrame]:
    """The gold with its labels as they are written, and the same rows for `check_labels`."""
    walk = PathWalk(path, settings)
    tables = [pl.DataFrame(schema=dict.fromkeys([*_ROLES, "file"], pl.String))]
    dropped: Counter[str] = Counter()
    notes: list[str] = []
    columns: Sequence[str] = ()
    has_column = False
    scores: list[pa.Array] = []
    for reader, batch in walk.batches():
        tables.append(batch.rows.select(*_ROLES, file=pl.lit(printable(reader.source.name))))
        scores.append(scores_beside_gold(batch))
        columns = columns or batch.fields.columns
        has_column |= bool(batch.fields.roles["label"])
        for row in batch.rejected:
            dropped[row.reason] += 1
            if dropped[row.reason] <= 3:
                notes.append(f"{row.source}, {row.unit} {row.number}: left out, {row.reason}.")
    notes += tally_notes(walk.tallies)
    table = pl.concat(tables).with_columns(path=pl.lit(printable(str(path))))
    table = table.with_columns(
        plain=plain_labels(table["label"]), row=pl.int_range(1, pl.len() + 1).over("file")
    )
    has_several = table["plain"].str.contains(r"""^\[(['"\[]|-?\d+,)""").fill_null(False)
    dropped[SEVERAL_LABELS] = int(has_several.sum())
    counts = Counter(table["plain"].filter(~has_several).drop_nulls())
    strays = stray_labels(counts)
    is_kept = table["plain"].is_in(list(counts.keys() - strays)).fill_null(False)
    labelled = table.filter(is_kept)
    if labelled.is_empty():
        if not has_column:
            missing = missing_column(str(path), "label", columns, settings.label_column)
            raise InputError(" ".join([missing, *[n for n in notes if "be the label" in n][:1]]))
        raise InputError(f"{path}: no row has a label. Write one label in each row.")
    blank = (labelled["text"].str.strip_chars() == "").sum()
    if blank == labelled.height:
        raise InputError(f"{path}: every labelled text is empty. Check --text-column.")
    notes += remark_notes(str(path), {"the text is empty in {}": int(blank)})
    dropped[NO_LABEL] = table["plain"].null_count()
    dropped[STRAY_LABEL] = counts.total() - labelled.height
    if strays:
        notes.append(f"{path}: left out the rows labelled {', '.join(sorted(strays)[:10])}.")
    texts = labelled["text"].rechunk().to_arrow()
    signals = {
        "created_at": parse_dates(filled(labelled["date"]), settings).to_arrow(),
        "stars": parse_stars(labelled["stars"]).to_arrow(),
        "scores": pa.chunked_array(scores).filter(is_kept.to_arrow()),
    }
    labels = labelled["label"].to_list()
    return Gold(texts, labels, dict(+dropped), notes, pa.table(signals)), labelled
