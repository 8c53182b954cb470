"""The `findings` suite: how often the intervals cover the truth, and what `summarize` costs."""

import time
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

import weibo_weak
from tests.benchmarks.corpora import SETS
from tests.benchmarks.measure import isolated, take_peak
from tests.benchmarks.tables import Table, check, count, duration, gigabytes
from weibo_weak.findings.inference import estimate, rescaled
from weibo_weak.findings.shares import FEWEST_IN_A_GROUP
from weibo_weak.models.folder import load_model


class Population(NamedTuple):
    """Rows whose every label is known, with a model's probabilities."""

    labels: np.ndarray
    probabilities: np.ndarray

    @classmethod
    def of(cls, rows, text="text"):
        model = load_model("ready").of_classes(rows["label"].unique())
        labels = np.array([model.classes.index(label) for label in rows["label"]])
        return cls(labels, model.score(rows[text]).probabilities)

    @property
    def truth(self):
        return np.bincount(self.labels) / len(self.labels)

    def take(self, rows):
        return Population(self.labels[rows], self.probabilities[rows])

    def biased(self):
        """The odds of the first class, negative, are multiplied by 8."""
        odds = self.probabilities * [8, *[1] * (self.probabilities.shape[1] - 1)]
        return Population(self.labels, odds / odds.sum(axis=1, keepdims=True))

    def with_rare_negatives(self, share, rows=100_000):
        is_negative = self.labels == 0
        weights = np.where(is_negative, share / is_negative.sum(), (1 - share) / sum(~is_negative))
        return self.take(np.random.default_rng(0).choice(len(weights), rows, p=weights))


def simulate(population, labels, draws):
    """Each class's coverage, and the intervals' mean width over that from the labels alone."""
    random, size, truth = np.random.default_rng(labels), len(population.labels), population.truth
    offsets = population.probabilities - population.probabilities.mean(axis=0)
    covered, width, width_alone = 0, 0, 0
    for _ in range(draws):
        rows = random.choice(size, labels, replace=False)
        found = estimate(population.labels[rows], offsets[rows], size)
        alone = estimate(population.labels[rows], 0 * offsets[rows], size)
        covered += (found.low <= truth) & (truth <= found.high)
        width, width_alone = width + found.high - found.low, width_alone + alone.high - alone.low
    return covered / draws, width.sum() / width_alone.sum()


def _messages(bench):
    """The labelled messages that the ready model did not learn from."""
    files = (bench.corpora.labelled.with_stem(name) for name in ("dev", "test"))
    return pl.concat(map(pl.read_ndjson, files))


def _populations(bench):
    found = {"labelled, three classes": Population.of(_messages(bench))}
    for split in bench.corpora.splits(SETS, ["0"]):
        found[split.name] = Population.of(pl.concat(map(pl.read_csv, split[1:])), "as_posted")
    for share in (0.05, 0.02):
        rare = found["labelled, three classes"].with_rare_negatives(share)
        found[f"labelled, {share:.0%} negative"] = rare
    return found


def _span(values):
    return " to ".join(dict.fromkeys(f"{100 * end:.1f}" for end in (min(values), max(values))))


def coverage(bench):
    draws, sizes = bench.size(4000, 100), (FEWEST_IN_A_GROUP, 100, 200)
    table = Table(
        f"Coverage in %, from the worst class to the best, in {draws:,} draws:",
        *("Rows", "Model", "Error of counting, points"),
        *(f"{size} labels" for size in sizes),
        "Width over labels alone",
    )
    every, widths = [], []
    for name, population in _populations(bench).items():
        for model, rows in {"ready": population, "biased": population.biased()}.items():
            counted = np.bincount(rows.probabilities.argmax(axis=1)) / len(rows.labels)
            error = 100 * np.abs(counted - rows.truth).max()
            found = [simulate(rows, size, draws) for size in sizes]
            spans = (_span(covered) for covered, _ in found)
            table.row(name, model, f"{error:.1f}", *spans, f"{found[-1][1]:.2f}")
            every += [value for covered, _ in found[1:] for value in covered]
            widths += [width for _, width in found[1:]] if model == "ready" else []
    check("Lowest coverage, 100 or 200 labels", 100 * min(every), "%", least=93)
    check("Highest coverage, 100 or 200 labels", 100 * max(every), "%", most=97)
    check("Widest intervals with `ready`, over labels alone", max(widths), "x", most=1)


def groups(bench):
    """The error of a group's figure when it rests on the overall correction."""
    rows = _messages(bench).filter(pl.len().over("source") >= 100)
    members = np.eye(rows["source"].n_unique())[rows["source"].rank("dense") - 1].T
    sizes, random = members.sum(axis=1, keepdims=True), np.random.default_rng(0)
    title = f"Error in points of the shares of {len(members)} source files, with 200 labels in all:"
    table = Table(title, "Model", "Not corrected", "Overall correction", "Its 95th percentile")
    ready = Population.of(rows)
    for model, (labels, chances) in {"ready": ready, "biased": ready.biased()}.items():
        truth, sums, errors = members @ np.eye(3)[labels] / sizes, members @ chances, []
        for _ in range(bench.size(1000, 20)):
            drawn = random.choice(len(labels), 200, replace=False)
            found = estimate(labels[drawn], chances[drawn] - chances.mean(axis=0), len(labels))
            errors.append(np.abs(rescaled(sums, found.shares) - truth))
        figures = np.abs(sums / sizes - truth).mean(), np.mean(errors), np.quantile(errors, 0.95)
        table.row(model, *(f"{100 * figure:.1f}" for figure in figures))


def cost(bench):
    table = Table("With `ready`, on spliced JSONL:", "Work", "Rows", "Time", "CPU", "Peak memory")
    for rows in (bench.size(1_000_000, 20_000), bench.size(10_000_000, 60_000)):
        with bench.scratch() as folder:
            crawl, sheet, page = folder / "crawl", folder / "sheet.csv", folder / "page.html"
            bench.splicer.write(crawl, rows)
            costs = {"sample": isolated(_cost, partial(weibo_weak.sample, crawl, sheet))}
            # For timing, any labels will do.
            labels = pl.Series(["negative", "neutral", "positive", "positive"] * 50)
            pl.read_csv(sheet).with_columns(label=labels).write_csv(sheet)
            works = {
                "predict": partial(weibo_weak.predict, "ready", crawl, folder / "out.parquet"),
                "summarize": partial(
                    weibo_weak.summarize, "ready", crawl, gold=sheet, by="month", out=page
                ),
            }
            runs = [{k: isolated(_cost, w) for k, w in works.items()} for _ in range(bench.repeats)]
            costs |= {name: np.median([run[name] for run in runs], axis=0) for name in works}
        for name, (wall, cpu, peak) in costs.items():
            table.row(name, count(rows), duration(wall), duration(cpu), gigabytes(peak))
    check("`summarize` over `predict`", costs["summarize"][0] / costs["predict"][0], "x", most=1.5)


def _cost(work):
    start, cpu = time.perf_counter(), time.process_time()
    work()
    return time.perf_counter() - start, time.process_time() - cpu, take_peak()


BENCHMARKS = {"coverage": coverage, "groups": groups, "cost": cost}
ON_REQUEST = set()
