"""From trials to the paper's figures, and a verdict on each of its claims."""

from collections.abc import Iterable
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from weibo_weak.study import results as r
from weibo_weak.study.experiment.splits import Splits
from weibo_weak.study.experiment.trials import Trials
from weibo_weak.study.experiment.uncertainty import accuracy_interval, paired_difference
from weibo_weak.study.results import Claim, Method, Results, Score, Verdict

# Two accuracies count as alike if they are surely less than this far apart.
_ALIKE = 0.03
_ONE_SEED = "With one seed, a verdict on a DNN is about that one trained network, not the method."
_WAYS = (r.GOLD, r.DISTANT, r.MIXED)


class _Table:
    """Finds methods among the trials, scores them and compares them."""

    def __init__(self, trials: Trials) -> None:
        self.trials = trials

    def right(self, method: Method) -> NDArray[Any]:
        return np.array([trial.right for trial in self.trials[method]])

    def sizes(self, model: str, training: str) -> list[Method]:
        found = (m for m in self.trials if (m.model, m.training) == (model, training))
        return sorted(found, key=lambda method: (method.gold_rows, method.distant_rows))

    def full(self, model: str, training: str) -> Method:
        return self.sizes(model, training)[-1]

    def best(self, methods: Iterable[Method]) -> Method:
        """Picked by test accuracy, which favours the rival."""
        return max(methods, key=lambda method: self.right(method).mean())

    def linear(self, *ways: str) -> Method:
        return self.best(self.full(model, way) for model in (r.LR, r.SVM) for way in ways)

    def scores(self, methods: Iterable[Method]) -> list[Score]:
        return [
            Score(
                **msgspec.structs.asdict(method),
                accuracy=float(self.right(method).mean()),
                interval=accuracy_interval(self.right(method)),
                accuracies=self.right(method).mean(axis=1).tolist(),
                dev_accuracies=[trial.dev_accuracy for trial in self.trials[method]],
                chosen=[trial.chosen for trial in self.trials[method]],
            )
            for method in methods
        ]

    def claim(self, statement: str, first: Method, second: Method, alike: bool = False) -> Claim:
        """That `first` is better than `second`, or else that the two are `alike`."""
        difference = paired_difference(self.right(first), self.right(second))
        return Claim(statement, first, second, *difference, verdict(difference.interval, alike))


def verdict(interval: tuple[float, float], alike: bool) -> Verdict:
    """Whether the whole interval bears a claim out, or speaks against it.

    >>> verdict((0.01, 0.05), alike=False), verdict((0.01, 0.05), alike=True)
    ('held', 'not shown')
    """
    (low, high), (least, most) = interval, (-_ALIKE, _ALIKE) if alike else (0, np.inf)
    if least < low and high < most:
        return "held"
    return "contradicted" if high < least or low > most else "not shown"


def summarise(trials: Trials, splits: Splits, seeds: int, messages: str) -> Results:
    """Everything that `results.json` holds."""
    table = _Table(trials)
    tuned, no_pull = table.full(r.DNN, r.FINETUNED), table.full(r.DNN, r.NO_PULL)
    by_gold = [m for m in table.sizes(r.DNN, r.FINETUNED) if m.distant_rows == tuned.distant_rows]
    by_distant = [m for m in table.sizes(r.DNN, r.FINETUNED) if m.gold_rows == tuned.gold_rows]
    figure_1 = [table.full(model, way) for way in _WAYS for model in (r.LR, r.SVM, r.DNN)]
    baselines = [method for method in trials if method.model in (r.NBSVM, r.DEFAULT)]
    rival = table.best([*figure_1, *(m for m in baselines if m.model == r.NBSVM)])
    default, alone = (table.full(r.DEFAULT, way) for way in (r.FINETUNED, r.GOLD))
    rows = {"train": splits.train, "dev": splits.dev, "test": splits.test}
    return Results(
        messages=messages,
        seeds=seeds,
        rows={**{name: len(each) for name, each in rows.items()}, "distant": tuned.distant_rows},
        dropped=splits.dropped,
        notes=[*splits.notes, _ONE_SEED] if seeds == 1 else splits.notes,
        figure_1=table.scores([*figure_1, tuned]),
        figure_2a=table.scores([*table.sizes(r.DNN, r.GOLD), *by_gold]),
        figure_2b=table.scores([*table.sizes(r.DNN, r.DISTANT), *by_distant]),
        equation_4=table.scores([tuned, no_pull]),
        baselines=table.scores(baselines),
        claims=[
            *_claims_of_figure_1(table),
            *_claims_of_figure_2(table, by_gold, by_distant),
            table.claim("The pull toward the pretrained weights helps", tuned, no_pull),
        ],
        checks=[
            table.claim("Weak labels help the default recipe", default, alone),
            table.claim(
                f"The default recipe beats the best baseline ({rival.name})", default, rival
            ),
            table.claim(f"Pretrain-finetune beats the best baseline ({rival.name})", tuned, rival),
        ],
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
    return [*(table.claim(*c, alike=True) for c in alike), *(table.claim(*c) for c in better)]


def _claims_of_figure_2(
    table: _Table, by_gold: list[Method], by_distant: list[Method]
) -> list[Claim]:
    alone = table.sizes(r.DNN, r.GOLD)
    pairs = [
        ("More gold helps without distant rows", alone[-1], alone[0]),
        ("More gold helps with distant rows", by_gold[-1], by_gold[0]),
        (
            f"Distant rows help when there are {alone[0].gold_rows:,} gold rows",
            by_gold[0],
            alone[0],
        ),
        ("More distant rows help after fine-tuning", by_distant[-1], by_distant[0]),
    ]
    return [table.claim(*pair) for pair in pairs if pair[1] != pair[2]]
