"""What the cells learn from: the paper's shards, and the linear network of the dump."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa

from weibo_weak.datasets import DISTANT, MESSAGES, MODEL, TOKENS, DistantStatistics
from weibo_weak.errors import InputError, NoWeakLabels, RecipeError, StoreError
from weibo_weak.labelling.emoticons import Emoticons
from weibo_weak.models.untrained import text_settings, untrained_model
from weibo_weak.recipe import LabelSettings, Recipe, load_recipe
from weibo_weak.stages.encode import encode
from weibo_weak.stages.label import EXCLUDED_FILE, label
from weibo_weak.stages.pretrain import pretrain
from weibo_weak.stages.segment import segment
from weibo_weak.stages.vocab import vocab
from weibo_weak.store.export import export_file
from weibo_weak.store.folders import write_file
from weibo_weak.store.manifest import Manifest, digest, plain
from weibo_weak.store.runtime import Runtime
from weibo_weak.store.workspace import OutOfDate
from weibo_weak.study.experiment.splits import Splits
from weibo_weak.study.runs import finished_stages
from weibo_weak.text.identity import Hashes
from weibo_weak.text.lexicon import Lexicon
from weibo_weak.text.settings import TextSettings
from weibo_weak.text.vocabulary import Vocabulary
from weibo_weak.training.shards import Shards

# These are what sets the recipes apart, so a run's choice of them binds only the default.
_NOT_FOR_THE_PAPER = ("label.chains", "label.unlabelled", "label.adverts", "label.sources")
_NO_DUMP = "The run has no dump, so only methods that need none are compared."
_NO_EMOTICONS = (
    "The dump has too few emoticons to learn from, so only methods that need no dump are compared."
)
_NO_PAPER_EMOTICONS = (
    "The dump has too few of the paper's emoticons, so its models learn from the gold alone."
)


class Dump(NamedTuple):
    """The default recipe's shards, and the `fast` model that was pretrained on them."""

    shards: Path
    pretrained: Path


class Material(NamedTuple):
    """All that a cell needs. It holds paths and gold rows only, so it can go to a cluster.

    Attributes:
        shards: The paper's. Like `dump`, they are None if there are no distant rows.
        notes: Why something is missing.
    """

    splits: Splits
    paper: Recipe
    shards: Path | None
    default: Recipe
    dump: Dump | None
    notes: list[str]

    @property
    def fast(self) -> Recipe:
        """The default recipe without the ready model."""
        return _without_ready(self.default)

    def paper_shards(self) -> Path:
        """The folder of the paper's shards, for a cell that is made only if there are some."""
        assert self.shards
        return self.shards

    def paper_text(self) -> TextSettings:
        """How the paper's models cut a text."""
        return Shards(self.shards).details.text if self.shards else text_settings(self.paper)

    def paper_vocabulary(self) -> Vocabulary:
        """The inputs of the paper's models: the shards' words, or else the gold's."""
        if self.shards:
            return Shards(self.shards).vocabulary
        return untrained_model(self.paper, self.splits.train).vocabulary


class Builder:
    """Makes each stage under `home`, unless the run has the same one already.

    `unwanted` has the arguments of `label` that name files to keep out.
    """

    def __init__(
        self, run: Path, home: Path, unwanted: Mapping[str, Any], runtime: Runtime
    ) -> None:
        self._run, self._home, self._unwanted, self._runtime = run, home, unwanted, runtime
        self._stages = finished_stages(run)
        if "messages" in self._stages:
            self._stages["messages"].check_stored(run / "messages")
        self.messages = (
            MESSAGES.open(run / "messages").manifest.fingerprint()
            if "messages" in self._stages
            else ""
        )
        self._excluded = self._excluded_by_the_run()

    def build(self, paper: Recipe, splits: Splits) -> Material:
        """Neither recipe's distant rows have a gold text, or one that the run excluded."""
        for name, rows in {"train": splits.train, "dev": splits.dev, "test": splits.test}.items():
            with export_file(self._home / "splits" / f"{name}.parquet") as write:
                write(pa.table({"text": rows.texts, "label": rows.labels}))
        changes = self._changes_of_the_run()
        asked = _differences(plain(paper.label), load_recipe("paper").label)
        shared = {key: value for key, value in changes.items() if key not in _NOT_FOR_THE_PAPER}
        fixed = {"finetune.refit": False}
        default = load_recipe(Recipe(ingest=paper.ingest), changes | asked | fixed)
        if self._labelled_otherwise():
            shared |= {
                "label.sources": default.label.sources,
                "label.lexicon": default.label.lexicon,
            }
        paper = load_recipe(paper, shared | asked | fixed | {"label.unlabelled": 0})
        for recipe in (default, paper):
            _check_unseen(Lexicon.load(recipe.label.lexicon), splits)
        if not self.messages:
            return Material(splits, paper, None, default, None, [_NO_DUMP])
        # Someone who asks for other sources must hear why they gave nothing.
        with nullcontext() if "label.sources" in asked else suppress(NoWeakLabels):
            dump = self._dump(default)
            with suppress(NoWeakLabels):
                return Material(splits, paper, self._shards("paper", paper), default, dump, [])
            return Material(splits, paper, None, default, dump, [_NO_PAPER_EMOTICONS])
        return Material(splits, paper, None, default, None, [_NO_EMOTICONS])

    def _dump(self, default: Recipe) -> Dump:
        """One pretraining serves both recipes, since the default only joins it to `ready`."""
        shards = self._shards("default", default)
        train = partial(pretrain, shards, recipe=_without_ready(default))
        return Dump(shards, self._stage("default", "pretrained", train))

    def _labelled_otherwise(self) -> bool:
        """Whether emoticons gave few of the run's labels, so that the paper needs its sources."""
        found = self._stages["distant"].statistics if "distant" in self._stages else {}
        lines = msgspec.convert(found, DistantStatistics).sources
        by_emoticons = sum(line.rows for line in lines if line.source == Emoticons.name)
        return 2 * by_emoticons < sum(line.rows for line in lines)

    def _shards(self, side: str, recipe: Recipe) -> Path:
        stage = partial(self._stage, side)
        kept_out: dict[str, Any] = {**self._unwanted, "excluded_keys": self._excluded}
        distant = stage(
            "distant", partial(label, self._run / "messages", recipe=recipe, **kept_out)
        )
        tokens = stage("tokens", partial(segment, distant, recipe=recipe))
        train = self._home / "splits" / "train.parquet" if recipe.vocab.count_gold else None
        counted = stage(
            "vocab", partial(vocab, tokens, gold=train, recipe=Recipe(vocab=recipe.vocab))
        )
        return stage("shards", partial(encode, tokens, counted))

    def _stage(self, side: str, name: str, step: Callable[..., Manifest]) -> Path:
        with suppress(OutOfDate, StoreError):
            step(self._run / name, runtime=replace(self._runtime, dry_run=True))
            return self._run / name
        step(self._home / side / name, runtime=self._runtime)
        return self._home / side / name

    def _excluded_by_the_run(self) -> Hashes:
        if "distant" not in self._stages:
            return np.empty(0, np.uint64)
        path = self._run / "distant" / EXCLUDED_FILE
        content = path.read_bytes() if path.is_file() else b""
        if digest(content) != self._stages["distant"].inputs["excluded texts"]:
            raise StoreError(
                f"{path} is missing or damaged, so the texts that the run excluded are unknown. "
                f"Remove {path.parent} and repeat the run."
            )
        return np.frombuffer(content, np.uint64)

    def _changes_of_the_run(self) -> dict[str, Any]:
        """How the run's labelling and dictionaries differ from the recipe that is nearest."""
        changes: dict[str, Any] = {}
        if distant := self._stages.get("distant"):
            recipes = (load_recipe(name).label for name in (None, "paper"))
            changes = min((_differences(distant.settings, each) for each in recipes), key=len)
            lexicon = DISTANT.details_of(distant).text.lexicon
            if not _loads_as(distant.settings["lexicon"], lexicon):
                changes["label.lexicon"] = self._copy("lexicon.toml", lexicon.to_toml())
        words = ""
        if tokens := self._stages.get("tokens"):
            words = TOKENS.details_of(tokens).text.user_words
        elif start := self._stages.get("pretrained"):
            words = MODEL.details_of(start).text.user_words
        if words:
            changes["segment.dictionaries"] = self._copy("dictionary.txt", words)
        return changes

    def _copy(self, name: str, text: str) -> str:
        write_file(self._home / name, text.encode())
        return str(self._home / name)


def _check_unseen(lexicon: Lexicon, splits: Splits) -> None:
    if seen := len(splits.test) - len(splits.test.without(lexicon.seen())):
        raise InputError(
            f"The lexicon was audited with {seen:,} of the test texts, which would flatter the "
            "weak labels. Give a --test of other texts, or audit with the training rows alone "
            "and repeat the run with that lexicon."
        )


def _without_ready(recipe: Recipe) -> Recipe:
    return load_recipe(recipe, {"pretrain.ready": False})


def _differences(settings: dict[str, Any], base: LabelSettings) -> dict[str, Any]:
    usual = plain(base)
    return {f"label.{key}": value for key, value in settings.items() if usual.get(key) != value}


def _loads_as(name: str, lexicon: Lexicon) -> bool:
    try:
        return Lexicon.load(name) == lexicon
    except RecipeError:
        return False
