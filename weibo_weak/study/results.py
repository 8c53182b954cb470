"""What an experiment found, as it is stored in `results.json`."""

from collections.abc import Collection
from pathlib import Path
from typing import Literal

import msgspec

from weibo_weak.classes import POLARITIES
from weibo_weak.errors import StoreError

EXPERIMENT = "experiment"
RESULTS_FILE = "results.json"

LR, SVM, DNN, NBSVM = "LR", "SVM", "DNN", "NBSVM"
DEFAULT, FAST = "default recipe", "fast recipe"
GOLD, DISTANT, MIXED, FINETUNED = "gold", "distant", "gold + distant", "pretrain-finetune"
NO_PULL, WITH_DEV = "pretrain-finetune, no pull", "gold + dev"
# What a recipe can learn from. Its training is named by those that it uses, such as `ready + gold`.
READY, DUMP = "ready", "dump"
PARTS = (READY, DUMP, GOLD)
_PLUS = " + "
_BEFORE_READY = "These results are from release 0.1.0, whose default recipe is now called fast."

Verdict = Literal["held", "not shown", "contradicted"]


def training_on(parts: Collection[str]) -> str:
    """The name of a recipe's training on some of `PARTS`."""
    return _PLUS.join(part for part in PARTS if part in parts)


class Method(msgspec.Struct, frozen=True):
    """A model, the way it is trained, and how many rows of each kind it learns from."""

    model: str
    training: str
    gold_rows: int
    distant_rows: int

    @property
    def name(self) -> str:
        """Such as `LR, gold + distant`."""
        return f"{self.model}, {self.training}"

    @property
    def parts(self) -> list[str]:
        """What a recipe learns from."""
        return self.training.split(_PLUS)


class Score(Method, frozen=True):
    """A method's test accuracy. The lists have an entry for each seed, or one if none matters.

    Attributes:
        interval: 95%, for the choice of test rows and of seeds together.
        chosen: The settings that did best on dev.
        macro_f1: On test, as a mean over the seeds.
    """

    accuracy: float
    interval: tuple[float, float]
    accuracies: list[float]
    dev_accuracies: list[float]
    chosen: list[dict[str, float]]
    macro_f1: float | None = None


class Claim(msgspec.Struct):
    """A paired test of the accuracy of `first` minus that of `second`."""

    statement: str
    first: Method
    second: Method
    difference: float
    interval: tuple[float, float]
    p_value: float
    verdict: Verdict

    @property
    def points(self) -> str:
        """The difference and its interval, in percentage points."""
        low, high = self.interval
        return f"{100 * self.difference:+.1f} ({100 * low:+.1f} to {100 * high:+.1f})"


class Results(msgspec.Struct, kw_only=True):
    """A whole experiment.

    Attributes:
        messages: The fingerprint of the messages that it was made from; empty if none.
        classes: Those of the gold.
        rows: The sizes of `train`, `dev`, `test` and `distant`.
        baselines: NBSVM, and the recipes with each choice of `PARTS`.
        contributions: What each of `PARTS` adds to the others.
        claims: The paper's claims.
        checks: Tests against the best baseline.
    """

    messages: str
    seeds: int
    classes: tuple[str, ...] = POLARITIES
    rows: dict[str, int]
    dropped: dict[str, int]
    notes: list[str]
    figure_1: list[Score]
    figure_2a: list[Score]
    figure_2b: list[Score]
    equation_4: list[Score]
    baselines: list[Score]
    contributions: list[Claim] = []
    claims: list[Claim]
    checks: list[Claim]

    @property
    def scores(self) -> list[Score]:
        """Each method once."""
        groups = [self.figure_1, self.equation_4, self.baselines, self.figure_2a, self.figure_2b]
        every = (score for group in groups for score in group)
        return list({(s.name, s.gold_rows, s.distant_rows): s for s in every}.values())

    @classmethod
    def read(cls, folder: Path) -> "Results":
        """The results in an experiment's folder."""
        path = folder / RESULTS_FILE
        try:
            results = msgspec.json.decode(path.read_bytes(), type=cls)
        except (FileNotFoundError, msgspec.DecodeError) as error:
            state = "missing" if isinstance(error, FileNotFoundError) else f"damaged ({error})"
            raise StoreError(f"{path} is {state}. Run weibo-weak experiment again.") from None
        if not results.contributions:
            results.notes.append(_BEFORE_READY)
        return results
