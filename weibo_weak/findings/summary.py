"""`summarize`: each class's share of a crawl, overall and by group, and what lies behind it."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import polars as pl
from msgspec.structs import replace

from weibo_weak.classes import NEGATIVE, NEUTRAL, POLARITIES, POSITIVE
from weibo_weak.counts import counted
from weibo_weak.errors import InputError
from weibo_weak.findings.census import Census, take_census
from weibo_weak.findings.content import Content
from weibo_weak.findings.labelled import find_labelled, gold_keys
from weibo_weak.findings.messages import Crawl
from weibo_weak.findings.outputs import Findings, check_outputs
from weibo_weak.findings.results import Correction, Group
from weibo_weak.findings.shares import Shares
from weibo_weak.findings.sheets import SHEET_SETTINGS, is_sheet
from weibo_weak.models.folder import load_model
from weibo_weak.models.model import Model
from weibo_weak.readers.discovery import printable
from weibo_weak.readers.gold import Gold, read_gold
from weibo_weak.readers.labels import POLARITY_OF
from weibo_weak.readers.walk import first_few
from weibo_weak.recipe import PathLike, RecipeLike, load_recipe
from weibo_weak.store.runtime import Runtime

_DAY = pl.col("day")
# A week is named by its Monday.
_PERIODS = {
    "day": _DAY.dt.to_string("%F"),
    "week": _DAY.dt.truncate("1w").dt.to_string("%F"),
    "month": _DAY.dt.to_string("%Y-%m"),
}
_MOST_PERIODS = 100
# Gold without a neutral row has no such class, if the model expects at least so many in it.
_EXPECTED_NEUTRAL = 5


def summarize(
    model: PathLike,
    source: PathLike,
    *,
    gold: PathLike | None = None,
    by: str | None = None,
    classes: Iterable[str] | None = None,
    without_repeats: bool = False,
    out: PathLike | None = None,
    tables: PathLike | None = None,
    figures: PathLike | None = None,
    figure_format: str = "svg",
    language: str = "en",
    recipe: RecipeLike = None,
    runtime: Runtime | None = None,
) -> Findings:
    """Each class's share of the messages. With `gold` it is corrected, and has a 95% interval.

    Args:
        model: A model folder, or `ready`.
        source: A file, folder or glob.
        gold: A labelled random sample of `source`, such as a sheet from `sample`.
        by: `day`, `week`, `month` or a column. If None, the period that suits the dates.
        classes: Choose among only these of the model's classes.
        without_repeats: Count each message once, where it first stands.
        out: An .html file for the page.
        tables: A folder in which to save each table as CSV.
        figures: A folder in which to save each chart.
        figure_format: `svg` or `png`.
        language: That of the page and the charts: `en` or `zh`.
        recipe: Only its `ingest` table matters.
        runtime: Its threads score the messages.
    """
    settings, loaded = load_recipe(recipe).ingest, load_model(model)
    if classes is not None:
        own = loaded.classes
        loaded = loaded.of_classes(n if n in own else POLARITY_OF.get(n, n) for n in classes)
    crawl, warnings = Crawl(source, settings, gold, None if by in _PERIODS else by), list[str]()
    check_outputs(out, tables, figures, figure_format, language)
    given, keys = None, np.empty(0, np.uint64)
    if gold:
        # A sheet calls its texts `text`, whatever the crawl calls them.
        if settings.text_column and is_sheet(gold):
            settings = replace(settings, text_column=SHEET_SETTINGS.text_column)
        given = read_gold(gold, settings, loaded.classes)
        loaded, warnings = _for_labels(loaded, given, str(gold))
        keys = gold_keys(given, loaded)
    census = take_census(crawl, loaded, by, keys, without_repeats, runtime or Runtime())
    labelled = find_labelled(given, census, loaded, str(gold), str(source)) if given else None
    shares = Shares(census, loaded, labelled, without_repeats)
    by, is_trend, groups = _groups(by, census, shares, crawl)
    content, correction = Content(census.sample, loaded.vocabulary.text), shares.correction()
    notes = [*crawl.notes, *(given.notes if given else [])]
    if is_trend and groups[-1].name is None:
        words = "message has no date, and is", "messages have no date, and are"
        notes.append(f"{counted(groups[-1].messages, *words)} not in the trend.")
    if census.unread_dates and (is_trend or by is None):
        notes.append(
            f"{census.unread_dates:,} dates cannot be read, such as {census.unread_date[:30]!r}. "
            "If they lack only the year, give --year."
        )
    if census.unknown:
        unknown = counted(census.unknown, "message has", "messages have")
        notes.append(f"{unknown} no feature that the model knows.")
    counts = zip(loaded.classes, census.predictions, strict=True)
    found = Findings(
        shares=shares.overall(),
        corrected=correction is not None,
        messages=shares.messages,
        predicted={name: count / shares.messages for name, count in counts},
        gold=correction,
        repeats=census.repeats,
        without_repeats=without_repeats,
        most_repeated=content.most_repeated(),
        by=by,
        is_trend=is_trend,
        groups=groups,
        days=content.unusual_days(census.days, loaded.classes),
        sampled=content.rows.height,
        classes={name: content.portrait(at) for at, name in enumerate(loaded.classes)},
        source=printable(Path(source).name or str(source)),
        model=printable(Path(model).name or str(model)),
        dropped=dict(crawl.dropped),
        warnings=[*_evidence(correction), *warnings, *(labelled.warnings if labelled else [])],
        notes=notes,
        language=language,
    )
    if out:
        found.save_page(out)
    if tables:
        found.save_tables(tables)
    if figures:
        found.save_charts(figures, figure_format)
    return found


def _for_labels(model: Model, gold: Gold, name: str) -> tuple[Model, list[str]]:
    """The model that best fits the gold's classes, and notes on how the two differ."""
    labels = set(gold.labels)
    if not labels & set(model.classes):
        raise InputError(
            f"{name} has the labels {', '.join(first_few(sorted(labels)))}, and the model has the "
            f"classes {', '.join(model.classes)}. Fine-tune it on these labels first."
        )
    if lacking := ", ".join(first_few(sorted(labels - set(model.classes)))):
        return model, [f"The model lacks {lacking}, so that share rests on the labels alone."]
    is_two_of_three = labels == set(POLARITIES) and model.classes == (NEGATIVE, NEUTRAL, POSITIVE)
    if is_two_of_three and model.score(gold.texts).probabilities[:, 1].sum() >= _EXPECTED_NEUTRAL:
        note = "The gold has no neutral row, so every message counts as negative or positive."
        return model.of_classes(POLARITIES), [note]
    return model, []


def _evidence(gold: Correction | None) -> list[str]:
    if gold is None:
        return [
            "These shares are the model's own. They are not corrected, and may be far off. To "
            "correct them, label a sheet from weibo-weak sample and give it as --gold."
        ]
    if gold.seen == gold.labels:
        return [
            "The model was fine-tuned on all the labelled rows, so the shares rest on the labels "
            "alone. For narrower intervals, summarize with the model that it started from, or "
            "label more rows."
        ]
    seen = (
        f"The model was trained on {gold.seen:,} of the labelled rows. Those count by label alone."
    )
    return [seen] if gold.seen else []


def _groups(
    by: str | None, census: Census, shares: Shares, crawl: Crawl
) -> tuple[str | None, bool, list[Group]]:
    """What the groups are, whether they are periods, and the groups: by date, or largest first."""
    dated = census.days.drop_nulls("day")
    if dated.height and (by is None or by in _PERIODS):
        few = (k for k, name in _PERIODS.items() if dated.select(name).n_unique() <= _MOST_PERIODS)
        by = by or next(few, "month")
        return by, True, shares.groups(census.days, _PERIODS[by])
    if by is None:
        return None, False, []
    if by in crawl.columns or by not in _PERIODS:
        groups = shares.groups(census.values, pl.col("value"))
        return by, False, sorted(groups, key=lambda group: -group.messages)
    columns = ", ".join(first_few(list(crawl.columns)))
    raise InputError(
        f"{crawl.source} has no date that can be read, among {columns}. Name the column of "
        "dates created_at, give --year if they lack one, or give --by a column."
    )
