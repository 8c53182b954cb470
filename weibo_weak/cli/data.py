"""Commands for the data stages."""

from pathlib import Path
from typing import Annotated

import typer

from weibo_weak.cli import options as o
from weibo_weak.cli.summaries import show_json, show_stage, show_table
from weibo_weak.store.manifest import MANIFEST, MARKER, Manifest, is_run

Tokens = Annotated[Path, typer.Argument(metavar="TOKENS", help="The output of segment.")]


def ingest(
    paths: Annotated[list[str], typer.Argument(metavar="PATH...", help="Files, folders or globs.")],
    out: o.Out,
    recipe: o.RecipeName = None,
    changes: o.Set = None,
    text_column: o.TextColumn = None,
    label_column: o.LabelColumn = None,
    id_column: o.IdColumn = None,
    encoding: o.Encoding = None,
    keep: o.Keep = None,
    threads: o.Threads = None,
    scheduler: o.Scheduler = None,
) -> None:
    """Read raw dumps into clean Parquet parts of messages."""
    columns = {"text_column": text_column, "id_column": id_column}
    loaded = o.recipe_of(recipe, changes, encoding=encoding, keep=keep, **columns)
    runtime = o.start(threads, scheduler)
    from weibo_weak.stages.ingest import ingest

    manifest = ingest(paths, out, label_column=label_column, recipe=loaded, runtime=runtime)
    show_stage("ingest", out, manifest)


def label(
    messages: Annotated[Path, typer.Argument(metavar="MESSAGES", help="The output of ingest.")],
    out: o.Out,
    exclude: o.Exclude = None,
    gold: o.Gold = None,
    dev: o.Dev = None,
    test: o.Test = None,
    recipe: o.RecipeName = None,
    changes: o.Set = None,
    positive: o.Positive = None,
    threads: o.Threads = None,
    scheduler: o.Scheduler = None,
) -> None:
    """Label messages by label.sources, and sample equal classes, keeping gold texts out."""
    loaded, runtime = o.recipe_of(recipe, changes, positive=positive), o.start(threads, scheduler)
    from weibo_weak.stages.label import label

    show_stage(
        "label",
        out,
        label(
            messages,
            out,
            gold=gold,
            dev=dev,
            test=test,
            exclude=exclude,
            recipe=loaded,
            runtime=runtime,
        ),
    )


def segment(
    rows: Annotated[Path, typer.Argument(metavar="DISTANT", help="The output of label or ingest.")],
    out: o.Out,
    recipe: o.RecipeName = None,
    changes: o.Set = None,
    threads: o.Threads = None,
    scheduler: o.Scheduler = None,
) -> None:
    """Cut texts into words. Add words with --set segment.dictionaries=FILE."""
    loaded, runtime = o.recipe_of(recipe, changes), o.start(threads, scheduler)
    from weibo_weak.stages.segment import segment

    show_stage("segment", out, segment(rows, out, recipe=loaded, runtime=runtime))


def vocab(
    tokens: Tokens,
    out: o.Out,
    gold: o.Gold = None,
    recipe: o.RecipeName = None,
    changes: o.Set = None,
    threads: o.Threads = None,
    scheduler: o.Scheduler = None,
) -> None:
    """Keep the features with the highest document frequency."""
    loaded, runtime = o.recipe_of(recipe, changes), o.start(threads, scheduler)
    from weibo_weak.stages.vocab import vocab

    show_stage("vocab", out, vocab(tokens, out, gold=gold, recipe=loaded, runtime=runtime))


def encode(
    tokens: Tokens,
    vocabulary: Annotated[Path, typer.Argument(metavar="VOCAB", help="The output of vocab.")],
    out: o.Out,
    threads: o.Threads = None,
    scheduler: o.Scheduler = None,
) -> None:
    """Write binary bags of feature ids as Parquet shards."""
    runtime = o.start(threads, scheduler)
    from weibo_weak.stages.encode import encode

    show_stage("encode", out, encode(tokens, vocabulary, out, runtime=runtime))


def inspect(
    source: Annotated[
        str, typer.Argument(metavar="PATH", help="A raw file or folder, or a folder that we made.")
    ],
    text_column: o.TextColumn = None,
    label_column: o.LabelColumn = None,
    id_column: o.IdColumn = None,
    encoding: o.Encoding = None,
) -> None:
    """Show how a raw file would be read, or the manifest of a stage or model folder."""
    path = Path(source)
    if path == Path("ready") and not path.exists():
        from weibo_weak.models.folder import model_folder

        path = model_folder(path)
    if is_run(path):
        from weibo_weak.study.runs import current_stages, finished_stages

        for name, manifest in current_stages(finished_stages(path)).items():
            show_stage(name, path / name, manifest)
        return
    if (path / MARKER).exists() or (path / MANIFEST).exists():
        show_json(Manifest.read(path).verified(path))
        return
    columns = {"text_column": text_column, "label_column": label_column, "id_column": id_column}
    settings = o.recipe_of(None, encoding=encoding, **columns).ingest
    o.start()
    from weibo_weak.study.inspection import inspect_raw

    show_table(inspect_raw(source, settings))
