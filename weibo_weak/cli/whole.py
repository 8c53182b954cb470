"""Commands that run every stage."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from weibo_weak.cli import options as o
from weibo_weak.cli.summaries import show_evaluation, show_stage, show_table
from weibo_weak.recipe import bundled

if TYPE_CHECKING:
    from weibo_weak.workflow import Stage

_DEMO_TEXTS = ["屏幕很清楚，太满意了", "客服态度差，再也不买了", "到货了[泪]", "到货了[哈哈]"]


def run(
    out: o.Out,
    recipe: Annotated[
        str | None,
        typer.Argument(
            metavar="[RECIPE]", help="A TOML file, `fast` or `paper`.", show_default=False
        ),
    ] = None,
    dump: Annotated[
        list[str] | None,
        typer.Option(metavar="PATH...", help="Files, folders or globs of messages."),
    ] = None,
    gold: o.Gold = None,
    dev: o.Dev = None,
    test: o.Test = None,
    exclude: o.Exclude = None,
    until: Annotated[str | None, typer.Option(metavar="STAGE", help="The last stage.")] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would run, and why.")
    ] = False,
    language: o.Language = None,
    changes: o.Set = None,
    text_column: o.TextColumn = None,
    label_column: o.LabelColumn = None,
    id_column: o.IdColumn = None,
    encoding: o.Encoding = None,
    positive: o.Positive = None,
    keep: o.Keep = None,
    threads: o.Threads = None,
    scheduler: o.Scheduler = None,
) -> None:
    """From dumps, gold or both to a model and a report. Only what is out of date is redone."""
    loaded = o.recipe_of(
        recipe,
        changes,
        text_column=text_column,
        label_column=label_column,
        id_column=id_column,
        encoding=encoding,
        positive=positive,
        keep=keep,
    )
    o.start(threads)
    from weibo_weak import workflow

    done = workflow.run(
        loaded,
        dump=dump,
        out=out,
        gold=gold,
        dev=dev,
        test=test,
        exclude=exclude,
        until=until,
        threads=threads,
        scheduler=scheduler,
        progress=True,
        dry_run=dry_run,
        language=language,
        on_stage=_show,
    )
    if done.evaluation and not dry_run:
        show_evaluation(done.evaluation)
    if done.report:
        typer.echo(f"Report: {done.report}")


class RunCommand(TyperCommand):
    """Takes the several paths that a shell makes of `--dump *.csv` or `--exclude *.csv`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        words: list[str] = []
        for word in args:
            is_recipe = word.endswith(".toml") or (bundled("pipelines") / f"{word}.toml").is_file()
            option = words[-2] if len(words) > 1 else None
            if option in ("--dump", "--exclude") and not (word.startswith("-") or is_recipe):
                words.append(option)
            words.append(word)
        return super().parse_args(ctx, words)


def _show(stage: "Stage") -> None:
    if stage.manifest is None or stage.state != "done":
        typer.echo(f"{stage.name}: {stage.state}")
    elif stage.name != "evaluate":
        show_stage(stage.name, stage.folder, stage.manifest)


def demo(out: o.Out = Path("demo-run")) -> None:
    """Run every stage on a small invented sample, into ./demo-run, and predict a few texts."""
    gold, dev, test = (str(bundled("data") / f"{name}.csv") for name in ("train", "dev", "test"))
    run(out, dump=[str(bundled("data") / "dump.jsonl")], gold=gold, dev=dev, test=test)
    from weibo_weak.classifier import SentimentClassifier

    classifier = SentimentClassifier.load(out / "model")
    show_table(list(zip(_DEMO_TEXTS, classifier.predict(_DEMO_TEXTS), strict=True)), "  ")
    typer.echo("The sample is invented, so its accuracy says nothing about real messages.")
