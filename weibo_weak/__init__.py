"""Weak supervision for Sina Weibo: from raw dumps and emoticons to a sentiment model.

Names are imported on first use, so that importing the package loads nothing heavy.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from weibo_weak.errors import (
    InputError,
    RecipeError,
    SetupError,
    StoreError,
    TrainingError,
    WeiboWeakError,
)
from weibo_weak.store import forks

if TYPE_CHECKING:
    from weibo_weak.classifier import SentimentClassifier
    from weibo_weak.findings.sampling import sample
    from weibo_weak.findings.summary import summarize
    from weibo_weak.models.folder import export
    from weibo_weak.recipe import Recipe, load_recipe
    from weibo_weak.scoring.evaluation import evaluate
    from weibo_weak.scoring.prediction import predict
    from weibo_weak.stages.encode import encode
    from weibo_weak.stages.finetune import finetune
    from weibo_weak.stages.ingest import ingest
    from weibo_weak.stages.label import label
    from weibo_weak.stages.pretrain import pretrain
    from weibo_weak.stages.segment import segment
    from weibo_weak.stages.vocab import vocab
    from weibo_weak.store.runtime import Runtime
    from weibo_weak.study.audit import audit
    from weibo_weak.study.experiment import experiment
    from weibo_weak.study.report import report
    from weibo_weak.text.segmenter import Segmenter
    from weibo_weak.training.shards import Shards
    from weibo_weak.workflow import run

_HOMES = {
    "Recipe": "recipe",
    "Runtime": "store.runtime",
    "Segmenter": "text.segmenter",
    "SentimentClassifier": "classifier",
    "Shards": "training.shards",
    "export": "models.folder",
    "evaluate": "scoring.evaluation",
    "load_recipe": "recipe",
    "predict": "scoring.prediction",
    "run": "workflow",
    "sample": "findings.sampling",
    "summarize": "findings.summary",
    **{name: f"stages.{name}" for name in ("ingest", "label", "segment", "vocab", "encode")},
    **{name: f"stages.{name}" for name in ("pretrain", "finetune")},
    **{name: f"study.{name}" for name in ("experiment", "audit", "report")},
}

__all__ = [
    "InputError", "Recipe", "RecipeError", "Runtime", "Segmenter", "SentimentClassifier",
    "SetupError", "Shards", "StoreError", "TrainingError", "WeiboWeakError", "audit", "encode",
    "evaluate", "experiment", "export", "finetune", "ingest", "label", "load_recipe", "predict",
    "pretrain", "report", "run", "sample", "segment", "summarize", "vocab",
]  # fmt: skip

forks.watch()


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
