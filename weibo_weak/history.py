"""What a model records about its training."""

import msgspec

from weibo_weak.metrics import Scores


class Check(msgspec.Struct):
    """A point of a learning curve. `loss` and `accuracy` are those of the validation rows."""

    rows: int
    rate: float
    training_loss: float
    loss: float
    accuracy: float


class PretrainHistory(msgspec.Struct):
    """Training on distant rows.

    Attributes:
        rows: The rows in one epoch.
        held_back: The distant rows that were used for validation instead.
        accuracy: On the classes of the validation rows.
    """

    curve: list[Check]
    rows: int
    held_back: int
    accuracy: float


class FinetuneHistory(msgspec.Struct, kw_only=True):
    """Training on gold rows.

    Attributes:
        chosen: The settings that were chosen on dev.
        reversed: Whether the gold's `positive` was the start's `negative`.
        classes: The training rows of each class.
        shares: The shares of the classes that the model expects.
        dev: The scores on dev, before any refit.
        coverage: For each kind of feature, the share of the gold's that the start knew.
    """

    chosen: dict[str, int | float]
    curve: list[Check]
    reversed: bool = False
    refit: bool
    classes: dict[str, int]
    shares: dict[str, float] = {}
    dev: Scores | None
    coverage: dict[str, float]


class History(msgspec.Struct, frozen=True, omit_defaults=True):
    """`labels` has a Python caller's own label for each class, such as 0 and 1."""

    pretrain: PretrainHistory | None = None
    finetune: FinetuneHistory | None = None
    labels: list[str | bool | int | float] | None = None
