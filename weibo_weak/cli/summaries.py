"""What the commands print."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any
from unicodedata import east_asian_width

import msgspec
import typer

from weibo_weak.counts import counted
from weibo_weak.store.manifest import Manifest

if TYPE_CHECKING:
    from weibo_weak.datasets import SourceLine
    from weibo_weak.metrics import Evaluation, Scores


def show_json(value: Any) -> None:
    """Print `value` as indented JSON in UTF-8."""
    typer.echo(msgspec.json.format(msgspec.json.encode(value, enc_hook=str)))


def show_stage(name: str, folder: Path, manifest: Manifest) -> None:
    """What went in, what came out, and what was dropped."""
    unit = "features" if manifest.kind == "vocabulary" else "rows"
    counts = (
        f"{manifest.rows_in:,} {unit} in, {manifest.rows_out:,} out " if manifest.rows_in else ""
    )
    typer.echo(f"{name}: {counts}-> {folder}")
    show_details(manifest.dropped, manifest.notes)
    if manifest.statistics:
        from weibo_weak.datasets import DistantStatistics

        show_sources(msgspec.convert(manifest.statistics, DistantStatistics).sources, "  ")


def show_sources(lines: Sequence["SourceLine"], indent: str = "") -> None:
    """Each class of each label source. A column with nothing to say is left out."""
    columns = {
        "source": [line.source for line in lines],
        "class": [line.label for line in lines],
        "texts": [f"{line.texts:,}" for line in lines],
        "coverage": [f"{line.coverage:.1%}" for line in lines],
        "conflicts": [f"{line.conflicts:,}" for line in lines],
    }
    if any(line.rows for line in lines):
        columns["in the sample"] = [f"{line.rows:,}" for line in lines]
    if any(line.gold_rows for line in lines):
        columns["gold agrees"] = [
            f"{line.gold_agrees:,} of {line.gold_rows:,}" if line.gold_rows else "-"
            for line in lines
        ]
    show_table([list(columns), *zip(*columns.values(), strict=True)], indent)


def show_details(dropped: dict[str, int], notes: Iterable[str], err: bool = False) -> None:
    """Drops by reason, largest first, then notes."""
    for reason, count in sorted(dropped.items(), key=lambda item: -item[1]):
        typer.echo(f"  dropped {count:,}: {reason}", err=err)
    for note in notes:
        typer.echo(f"  {note}", err=err)


def show_table(rows: Sequence[Sequence[object]], indent: str = "") -> None:
    """Aligned columns; a Han character is two cells wide."""
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (cell + " " * (w - _width(cell)) for cell, w in zip(row, widths, strict=True))
        typer.echo((indent + "  ".join(padded)).rstrip())


def _width(text: str) -> int:
    return sum(1 + (east_asian_width(character) in "WF") for character in text)


def show_evaluation(evaluation: "Evaluation") -> None:
    """The scores, the confusion matrix, and whatever should temper them."""
    typer.echo(_line(evaluation))
    rows: list[list[object]] = [["gold \\ predicted", *evaluation.classes, "precision", "recall"]]
    for name, counts in zip(evaluation.classes, evaluation.confusion, strict=True):
        shares = evaluation.precision[name], evaluation.recall[name]
        rows.append([name, *counts, *("-" if each is None else f"{each:.1%}" for each in shares)])
    show_table(rows, "  ")
    show_details(evaluation.dropped, evaluation.notes)
    if evaluation.without_emoticons:
        typer.echo(f"Without emoticons: {_line(evaluation.without_emoticons)}")
    if evaluation.unseen:
        typer.echo(f"Unseen texts only: {_line(evaluation.unseen)}")


def _line(scores: "Scores") -> str:
    low, high = scores.interval
    return (
        f"accuracy {scores.accuracy:.1%} (95% interval {low:.1%} to {high:.1%}) on "
        f"{counted(scores.rows, 'row')}, macro-F1 {scores.macro_f1:.3f}, "
        f"calibration error {scores.calibration_error:.3f}"
    )
