"""The charts of findings."""

from collections.abc import Sequence
from datetime import date
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from weibo_weak.classes import NEGATIVE, NEUTRAL, POSITIVE
from weibo_weak.findings.results import Figures
from weibo_weak.study.report.drawing import BLUE, GREEN, GREY, INK, ORANGE, percent, render
from weibo_weak.study.report.language import Language

LARGEST_GROUPS, FEW_MESSAGES = 12, 30
_FIXED = {NEGATIVE: ORANGE, NEUTRAL: GREY, POSITIVE: GREEN}
_OTHERS = (BLUE, "#8e5bb5", "#c9a227", "#c2456f", "#3aa6c2", "#7a5c3e", "#6b8e23", INK)
_DAYS = {"day": 1, "week": 7, "month": 31}
# In inches. A page has both, and shows the one that suits the screen.
_WIDE, _NARROW = 10.0, 4.2
_MOST_CLASSES = 12


def colours(found: Figures) -> dict[str, str]:
    """The colour of each class."""
    others = cycle(_OTHERS)
    return {name: _FIXED.get(name) or next(others) for name in found.shares}


def draw_charts(
    found: Figures, language: Language, file_format: str, for_page: bool = False
) -> dict[str, bytes]:
    """The file of each chart, by name."""
    charts = {"shares": partial(_shares, found, language)}
    if found.groups:
        name, draw = ("trend", _trend) if found.is_trend else ("groups", _groups)
        charts[name] = partial(draw, found, language, _WIDE)
        if for_page:
            charts[f"{name}-narrow"] = partial(draw, found, language, _NARROW)
    return {name: render(name, draw, file_format) for name, draw in charts.items()}


def _classes(found: Figures) -> dict[str, str]:
    """The colours of the classes that a chart has room for: the largest."""
    largest = sorted(found.shares, key=lambda name: -found.shares[name].estimate)[:_MOST_CLASSES]
    return {name: colour for name, colour in colours(found).items() if name in largest}


def _label(text: str, longest: int = 12) -> str:
    """Short, and without the control characters that an SVG file cannot hold."""
    shown = "".join(c if c.isprintable() else " " for c in text[:longest])
    return shown + "…" * (len(text) > longest)


def _legend(figure: Figure, handles: Sequence[Any], labels: Sequence[str], width: float) -> None:
    columns = 3 if width == _NARROW else 6
    figure.legend(handles, labels, loc="outside upper left", ncols=columns, columnspacing=1.2)


def _shares(found: Figures, _: Language, figure: Figure) -> None:
    axes, classes = figure.add_subplot(), _classes(found)
    figure.set_figheight(1 + 0.45 * len(classes))
    shares, at = [found.shares[name] for name in classes], np.arange(len(classes))
    bars = axes.barh(at, [s.estimate for s in shares], 0.6, color=[*classes.values()], alpha=0.75)
    if found.corrected:
        ends = np.array([(share.low, share.high) for share in shares]).T
        axes.hlines(at, *ends, color=INK)
    counted = [found.predicted.get(name, np.nan) for name in classes]
    (marks,) = axes.plot(counted, at, "D", ms=6, color="white", markeredgecolor=INK)
    labels = [_("corrected" if found.corrected else "mean probability"), _("counting predictions")]
    _legend(figure, [bars, marks], labels, _WIDE)
    axes.set_yticks(at, [_label(_(name)) for name in classes])
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(percent)
    axes.grid(False, axis="y")
    axes.invert_yaxis()


def _trend(found: Figures, _: Language, width: float, figure: Figure) -> None:
    figure.set_size_inches(width, 4.2)
    above, below = figure.subplots(2, sharex=True, height_ratios=[3, 1])
    groups, step = [group for group in found.groups if group.name], _DAYS[found.by or "day"]
    at = np.array([date.fromisoformat(f"{g.name}-01"[:10]) for g in groups], "datetime64[D]")
    sizes = np.array([group.messages for group in groups])
    is_small, classes, lines = sizes < FEW_MESSAGES, _classes(found), []
    # A line is broken where periods have no messages, or so few that their swings would hide it.
    is_joined = ~is_small | (sizes[is_small].sum() > sizes.sum() / 2)
    joined = at[is_joined]
    gaps = np.flatnonzero(np.diff(joined).astype(int) > step) + 1
    for name, colour in classes.items():
        shares = [group.shares[name] for group in groups]
        values, low, high = np.array([(s.estimate, s.low, s.high) for s in shares], float).T
        broken = np.insert(joined, gaps, joined[gaps]), np.insert(values[is_joined], gaps, np.nan)
        lines += above.plot(*broken, color=colour, linewidth=1.5)
        looks: dict[str, Any] = {"color": colour, "ms": 3.5 if len(at) < 15 * width else 1.5}
        above.plot(at[~is_small], values[~is_small], "o", **looks)
        above.plot(at[is_small], values[is_small], "o", markerfacecolor="white", alpha=0.5, **looks)
        has = ~np.isnan(low)
        above.vlines(at[has], low[has], high[has], color=colour, alpha=0.35, linewidth=4)
    _legend(figure, lines, [_label(_(name)) for name in classes], width)
    above.set(ylabel=_("share"), ylim=(0, None))
    above.yaxis.set_major_formatter(percent)
    thickness = 45 * width * step / (int((at[-1] - at[0]).astype(int)) + step)
    below.vlines(at, 0, sizes, color=BLUE, alpha=0.55, linewidth=np.clip(thickness, 0.6, 24))
    below.set(ylabel=_("messages"), ylim=(0, None))
    below.yaxis.set_major_locator(MaxNLocator(2, integer=True))
    below.yaxis.set_major_formatter(EngFormatter(sep=""))
    _date_ticks(below, at, step, int(0.75 * width))


def _date_ticks(axes: Axes, at: Any, step: int, most: int) -> None:
    """Ticks on the starts of periods, in digits that read the same in any language."""
    is_monthly = step > _DAYS["week"]
    first, last = at[[0, -1]].astype("datetime64[M]" if is_monthly else "datetime64[D]")
    periods = np.arange(first, last + 1, 1 if is_monthly else step)
    ticks = periods[:: -(-len(periods) // most)]
    axes.set_xticks(ticks, [str(tick) for tick in ticks])
    margin = np.timedelta64(step, "D") + (at[-1] - at[0]) // 50
    axes.set_xlim(at[0] - margin, at[-1] + margin)


def _groups(found: Figures, _: Language, width: float, figure: Figure) -> None:
    groups, classes = found.groups[:LARGEST_GROUPS], _classes(found)
    figure.set_size_inches(width, 1 + 0.32 * len(groups))
    axes, at, left, bars = figure.add_subplot(), np.arange(len(groups)), np.zeros(len(groups)), []
    for name, colour in classes.items():
        shares = [group.shares[name].estimate for group in groups]
        bars.append(axes.barh(at, shares, 0.7, left, color=colour, alpha=0.85))
        left = left + shares
    _legend(figure, bars, [_label(_(name)) for name in classes], width)
    longest = int(1.8 * width)
    names = [f"{_label(g.name or _('(none)'), longest)} ({g.messages:,})" for g in groups]
    axes.set_yticks(at, names)
    axes.set_xticks([0, 0.5, 1] if width == _NARROW else np.linspace(0, 1, 6))
    axes.xaxis.set_major_formatter(percent)
    axes.grid(False, axis="y")
    axes.invert_yaxis()
