"""Commands that train and use models."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from weibo_weak.cli import options as o
from weibo_weak.cli.summaries import show_details, show_evaluation, show_json, show_stage
from weibo_weak.counts import counted
from weibo_weak.errors import RecipeError


def pretrain(
    shards: Annotated[Path, typer.Argument(metavar="SHARDS", help="The output of encode.")],
    out: o.Out,
    dev: o.Dev = None,
    start: Annotated[
        Path | None,
        typer.Option("--from", metavar="MODEL", help="A pretrained model to go on from."),
    ] = None,
    recipe: o.RecipeName = None,
    changes: o.Set = None,
    threads: o.Threads = None,
) -> None:
    """Train a network on distant rows. The model is usable as it is."""
    runtime = o.start(threads)
    from weibo_weak.models.folder import stored_recipe
    from weibo_weak.stages.pretrain import pretrain

    loaded = o.recipe_of(recipe or (stored_recipe(start) if start else None), changes)
    if dev and loaded.pretrain.validate_on != "dev":
        raise RecipeError(
            "--dev has no effect here. Leave it out, or set pretrain.validate_on=dev."
        )
    manifest = pretrain(shards, out, dev=dev, start=start, recipe=loaded, runtime=runtime)
    show_stage("pretrain", out, manifest)


def finetune(
    model: o.ModelFolder,
    gold: Annotated[str, typer.Option(metavar="FILE", help="Labelled texts, of any classes.")],
    out: o.Out,
    dev: o.Dev = None,
    exclude: o.Exclude = None,
    recipe: o.RecipeName = None,
    changes: o.Set = None,
    text_column: o.TextColumn = None,
    label_column: o.LabelColumn = None,
    encoding: o.Encoding = None,
    positive: o.Positive = None,
    threads: o.Threads = None,
    scheduler: o.Scheduler = None,
) -> None:
    """Continue from MODEL on gold labels, by MODEL's own recipe unless another is named."""
    runtime = o.start(threads, scheduler)
    from weibo_weak.models.folder import stored_recipe
    from weibo_weak.models.settings import check_not_fixed
    from weibo_weak.stages.finetune import finetune

    reading = {"text_column": text_column, "label_column": label_column, "encoding": encoding}
    stored = stored_recipe(model)
    loaded = o.recipe_of(recipe or stored, changes, positive=positive, **reading)
    check_not_fixed(stored, loaded, [change.partition("=")[0].strip() for change in changes or []])
    manifest = finetune(
        model, out, gold=gold, dev=dev, exclude=exclude, recipe=loaded, runtime=runtime
    )
    show_stage("finetune", out, manifest)


def export(model: o.ModelFolder, out: o.Out) -> None:
    """Write a small copy of MODEL that scores as it does, but cannot be trained further."""
    o.start()
    from weibo_weak.models.folder import export

    size = sum(file.size for file in export(model, out).files)
    typer.echo(f"export: {size / 1e6:.1f} MB -> {out}")


def evaluate(
    model: o.ModelFolder,
    file: Annotated[str, typer.Argument(metavar="FILE", help="Labelled texts.")],
    json: o.Json = False,
    text_column: o.TextColumn = None,
    label_column: o.LabelColumn = None,
    encoding: o.Encoding = None,
    positive: o.Positive = None,
) -> None:
    """Accuracy with its interval, macro-F1, calibration error, and each class's own scores."""
    columns = {"text_column": text_column, "label_column": label_column}
    recipe = o.recipe_of(None, encoding=encoding, positive=positive, **columns)
    o.start()
    from weibo_weak.scoring.evaluation import evaluate

    (show_json if json else show_evaluation)(evaluate(model, file, recipe=recipe))


def predict(
    model: o.ModelFolder,
    file: Annotated[
        str | None, typer.Argument(metavar="[FILE]", help="Lines on standard input if not given.")
    ] = None,
    texts: Annotated[
        list[str] | None,
        typer.Option("--text", metavar="TEXT", help="A text to score, in place of FILE. Repeats."),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help=".parquet, .jsonl, .csv or .xlsx; JSONL is printed if not given."
        ),
    ] = None,
    classes: Annotated[
        str | None,
        typer.Option(metavar="A,B", help="Choose among only these, such as negative,positive."),
    ] = None,
    explain: Annotated[bool, typer.Option("--explain", help="Add the weightiest words.")] = False,
    text_column: o.TextColumn = None,
    encoding: o.Encoding = None,
    threads: o.Threads = None,
    scheduler: o.Scheduler = None,
) -> None:
    """Add a prediction and class probabilities to every row."""
    recipe = o.recipe_of(None, text_column=text_column, encoding=encoding)
    runtime = o.start(threads, scheduler)
    from weibo_weak.scoring.prediction import predict

    source = sys.stdin.buffer if str(file) == "-" or not (file or texts) else file
    done = predict(
        model,
        source,
        out or sys.stdout.buffer,
        texts=texts or None,
        classes=None if classes is None else o.names_in(classes),
        explain=explain,
        recipe=recipe,
        runtime=runtime,
    )
    counts = ", ".join(f"{count:,} {name}" for name, count in done.classes.items())
    typer.echo(
        f"predict: {counted(done.rows, 'row')} ({counts})" + (f" -> {out}" if out else ""), err=True
    )
    unread = [f"no prediction for {count:,}: {why}" for why, count in done.dropped.items()]
    show_details({}, [*unread, *done.notes], err=True)
