"""Commands that study a run."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from weibo_weak.cli import options as o
from weibo_weak.cli.summaries import show_details, show_json, show_sources, show_table
from weibo_weak.counts import counted

if TYPE_CHECKING:
    from weibo_weak.study.audit.findings import Finding, Share

_EMOTICONS_SHOWN = 40


def _path(metavar: str, text: str) -> object:
    return typer.Option(metavar=metavar, help=text, show_default=False)


def experiment(
    folder: o.RunFolder,
    gold: Annotated[str, _path("FILE", "Labelled texts; split 8:4:5 if given alone.")],
    dev: o.Dev = None,
    test: o.Test = None,
    seeds: Annotated[int, typer.Option(metavar="N", min=1, help="Trainings of each network.")] = 3,
    out: Annotated[Path | None, _path("DIR", "DIR/experiment if not given.")] = None,
    exclude: o.Exclude = None,
    changes: o.Set = None,
    json: o.Json = False,
    text_column: o.TextColumn = None,
    label_column: o.LabelColumn = None,
    encoding: o.Encoding = None,
    positive: o.Positive = None,
    threads: o.Threads = None,
    scheduler: o.Scheduler = None,
) -> None:
    """What do the ready model, your dump and your gold each add? And the paper's experiments."""
    reading = {"text_column": text_column, "label_column": label_column, "encoding": encoding}
    recipe = o.recipe_of("paper", changes, positive=positive, **reading)
    runtime = o.start(threads, scheduler)
    from weibo_weak.study.experiment import experiment

    results, written, page = experiment(
        folder,
        gold=gold,
        dev=dev,
        test=test,
        seeds=seeds,
        out=out,
        exclude=exclude or (),
        recipe=recipe,
        runtime=runtime,
    )
    if json:
        return show_json(results)
    sizes = ", ".join(f"{rows:,} {name}" for name, rows in results.rows.items())
    typer.echo(f"experiment: {sizes} rows; {len(results.classes)} classes; seeds: {results.seeds}")
    show_details(results.dropped, results.notes)
    scores = [["method", "gold", "distant", "test accuracy, % (95% interval)", "macro-F1"]] + [
        [
            *(s.name, f"{s.gold_rows:,}", f"{s.distant_rows:,}"),
            *(_percent(s.accuracy, s.interval), f"{s.macro_f1:.3f}"),
        ]
        for s in results.scores
    ]
    typer.echo()
    show_table(scores if len(results.classes) > 2 else [row[:-1] for row in scores])
    tests = {
        "the paper's claim": results.claims,
        "our check": results.checks,
        "what each part adds": results.contributions,
    }
    for title, claims in tests.items():
        rows = [[c.statement, c.points, f"{c.p_value:.3f}", c.verdict] for c in claims]
        if rows:
            typer.echo()
            show_table([[title, "points (95% interval)", "p", "verdict"], *rows])
    typer.echo(f"\nResults: {written}\nReport: {page}")


def audit(
    folder: o.RunFolder,
    gold: Annotated[str | None, _path("FILE", "Labelled texts with their emoticons.")] = None,
    out: Annotated[Path | None, _path("DIR", "DIR/audit if not given.")] = None,
    json: o.Json = False,
    text_column: o.TextColumn = None,
    label_column: o.LabelColumn = None,
    encoding: o.Encoding = None,
    positive: o.Positive = None,
    threads: o.Threads = None,
    scheduler: o.Scheduler = None,
) -> None:
    """Check each label source and each emoticon on your data, and suggest a better lexicon."""
    reading = {"text_column": text_column, "label_column": label_column, "encoding": encoding}
    recipe = o.recipe_of(None, positive=positive, **reading)
    runtime = o.start(threads, scheduler)
    from weibo_weak.study.audit import audit

    done = audit(folder, gold=gold, out=out, recipe=recipe, runtime=runtime)
    if json:
        return show_json(done)
    typer.echo(f"audit: {counted(done.messages, 'message')}, {counted(done.gold_rows, 'gold row')}")
    show_details(done.dropped, done.notes)
    show_sources(done.sources)
    typer.echo()
    rows = [
        _finding(each)
        for rank, each in enumerate(done.emoticons)
        if (each.coverage.count or each.agreement)
        and (each.polarity or each.flag or rank < _EMOTICONS_SHOWN)
    ]
    columns = ["emoticon", "lexicon", "messages", "coverage, %", "conflicts, %", "gold rows"]
    show_table([[*columns, "in gold, %", "flag"], *rows])
    typer.echo(f"Lexicon: {done.lexicon} (use it with --set label.lexicon=FILE)")
    if done.mislabelled:
        typer.echo(f"Likely mislabelled: {done.mislabelled}")


def _finding(each: "Finding") -> list[str]:
    from weibo_weak.text.lexicon import written

    return [
        written(each.name),
        each.polarity or "-",
        f"{each.coverage.count:,}",
        f"{100 * each.coverage.share:.2f}",
        _share(each.conflicts),
        f"{each.agreement.total:,}" if each.agreement else "-",
        f"{each.meaning} {_share(each.agreement)}" if each.agreement else "-",
        each.flag or "",
    ]


def _share(share: "Share | None") -> str:
    return _percent(share.share, share.interval) if share else "-"


def _percent(value: float, interval: tuple[float, float]) -> str:
    return f"{100 * value:.1f} ({100 * interval[0]:.1f} to {100 * interval[1]:.1f})"


def report(
    folder: o.RunFolder,
    out: Annotated[Path | None, _path("FILE", "DIR/report.html if not given.")] = None,
    experiment: Annotated[Path | None, _path("DIR", "If not in DIR/experiment.")] = None,
    figures: o.Figures = None,
    figure_format: o.FigureFormat = "svg",
    language: o.Language = None,
) -> None:
    """Write one offline HTML page about a run."""
    from weibo_weak.study.report import report

    page = report(
        folder,
        out=out,
        experiment=experiment,
        figures=figures,
        figure_format=figure_format,
        language=language,
    )
    typer.echo(f"Report: {page}" + (f"\nFigures: {figures}" if figures else ""))
