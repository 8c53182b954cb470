"""From trials to the paper's figures, and a verdict on each claim and each contribution."""

from collections.abc import Iterable
from itertools import combinations
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from weibo_weak.study import results as r
from weibo_weak.study.experiment.material import Material
from weibo_weak.study.experiment.trials import Trials
from weibo_weak.study.experiment.uncertainty import accuracy_interval, paired_difference
from weibo_weak.study.results import Claim, Method, Results, Score, Verdict

# Two accuracies count as alike if they are surely less than this far apart.
_ALIKE = 0.03
_ONE_SEED = "With one seed, a verdict on a DNN is about that one trained network, not the method."
_WAYS = (r.GOLD, r.DISTANT, r.MIXED)
_HELPS = {
    r.READY: "The ready model adds to {}",
    r.DUMP: "Your dump adds to {}",
    r.GOLD: "Your gold adds to {}",
}

# A statement, and the two methods that it is about. One that was left out is None.
_Pair = tuple[str, Method | None, Method | None]


class _Table:
    """Finds methods among the trials, scores them and compares them."""

    def __init__(self, trials: Trials) -> None:
        self.trials = trials

    def right(self, method: Method) -> NDArray[Any]:
        return np.array([trial.right for trial in self.trials[method]])

    def sizes(self, model: str, training: str) -> list[Method]:
        found = (m for m in self.trials if (m.model, m.training) == (model, training))
        return sorted(found, key=lambda method: (method.gold_rows, method.distant_rows))

    def full(self, model: str, training: str) -> Method | None:
        return next(reversed(self.sizes(model, training)), None)

    def recipe(self, *parts: str) -> Method | None:
        return self.full(r.DEFAULT if r.READY in parts else r.FAST, r.training_on(parts))

    def best(self, methods: Iterable[Method | None]) -> Method | None:
        """Picked by test accuracy, which favours the rival."""
        return max(filter(None, methods), key=lambda m: self.right(m).mean(), default=None)

    def linear(self, *ways: str) -> Method | None:
        return self.best(self.full(model, way) for model in (r.LR, r.SVM) for way in ways)

    def scores(self, methods: Iterable[Method | None]) -> list[Score]:
        return [
            Score(
                **msgspec.structs.asdict(method),
                accuracy=float(self.right(method).mean()),
                interval=accuracy_interval(self.right(method)),
                accuracies=self.right(method).mean(axis=1).tolist(),
                dev_accuracies=[trial.dev_accuracy for trial in self.trials[method]],
                chosen=[trial.chosen for trial in self.trials[method]],
                macro_f1=float(np.mean([trial.macro_f1 for trial in self.trials[method]])),
            )
            for method in filter(None, methods)
        ]

    def claims(self, pairs: Iterable[_Pair], alike: bool = False) -> list[Claim]:
        """That each first method is better than the second, or else that the two are `alike`."""
        found = []
        for statement, first, second in pairs:
            if first and second and first != second:
                gap = paired_difference(self.right(first), self.right(second))
                found.append(Claim(statement, first, second, *gap, verdict(gap.interval, alike)))
        return found


def verdict(interval: tuple[float, float], alike: bool) -> Verdict:
    """Whether the whole interval bears a claim out, or speaks against it.

    >>> verdict((0.01, 0.05), alike=False), verdict((0.01, 0.05), alike=True)
    ('held', 'not shown')
    """
    (low, high), (least, most) = interval, (-_ALIKE, _ALIKE) if alike else (0, np.inf)
    if least < low and high < most:
        return "held"
    return "contradicted" if high < least or low > most else "not shown"


def summarise(trials: Trials, material: Material, seeds: int, messages: str) -> Results:
    """Everything that `results.json` holds."""
    table, splits = _Table(trials), material.splits
    tuned, no_pull = table.full(r.DNN, r.FINETUNED), table.full(r.DNN, r.NO_PULL)
    finetuned = table.sizes(r.DNN, r.FINETUNED)
    by_gold = [m for m in finetuned if m.distant_rows == finetuned[-1].distant_rows]
    by_distant = [m for m in finetuned if m.gold_rows == finetuned[-1].gold_rows]
    figure_1 = [table.full(model, way) for way in _WAYS for model in (r.LR, r.SVM, r.DNN)]
    nbsvm = [method for method in trials if method.model == r.NBSVM]
    recipes = [method for method in trials if method.model in (r.DEFAULT, r.FAST)]
    rival = table.best([*figure_1, *nbsvm])
    assert rival
    own = (r.DUMP, r.GOLD) if material.dump else (r.GOLD,)
    contenders = {
        "The default recipe": table.recipe(r.READY, *own),
        "The fast recipe": table.recipe(*own),
        "Pretrain-finetune": tuned,
    }
    rows = {"train": len(splits.train), "dev": len(splits.dev), "test": len(splits.test)}
    return Results(
        messages=messages,
        seeds=seeds,
        classes=splits.classes,
        rows={**rows, "distant": tuned.distant_rows if tuned else 0},
        dropped=splits.dropped,
        notes=[
            *splits.notes,
            *material.notes,
            *_left_out(table, material),
            *[_ONE_SEED] * (seeds == 1),
        ],
        figure_1=table.scores([*figure_1, tuned]),
        figure_2a=table.scores([*table.sizes(r.DNN, r.GOLD), *by_gold]),
        figure_2b=table.scores([*table.sizes(r.DNN, r.DISTANT), *by_distant]),
        equation_4=table.scores([tuned, no_pull]),
        baselines=table.scores([*nbsvm, *recipes]),
        contributions=_contributions(table),
        claims=[
            *_claims_of_figure_1(table),
            *_claims_of_figure_2(table, by_gold, by_distant),
            *table.claims([("The pull toward the pretrained weights helps", tuned, no_pull)]),
        ],
        checks=table.claims(
            (f"{name} beats the best baseline ({rival.name})", method, rival)
            for name, method in contenders.items()
        ),
    )


def _left_out(table: _Table, material: Material) -> list[str]:
    """A note for each kind of method that could not name the gold's classes."""
    reasons = {
        "The ready model lacks a class of the gold, so it is not tested without gold.": (
            not table.recipe(r.READY)
        ),
        "The dump's labels lack a class of the gold, so the dump is not tested without gold.": (
            material.dump and not table.recipe(r.DUMP)
        ),
        "The paper's distant rows lack a class of the gold, so they serve only to pretrain.": (
            material.shards and not table.full(r.DNN, r.DISTANT)
        ),
    }
    return [note for note, holds in reasons.items() if holds]


def _contributions(table: _Table) -> list[Claim]:
    """Each part, added to both of the others and then to each of them."""
    return table.claims(
        (helps.format(r.training_on(rest)), table.recipe(part, *rest), table.recipe(*rest))
        for part, helps in _HELPS.items()
        for size in (2, 1)
        for rest in combinations([other for other in r.PARTS if other != part], size)
    )


def _claims_of_figure_1(table: _Table) -> list[Claim]:
    gold, distant, mixed, tuned = (table.full(r.DNN, way) for way in (*_WAYS, r.FINETUNED))
    alike = [
        ("Distant rows alone do about as well as gold alone", distant, gold),
        ("On gold alone, the DNN does about as well as linear models", gold, table.linear(r.GOLD)),
        ("On distant rows alone, it does so too", distant, table.linear(r.DISTANT)),
    ]
    better = [
        *(
            (
                f"Gold and distant rows together beat either alone: {model}",
                table.full(model, r.MIXED),
                table.best(table.full(model, way) for way in (r.GOLD, r.DISTANT)),
            )
            for model in (r.LR, r.SVM, r.DNN)
        ),
        ("Pretrain-finetune beats gold alone", tuned, gold),
        ("Pretrain-finetune beats mixing the two", tuned, mixed),
        ("Pretrain-finetune beats every linear model", tuned, table.linear(*_WAYS)),
    ]
    return [*table.claims(alike, alike=True), *table.claims(better)]


def _claims_of_figure_2(
    table: _Table, by_gold: list[Method], by_distant: list[Method]
) -> list[Claim]:
    alone = table.sizes(r.DNN, r.GOLD)
    pairs = [("More gold helps without distant rows", alone[-1], alone[0])]
    if by_gold:
        fewest = f"Distant rows help when there are {alone[0].gold_rows:,} gold rows"
        pairs += [
            ("More gold helps with distant rows", by_gold[-1], by_gold[0]),
            (fewest, by_gold[0], alone[0]),
            ("More distant rows help after fine-tuning", by_distant[-1], by_distant[0]),
        ]
    return table.claims(pairs)
