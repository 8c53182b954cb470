"""Accuracy by gold set, as means over its splits."""

from collections import defaultdict
from statistics import mean

import numpy as np

from tests.benchmarks.tables import Table


def accuracy(predicted, labels):
    return float(np.mean(np.asarray(predicted) == np.asarray(labels)))


def chosen_on_dev(predictors, split):
    """The test accuracy of the predictor that does best on dev."""
    _, dev, test = split.read()
    best = max(predictors, key=lambda predict: accuracy(predict(dev[0]), dev[1]))
    return accuracy(best(test[0]), test[1])


class Scoreboard:
    """A table with a column for each set."""

    def __init__(self, title, splits):
        self.splits = splits
        self.sets = list(dict.fromkeys(split.name for split in splits))
        self.table = Table(title, "Method", *self.sets, "Mean", "Remark")

    def row(self, method, scores, remark="", splits=None):
        """Print `scores`, one for each split, and return their percentages by set."""
        by_set = defaultdict(list)
        for split, score in zip(splits or self.splits, scores, strict=True):
            by_set[split.name].append(100 * score)
        means = {name: mean(values) for name, values in by_set.items()}
        if set(means) == set(self.sets):
            means["mean"] = mean(means.values())
        cells = (f"{means[name]:.1f}" if name in means else "" for name in [*self.sets, "mean"])
        self.table.row(method, *cells, remark)
        return means
