"""Gold files, and files of texts to exclude. Both are small enough to hold whole."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import polars as pl
import pyarrow as pa

from weibo_weak.errors import InputError
from weibo_weak.readers.batches import remark_notes
from weibo_weak.readers.fields import missing_column
from weibo_weak.readers.labels import class_names, plain_label, stray_labels
from weibo_weak.readers.walk import read_batches
from weibo_weak.recipe import IngestSettings

NO_LABEL = "no label"
STRAY_LABEL = "stray label"


class Gold(NamedTuple):
    """Raw texts and their class names, the rows left out by reason, and sentences about those."""

    texts: pa.LargeStringArray
    labels: list[str]
    dropped: dict[str, int]
    notes: list[str]


def read_gold(path: str | Path, settings: IngestSettings, classes: Collection[str] = ()) -> Gold:
    """One labelled file. `classes`, those of a model, settle what a label such as 0 means."""
    return read_gold_files([path], settings, classes)[0]


def read_gold_files(
    paths: Sequence[str | Path], settings: IngestSettings, classes: Collection[str] = ()
) -> list[Gold]:
    """Files that share one coding, such as train, dev and test, which is decided over them all."""
    files = [_read(path, settings) for path in paths]
    labels = [label for file in files for label in file.labels]
    names = iter(class_names(labels, settings.positive, ", ".join(map(str, paths)), classes))
    return [file._replace(labels=list(islice(names, len(file.labels)))) for file in files]


def read_texts(path: str | Path, settings: IngestSettings) -> pa.LargeStringArray:
    """The raw texts of a file, labelled or not. Since none may be missed, damage is an error."""
    texts = [pl.Series(dtype=pl.String)]
    for _, batch in read_batches(path, settings, []):
        texts.append(batch.rows["text"])
        for row in batch.rejected:
            if row.is_damaged:
                raise InputError(
                    f"{row.source}, {row.unit} {row.number}: {row.reason}, so its text cannot be "
                    "excluded. Mend or remove it."
                )
    return pl.concat(texts, rechunk=True).to_arrow()


def _read(path: str | Path, settings: IngestSettings) -> Gold:
    """A file with its labels as they are written."""
    tables = [pl.DataFrame(schema={"text": pl.String, "label": pl.String})]
    dropped: Counter[str] = Counter()
    notes: list[str] = []
    columns: Sequence[str] = ()
    has_column = False
    labels_of: defaultdict[str, set[str]] = defaultdict(set)
    for reader, batch in read_batches(path, settings, notes):
        labels_of[reader.source.name].update(batch.rows["label"].drop_nulls().unique())
        tables.append(batch.rows.select("text", "label"))
        columns = columns or batch.fields.columns
        has_column |= bool(batch.fields.roles["label"])
        for row in batch.rejected:
            dropped[row.reason] += 1
            if dropped[row.reason] <= 3:
                notes.append(f"{row.source}, {row.unit} {row.number}: left out, {row.reason}.")
    table = pl.concat(tables)
    plain = {label: plain_label(label) for label in table["label"].drop_nulls().unique()}
    counts = Counter(plain[label] for label in table["label"].drop_nulls() if plain[label])
    strays = stray_labels(counts)
    kept = [label for label in plain if plain[label] and plain[label] not in strays]
    labelled = table.filter(table["label"].is_in(kept))
    if labelled.is_empty():
        if not has_column:
            raise InputError(missing_column(str(path), "label", columns, settings.label_column))
        raise InputError(f"{path}: no row has a label. Fill in its label column.")
    blank = (labelled["text"].str.strip_chars() == "").sum()
    if blank == labelled.height:
        raise InputError(f"{path}: every labelled text is empty. Check --text-column.")
    notes += remark_notes(str(path), Counter({"the text is empty in {}": int(blank)}))
    uniform = [name for name, labels in labels_of.items() if len(labels) == 1]
    if uniform and any(len(labels) > 1 for labels in labels_of.values()):
        notes.append(
            f"{path}: all rows have the same label in {len(uniform):,} of its files, such as "
            f"{uniform[0]}. If those labels mean nothing, name the gold file and not its folder."
        )
    dropped[NO_LABEL] = table.height - counts.total()
    dropped[STRAY_LABEL] = counts.total() - labelled.height
    if strays:
        notes.append(f"{path}: left out the rows labelled {', '.join(sorted(strays)[:10])}.")
    texts = labelled["text"].rechunk().to_arrow()
    return Gold(texts, labelled["label"].to_list(), dict(+dropped), notes)
