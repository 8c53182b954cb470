"""Commands that lead from a crawl to findings."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from weibo_weak.cli import options as o
from weibo_weak.cli.summaries import show_details, show_json, show_table
from weibo_weak.counts import counted

if TYPE_CHECKING:
    from weibo_weak.findings.results import Figures, Share

_GROUPS_SHOWN = 40
CrawlPath = Annotated[str, typer.Argument(metavar="FILE", help="A file, folder or glob.")]


def sample(
    file: CrawlPath,
    out: Annotated[
        Path, typer.Option(metavar="SHEET", help=".xlsx, .csv or .jsonl; new, or to add to.")
    ],
    rows: Annotated[int, typer.Option(metavar="N", help="The sheet's rows in all.")] = 200,
    classes: Annotated[
        str, typer.Option(metavar="A,B", help="What the drop-down offers.")
    ] = "positive,neutral,negative",
    seed: Annotated[int, typer.Option(metavar="N", help="Another gives another sample.")] = 0,
    text_column: o.TextColumn = None,
    encoding: o.Encoding = None,
) -> None:
    """Draw a random sample into a sheet to label. Labels that it has already are kept."""
    recipe = o.recipe_of(None, text_column=text_column, encoding=encoding)
    o.start()
    from weibo_weak.findings.sampling import sample

    done = sample(file, out, rows=rows, classes=o.names_in(classes), seed=seed, recipe=recipe)
    typer.echo(f"sample: {done}")
    show_details(done.dropped, done.notes)


def summarize(
    model: o.ModelFolder,
    file: CrawlPath,
    gold: Annotated[
        str | None, typer.Option(metavar="FILE", help="A labelled random sample of FILE.")
    ] = None,
    by: Annotated[
        str | None, typer.Option(metavar="day|week|month|COLUMN", help="The groups.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="PAGE", help="An .html file.")] = None,
    json: o.Json = False,
    language: o.Language = None,
    without_repeats: Annotated[
        bool, typer.Option("--without-repeats", help="Count each message once.")
    ] = False,
    classes: Annotated[
        str | None, typer.Option(metavar="A,B", help="Choose among only these.")
    ] = None,
    tables: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also save each table as CSV here.")
    ] = None,
    figures: o.Figures = None,
    figure_format: o.FigureFormat = "svg",
    year: Annotated[
        int | None, typer.Option(metavar="YYYY", help="The year of dates that have none.")
    ] = None,
    text_column: o.TextColumn = None,
    label_column: o.LabelColumn = None,
    encoding: o.Encoding = None,
    positive: o.Positive = None,
    threads: o.Threads = None,
) -> None:
    """Each class's share, overall and by group. With --gold: corrected, with 95% intervals."""
    reading = {"text_column": text_column, "label_column": label_column, "encoding": encoding}
    recipe, runtime = o.recipe_of(None, positive=positive, year=year, **reading), o.start(threads)
    from weibo_weak.findings.summary import summarize

    found = summarize(
        model,
        file,
        gold=gold,
        by=by,
        classes=None if classes is None else o.names_in(classes),
        without_repeats=without_repeats,
        out=out,
        tables=tables,
        figures=figures,
        figure_format=figure_format,
        language=language or "en",
        recipe=recipe,
        runtime=runtime,
    )
    if json:
        show_json(found)
    else:
        _show(found, with_groups=by is not None)
    for name, path in {"Page": out, "Tables": tables, "Figures": figures}.items():
        if path:
            typer.echo(f"{name}: {path}", err=json)


def _show(found: "Figures", with_groups: bool) -> None:
    fate = "left out" if found.without_repeats else "included"
    repeats = f"{counted(found.repeats, 'repeat')} {fate}"
    labels = f"corrected with {found.gold.labels:,} labels" if found.gold else "not corrected"
    typer.echo(f"summarize: {counted(found.messages, 'message')}, {repeats}; {labels}")
    title = "share (95% interval)" if found.gold else "the model's share"
    rows = [
        [name, _percent(share), f"{found.predicted.get(name, 0):.1%}"]
        for name, share in found.shares.items()
    ]
    show_table([["class", title, "counting predictions"], *rows], "  ")
    show_details(found.dropped, [*found.warnings, *found.notes])
    if found.gold and (more := found.gold.more_to_halve):
        typer.echo(f"  About {more:,} more labels would halve the intervals.")
    if with_groups:
        rows = [
            [_plain(g.name), f"{g.messages:,}", *map(_percent, g.shares.values()), g.basis]
            for g in found.groups[:_GROUPS_SHOWN]
        ]
        typer.echo()
        show_table([[found.by, "messages", *found.shares, "rests on"], *rows], "  ")
        if (more := len(found.groups) - _GROUPS_SHOWN) > 0:
            typer.echo(f"  and {more:,} more, which --tables and --json give.")


def _percent(share: "Share") -> str:
    interval = "" if share.low is None else f" ({share.low:.1%} to {share.high:.1%})"
    return f"{share.estimate:.1%}{interval}"


def _plain(name: str | None) -> str:
    """A value of the user's, without what would steer a terminal."""
    return "".join(c if c.isprintable() else " " for c in (name or "(none)")[:30])
