"""What `summarize` finds, as `--json` prints it."""

from typing import Literal

import msgspec

# The model alone; labels among these very messages; or the model, corrected as the whole file was.
Basis = Literal["model", "labels", "overall correction"]

_SHARE = ("class", "estimate", "low", "high", "model")
# The columns of each table that can be saved.
TABLES = {
    "shares": (*_SHARE, "predicted"),
    "groups": ("name", "messages", "labels", "basis", *_SHARE),
    "markers": ("class", "kind", "marker", "messages", "share"),
    "days": ("day", "messages", "volume", "rose", "rise", "words"),
    "typical": ("class", "example"),
}


class Share(msgspec.Struct):
    """A class's share. Only labels give it a 95% interval.

    Attributes:
        model: The mean of the model's probabilities, not corrected.
    """

    estimate: float
    low: float | None
    high: float | None
    model: float


class Group(msgspec.Struct):
    """The messages of one period or value. `name` is None for those that have none."""

    name: str | None
    messages: int
    labels: int
    basis: Basis
    shares: dict[str, Share]


class Correction(msgspec.Struct):
    """What the gold did.

    Attributes:
        labels: The labelled rows that the shares rest on.
        seen: Those that the model was fine-tuned on, for which its predictions were not used.
        accuracy: The model's accuracy on the others.
        weights: How far the model was relied on for each class; 0 is the labels alone.
        labels_alone: The shares that the labels give without the model.
        more_to_halve: The further labels that would make the intervals half as wide.
        dropped: The gold's other rows, by reason.
    """

    labels: int
    seen: int
    accuracy: float | None
    weights: dict[str, float]
    labels_alone: dict[str, Share]
    more_to_halve: int
    dropped: dict[str, int]


class Marker(msgspec.Struct):
    """A word or hashtag, the sampled messages that have it, and the class's share of those."""

    text: str
    messages: int
    share: float


class Portrait(msgspec.Struct):
    """What marks the messages that the model puts in one class."""

    words: list[Marker]
    hashtags: list[Marker]
    typical: list[str]


class Day(msgspec.Struct):
    """A day that stands out, in volume or in the model's share of the class that `rose`.

    Attributes:
        volume: Its messages, as a multiple of those of the median day.
        rise: That class's share, less its share on the median day.
        words: The hashtags and words that mark the day.
    """

    day: str
    messages: int
    volume: float
    rose: str | None
    rise: float | None
    words: list[str]


class Repeated(msgspec.Struct):
    """A text with many copies, and their share of the sampled messages."""

    text: str
    share: float


class Figures(msgspec.Struct, kw_only=True):
    """All the findings about one crawl.

    Attributes:
        messages: What the shares are of.
        predicted: The shares that counting the model's predictions gives.
        repeats: The crawl's messages that repeat an earlier one.
        by: What `groups` are: `day`, `week`, `month` or a column. `is_trend` unless a column.
        sampled: The different messages that words, hashtags and typical messages come from.
        dropped: The crawl's rows that have no message, by reason.
        warnings: What a reader must know before trusting the shares.
    """

    shares: dict[str, Share]
    corrected: bool
    messages: int
    predicted: dict[str, float]
    gold: Correction | None
    repeats: int
    without_repeats: bool
    most_repeated: list[Repeated]
    by: str | None
    is_trend: bool
    groups: list[Group]
    days: list[Day]
    sampled: int
    classes: dict[str, Portrait]
    source: str
    model: str
    dropped: dict[str, int]
    warnings: list[str]
    notes: list[str]
