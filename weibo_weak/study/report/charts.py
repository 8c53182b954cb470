"""The report's charts. They hold no text of the user's, so they need no Chinese font."""

import io
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from weibo_weak.history import Check
from weibo_weak.metrics import Scores, wilson
from weibo_weak.study.report.facts import Facts
from weibo_weak.study.results import DEFAULT, DNN, FINETUNED, LR, SVM, Results, Score

FORMATS = ("svg", "png")
_BLUE, _ORANGE, _GREEN, _GREY, _INK = "#2563a8", "#d1682a", "#2a8a6e", "#8a94a0", "#39424e"
_STYLE: dict[Any, Any] = {
    "figure.figsize": (4.8, 3.1),
    "font.size": 10,
    "svg.fonttype": "none",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": _GREY,
    "axes.grid": True,
    "grid.color": "#e8ebef",
    "legend.frameon": False,
    **dict.fromkeys(["text.color", "axes.labelcolor", "xtick.color", "ytick.color"], _INK),
}
_NO_DATE = {"svg": {"Date": None, "Creator": None, "Format": None, "Type": None}, "png": {}}


def draw_charts(facts: Facts, file_format: str) -> dict[str, bytes]:
    """The file of each chart that the run has data for, by name."""
    charts: dict[str, Callable[[Axes], None]] = {}
    for name, history in {"pretraining": facts.pretrain, "finetuning": facts.finetune}.items():
        if history and history.curve:
            charts[name] = partial(_curve, history.curve)
    if facts.scores:
        charts["calibration"] = partial(_calibration, facts.scores)
    if results := facts.experiment:
        charts["figure-1"] = partial(_figure_1, results.figure_1)
        charts["baselines"] = partial(_baselines, results)
        charts["figure-2a"] = partial(_by_size, results.figure_2a, "gold")
        charts["figure-2b"] = partial(_by_size, results.figure_2b, "distant")
    return {name: _render(name, draw, file_format) for name, draw in charts.items()}


def _render(name: str, draw: Callable[[Axes], None], file_format: str) -> bytes:
    # The salt keeps the ids of two charts in one page apart, and the same from run to run.
    with matplotlib.rc_context(_STYLE), matplotlib.rc_context({"svg.hashsalt": name}):
        figure, file = Figure(layout="constrained"), io.BytesIO()
        draw(figure.add_subplot())
        figure.savefig(file, format=file_format, dpi=160, metadata=_NO_DATE[file_format])
    return file.getvalue()


def _percent(share: float, _: float) -> str:
    return f"{100 * share:g}%"


def _legend(axes: Axes) -> None:
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, borderaxespad=0.2)


def _curve(curve: Sequence[Check], axes: Axes) -> None:
    rows = [check.rows for check in curve]
    lines = [("training_loss", "training", _GREY), ("loss", "validation", _BLUE)]
    for key, label, colour in lines:
        axes.plot(
            rows, [getattr(check, key) for check in curve], "o-", ms=3.5, color=colour, label=label
        )
    axes.set(xlabel="rows trained on", ylabel="loss")
    axes.xaxis.set_major_locator(MaxNLocator(5))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    _legend(axes)


def _calibration(scores: Scores, axes: Axes) -> None:
    rows, confidence, accuracy = zip(*scores.calibration, strict=True)
    low, high = zip(*(wilson(n * a, n) for n, a in zip(rows, accuracy, strict=True)), strict=True)
    chance = 1 / len(scores.classes)
    axes.plot([chance, 1], [chance, 1], "--", color=_GREY, label="perfect")
    axes.vlines(confidence, low, high, color=_BLUE, alpha=0.4)
    axes.plot(confidence, accuracy, "o-", color=_BLUE, label="this model")
    axes.set(xlabel="confidence", ylabel="accuracy")
    axes.xaxis.set_major_formatter(_percent)
    axes.yaxis.set_major_formatter(_percent)
    _legend(axes)


def _points(axes: Axes, at: Sequence[float], scores: Sequence[Score], **looks: Any) -> None:
    low, high = zip(*(score.interval for score in scores), strict=True)
    axes.vlines(at, low, high, color=looks["color"], alpha=0.45)
    axes.plot(at, [score.accuracy for score in scores], **looks)
    axes.set_ylabel("test accuracy")
    axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(_percent)
    _legend(axes)


def _figure_1(scores: Sequence[Score], axes: Axes) -> None:
    trainings = list(dict.fromkeys(score.training for score in scores))
    looks = [(LR, -0.22, _ORANGE, "s"), (SVM, 0, _GREEN, "^"), (DNN, 0.22, _BLUE, "o")]
    for model, shift, colour, marker in looks:
        own = [score for score in scores if score.model == model]
        at = [trainings.index(s.training) + shift * (s.training != FINETUNED) for s in own]
        _points(axes, at, own, color=colour, marker=marker, linestyle="", label=model)
    names = [name.replace("-", "-\n").replace("+ ", "+\n") for name in trainings]
    axes.set_xticks(range(len(names)), names)
    axes.set_xlim(-0.5, len(names) - 0.5)
    axes.grid(False, axis="x")


def _by_size(scores: Sequence[Score], kind: str, axes: Axes) -> None:
    for training in dict.fromkeys(score.training for score in scores):
        own = [score for score in scores if score.training == training]
        colour, marker, shift = (_BLUE, "o", 0.02) if training == FINETUNED else (_GREY, "s", -0.02)
        label = training if training == FINETUNED else f"{training} only"
        at = [position + shift for position in range(len(own))]
        _points(axes, at, own, color=colour, marker=marker, label=label)
        axes.set_xticks(range(len(own)), [f"{getattr(s, f'{kind}_rows'):,}" for s in own])
    axes.set_xlabel(f"{kind} rows")
    axes.margins(x=0.12)


def _baselines(results: Results, axes: Axes) -> None:
    linear = max((s for s in results.figure_1 if s.model != DNN), key=lambda s: s.accuracy)
    scores = sorted([linear, *results.equation_4, *results.baselines], key=lambda s: s.accuracy)
    for row, score in enumerate(scores):
        colour = {DNN: _BLUE, DEFAULT: _GREEN}.get(score.model, _GREY)
        axes.hlines(row, *score.interval, color=colour, alpha=0.45)
        axes.plot(score.accuracy, row, "o", color=colour)
    axes.set_yticks(range(len(scores)), [score.name for score in scores], fontsize=9)
    axes.set_xlabel("test accuracy")
    axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(_percent)
