"""The gold as rows of the crawl, once it is shown to be a random sample of them."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from weibo_weak.errors import InputError
from weibo_weak.findings.census import PROBABILITIES, SAMPLE_ROWS, Census
from weibo_weak.findings.repeats import message_keys
from weibo_weak.models.folder import READY, load_model
from weibo_weak.models.model import Model
from weibo_weak.readers.gold import NO_LABEL, Gold
from weibo_weak.text.identity import Hashes, gold_identities

FEWEST_LABELS = 10
# A spreadsheet may change a few texts, such as one that looks like a date.
_MOST_MISSING = 0.05
# A random sample is this surprising in one trait about once in 50,000 draws.
_MOST_SURPRISE = 9.0
_DRAW_AGAIN = "Draw the rows with weibo-weak sample, and label them from the top, skipping none."


@dataclass(frozen=True)
class Labelled:
    """The census's columns for each labelled row, with its `label` and whether it `is_seen`."""

    rows: pl.DataFrame
    dropped: Counter[str]
    warnings: list[str]


def gold_keys(gold: Gold, model: Model) -> Hashes:
    """What the census should look for."""
    return message_keys(model.vocabulary.text.segment(gold.texts))[0]


def is_seen(texts: Any, model: Model) -> NDArray[np.bool_]:
    """Whether the model has learnt from each text."""
    return np.isin(gold_identities(texts), model.learnt)


def find_labelled(gold: Gold, census: Census, model: Model, name: str, crawl: str) -> Labelled:
    """Refuse gold that is not from the crawl, or is plainly not a random sample of it."""
    columns = {"key": gold_keys(gold, model), "label": gold.labels, "written": gold.texts}
    copy = pl.int_range(pl.len()).over("key")
    given = pl.DataFrame(columns).with_columns(copy=copy)
    missing = given.join(census.gold, on="key", how="anti", maintain_order="left")
    if missing.height > max(1, _MOST_MISSING * given.height):
        raise InputError(
            f"{name} is not from {crawl}: {missing.height:,} of its {given.height:,} labelled "
            f"texts are not there, such as {missing['written'][0][:20]!r}. Only a random sample of "
            "the same file can correct its shares: draw one with weibo-weak sample."
        )
    rows = given.join(census.gold.with_columns(copy=copy), ["key", "copy"], maintain_order="left")
    if rows.height < FEWEST_LABELS:
        raise InputError(f"{name} has too few labels. Label {FEWEST_LABELS} rows, or better 200.")
    rows = rows.with_columns(is_seen=is_seen(rows["text"], model) | is_seen(rows["written"], model))
    dropped = Counter(gold.dropped)
    dropped["not in the file"] = missing.height
    dropped["labelled twice"] = given.height - missing.height - rows.height
    # The top of a sheet drawn with the default seed is random for certain, and skips nothing.
    reach = (census.sample["rank"] <= rows["rank"].max()).sum()
    if rows.height <= reach <= rows.height + missing.height < SAMPLE_ROWS:
        return Labelled(rows, +dropped, [])
    warnings = []
    if trait := _unlikely_trait(rows, census.sample):
        raise InputError(
            f"{name} is not a random sample of {crawl}: its rows differ in {trait} far more than "
            f"chance allows, so they would give wrong shares. {_DRAW_AGAIN}"
        )
    # This alone is no fault, since the crawl may be in random order.
    if _surprise(rows["row"].to_numpy(), census.sample["row"].to_numpy()) > _MOST_SURPRISE:
        warnings.append(
            "The labelled rows lie in one part of the file. The shares hold only if the file is in "
            "random order."
        )
    if dropped[NO_LABEL]:
        warnings.append(
            f"{dropped[NO_LABEL]:,} rows of the gold have no label. The shares hold only if they "
            "were not skipped for what they say."
        )
    return Labelled(rows, +dropped, warnings)


def _unlikely_trait(gold: pl.DataFrame, sample: pl.DataFrame) -> str | None:
    # A model treats the rows that it has learnt unlike any others, so another has to judge.
    judge = load_model(READY) if gold["is_seen"].any() and READY.is_dir() else None
    ours, theirs = _traits(gold, judge), _traits(sample, judge)
    for (trait, values), (_, usual) in zip(ours, theirs, strict=True):
        if _surprise(values, usual) > _MOST_SURPRISE:
            return trait
    return None


def _traits(rows: pl.DataFrame, judge: Model | None) -> list[tuple[str, NDArray[Any]]]:
    scores = judge.score(rows["text"])[0] if judge else rows.select(PROBABILITIES).to_numpy()
    return [
        *(("their predicted classes", column) for column in scores.T),
        ("how sure the model is of them", scores.max(axis=1)),
        ("their dates", rows["day"].drop_nulls().to_physical().to_numpy()),
        ("their dates", rows["day"].is_null().to_numpy()),
        ("their length", rows["text"].str.len_chars().log().to_numpy()),
        ("how many are repeats", rows["is_repeat"].to_numpy()),
    ]


def _surprise(values: NDArray[Any], usual: NDArray[Any]) -> float:
    """Minus the log of Chernoff's bound on the chance of such a mean, in draws from `usual`.

    Unlike a z-test, it allows for the long tail of a rare class's probabilities.
    """
    if not (len(values) and len(usual)) or usual.std() < 1e-9:
        return 0.0
    # `usual` is a sample too, and may lack the crawl's most extreme values.
    values = np.clip(values.astype(float), usual.min(), usual.max())
    gap, standard = ((x - usual.mean()) / usual.std() for x in (values.mean(), usual))
    tilts = gap * np.geomspace(0.05, 2, 12)
    rate = max(t * gap - np.log(np.exp(np.minimum(t * standard, 500)).mean()) for t in tilts)
    return float(rate / (1 / len(values) + 1 / len(usual)))
