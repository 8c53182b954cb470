"""What the report says, read from manifests. Only the evaluation's rows are opened."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import polars as pl

from weibo_weak.classes import NEGATIVE, POSITIVE
from weibo_weak.datasets import (
    DISTANT,
    EVALUATION,
    MESSAGES,
    MODEL,
    VOCABULARY,
    DistantStatistics,
    SourceLine,
)
from weibo_weak.errors import StoreError
from weibo_weak.history import FinetuneHistory, PretrainHistory
from weibo_weak.metrics import Evaluation, Scores
from weibo_weak.store.manifest import Manifest
from weibo_weak.study.results import EXPERIMENT, RESULTS_FILE, Results
from weibo_weak.study.runs import current_stages, finished_stages
from weibo_weak.text.lexicon import written

_EMOTICONS, _MISTAKES, _LONGEST_TEXT = 16, 15, 300


class Bar(NamedTuple):
    """A row of a table of counts. `kind` picks its colour."""

    name: str
    rows: int
    kind: str


@dataclass
class Facts:
    """Whatever a stage has not yet made is empty or None.

    Attributes:
        scores: On the test file, or else on dev; `scored_on` says which.
        pretrain: The model's history of that stage, as is `finetune`.
    """

    name: str
    stages: dict[str, Manifest]
    files: int = 0
    labelled: int = 0
    warnings: list[str] = field(default_factory=list)
    funnel: list[Bar] = field(default_factory=list)
    classes: list[Bar] = field(default_factory=list)
    sources: list[SourceLine] = field(default_factory=list)
    gold_classes: list[Bar] = field(default_factory=list)
    emoticons: list[Bar] = field(default_factory=list)
    pretrain: PretrainHistory | None = None
    finetune: FinetuneHistory | None = None
    scores: Scores | None = None
    scored_on: str = "dev"
    evaluation: Evaluation | None = None
    mistakes: list[dict[str, Any]] = field(default_factory=list)
    experiment: Results | None = None


def gather(run: Path, experiment: Path | None) -> Facts:
    """The facts of `run`, leaving out whatever was made from an earlier state of it."""
    finished = finished_stages(run)
    stages = current_stages(finished)
    facts = Facts(run.resolve().name, stages, funnel=_funnel(stages))
    if stale := [name for name in finished if name not in stages]:
        facts.warnings.append(f"Left out, as made from earlier inputs: {', '.join(stale)}.")
    if "messages" in stages:
        facts.files = MESSAGES.details_of(stages["messages"]).files
    if "distant" in stages:
        distant = DISTANT.details_of(stages["distant"])
        facts.classes, facts.labelled = _classes(distant.classes), sum(distant.classes.values())
        facts.sources = msgspec.convert(stages["distant"].statistics, DistantStatistics).sources
        if distant.unlabelled:
            facts.classes.append(Bar("unlabelled", distant.unlabelled, "other"))
    if "vocab" in stages:
        facts.emoticons = _emoticons(stages["vocab"])
    if model := stages.get("model") or stages.get("pretrained"):
        history = MODEL.details_of(model).history
        facts.pretrain, facts.finetune = history.pretrain, history.finetune
    if facts.finetune:
        facts.gold_classes = _classes(facts.finetune.classes)
        facts.scores = facts.finetune.dev
    if "evaluation" in stages and "model" in stages:
        facts.scores = facts.evaluation = EVALUATION.details_of(stages["evaluation"]).evaluation
        facts.scored_on = "test"
        facts.mistakes = _mistakes(run / "evaluation", stages["evaluation"])
    if experiment or (run / EXPERIMENT / RESULTS_FILE).exists():
        try:
            facts.experiment = _results(experiment or run / EXPERIMENT, stages)
        except StoreError as error:
            if experiment:
                raise
            facts.warnings.append(str(error))
    return facts


def _funnel(stages: dict[str, Manifest]) -> list[Bar]:
    """Each count is the one before it, less the drops and plus the gains between them."""
    bars = []
    if messages := stages.get("messages"):
        bars += [Bar("Raw rows", messages.rows_in, "total"), *_drops(messages)]
        bars.append(Bar("Messages", messages.rows_out, "total"))
    if distant := stages.get("distant"):
        if messages and (quoted := distant.rows_in - messages.rows_out):
            bars.append(Bar("quoted posts with cues of their own", quoted, "gain"))
        bars += [*_drops(distant), Bar("Distant sample", distant.rows_out, "total")]
    return bars


def _drops(manifest: Manifest) -> list[Bar]:
    largest_first = sorted(manifest.dropped.items(), key=lambda item: -item[1])
    return [Bar(reason, rows, "drop") for reason, rows in largest_first]


def _classes(counts: dict[str, int]) -> list[Bar]:
    return [
        Bar(name, rows, name if name in (NEGATIVE, POSITIVE) else "other")
        for name, rows in sorted(counts.items())
        if rows
    ]


def _emoticons(vocab: Manifest) -> list[Bar]:
    details = VOCABULARY.details_of(vocab)
    signs = details.text.lexicon.signs()
    kinds = {1: POSITIVE, -1: NEGATIVE, 0: "other"}
    commonest = details.emoticons[:_EMOTICONS]
    return [Bar(written(name), rows, kinds[signs.get(name, 0)]) for name, rows in commonest]


def _mistakes(folder: Path, evaluation: Manifest) -> list[dict[str, Any]]:
    text = pl.col("text")
    shortened = text.str.head(_LONGEST_TEXT) + "…"
    return (
        pl.scan_parquet([part.checked(folder) for part in evaluation.parts], glob=False)
        .filter(pl.col("label") != pl.col("prediction"))
        .sort("confidence", "text", descending=True)
        .head(_MISTAKES)
        .with_columns(pl.when(text.str.len_chars() > _LONGEST_TEXT).then(shortened).otherwise(text))
        .collect(engine="streaming")
        .to_dicts()
    )


def _results(folder: Path, stages: dict[str, Manifest]) -> Results:
    results = Results.read(folder)
    if "messages" in stages and results.messages != stages["messages"].fingerprint():
        raise StoreError(
            f"{folder} was made from other messages than this run's. Run weibo-weak experiment "
            "again."
        )
    return results
