"""The report's charts."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from weibo_weak.history import Check
from weibo_weak.metrics import Scores, wilson
from weibo_weak.study.report.drawing import BLUE, GREEN, GREY, ORANGE, percent, render
from weibo_weak.study.report.facts import Facts
from weibo_weak.study.report.language import Language
from weibo_weak.study.results import DEFAULT, DNN, FAST, FINETUNED, LR, SVM, Results, Score


def draw_charts(facts: Facts, file_format: str, language: Language) -> dict[str, bytes]:
    """The file of each chart that the run has data for, by name."""
    charts: dict[str, Callable[[Axes], None]] = {}
    for name, history in {"pretraining": facts.pretrain, "finetuning": facts.finetune}.items():
        if history and history.curve:
            charts[name] = partial(_curve, history.curve)
    if facts.scores:
        charts["calibration"] = partial(_calibration, facts.scores)
    if results := facts.experiment:
        charts["figure-1"] = partial(_figure_1, results.figure_1, language)
        charts["baselines"] = partial(_baselines, results, language)
        charts["figure-2a"] = partial(_by_size, results.figure_2a, "gold")
        if results.figure_2b:
            charts["figure-2b"] = partial(_by_size, results.figure_2b, "distant")
    return {
        name: render(name, partial(_translated, draw, language), file_format)
        for name, draw in charts.items()
    }


def _translated(draw: Callable[[Axes], None], language: Language, figure: Figure) -> None:
    draw(axes := figure.add_subplot())
    legend = axes.get_legend()
    for text in [axes.xaxis.label, axes.yaxis.label, *(legend.get_texts() if legend else [])]:
        text.set_text(language.note(text.get_text()))


def _legend(axes: Axes) -> None:
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, borderaxespad=0.2)


def _curve(curve: Sequence[Check], axes: Axes) -> None:
    rows = [check.rows for check in curve]
    lines = [("training_loss", "training", GREY), ("loss", "validation", BLUE)]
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
    axes.plot([chance, 1], [chance, 1], "--", color=GREY, label="perfect")
    axes.vlines(confidence, low, high, color=BLUE, alpha=0.4)
    axes.plot(confidence, accuracy, "o-", color=BLUE, label="this model")
    axes.set(xlabel="confidence", ylabel="accuracy")
    axes.xaxis.set_major_formatter(percent)
    axes.yaxis.set_major_formatter(percent)
    _legend(axes)


def _points(axes: Axes, at: Sequence[float], scores: Sequence[Score], **looks: Any) -> None:
    low, high = zip(*(score.interval for score in scores), strict=True)
    axes.vlines(at, low, high, color=looks["color"], alpha=0.45)
    axes.plot(at, [score.accuracy for score in scores], **looks)
    axes.set_ylabel("test accuracy")
    axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(percent)
    _legend(axes)


def _figure_1(scores: Sequence[Score], language: Language, axes: Axes) -> None:
    trainings = list(dict.fromkeys(score.training for score in scores))
    looks = [(LR, -0.22, ORANGE, "s"), (SVM, 0, GREEN, "^"), (DNN, 0.22, BLUE, "o")]
    for model, shift, colour, marker in looks:
        own = [score for score in scores if score.model == model]
        at = [trainings.index(s.training) + shift * (s.training != FINETUNED) for s in own]
        _points(axes, at, own, color=colour, marker=marker, linestyle="", label=model)
    names = [language(name).replace("-", "-\n").replace("+ ", "+\n") for name in trainings]
    axes.set_xticks(range(len(names)), names)
    axes.set_xlim(-0.5, len(names) - 0.5)
    axes.grid(False, axis="x")


def _by_size(scores: Sequence[Score], kind: str, axes: Axes) -> None:
    for training in dict.fromkeys(score.training for score in scores):
        own = [score for score in scores if score.training == training]
        colour, marker, shift = (BLUE, "o", 0.02) if training == FINETUNED else (GREY, "s", -0.02)
        label = training if training == FINETUNED else f"{training} only"
        at = [position + shift for position in range(len(own))]
        _points(axes, at, own, color=colour, marker=marker, label=label)
        axes.set_xticks(range(len(own)), [f"{getattr(s, f'{kind}_rows'):,}" for s in own])
    axes.set_xlabel(f"{kind} rows")
    axes.margins(x=0.12)


def _baselines(results: Results, language: Language, axes: Axes) -> None:
    linear = max((s for s in results.figure_1 if s.model != DNN), key=lambda s: s.accuracy)
    scores = sorted([linear, *results.equation_4, *results.baselines], key=lambda s: s.accuracy)
    for row, score in enumerate(scores):
        colour = {DNN: BLUE, DEFAULT: GREEN, FAST: ORANGE}.get(score.model, GREY)
        axes.hlines(row, *score.interval, color=colour, alpha=0.45)
        axes.plot(score.accuracy, row, "o", color=colour)
    axes.set_yticks(range(len(scores)), [language.note(s.name) for s in scores], fontsize=9)
    axes.set_xlabel("test accuracy")
    axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(percent)
