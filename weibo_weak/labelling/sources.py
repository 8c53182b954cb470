"""What a source of weak labels is. `labeller.py` lists the sources."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar, NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from weibo_weak.datasets import MessagesDetails
from weibo_weak.recipe import Recipe
from weibo_weak.text.buffers import StringLists, Strings
from weibo_weak.text.lexicon import Lexicon
from weibo_weak.text.markup import Flags
from weibo_weak.text.settings import TextSettings

# The two votes that name no class: the text has no cue, or its cues do not settle on one class.
SILENT, UNDECIDED = -1, -2


class Texts(NamedTuple):
    """What sources vote on: the author's own words, or one quoted part, a row.

    Attributes:
        plain: The text in lower case, without emoticons, mentions or links.
        emoticons: The names of the emoticons that it had.
        is_quoted: Whether it is a quoted part.
        messages: The `created_at`, `stars` and `scores` of the message that it is from.
    """

    plain: Strings
    emoticons: StringLists
    is_quoted: Flags
    messages: pa.Table


def days_of(messages: pa.Table) -> NDArray[np.datetime64]:
    """The day of each message in Beijing, or NaT."""
    return pl.Series(messages["created_at"]).dt.date().to_numpy()


class Votes(NamedTuple):
    """One source's answer for each text.

    Attributes:
        choices: A position in the source's `classes`, or `SILENT`, or `UNDECIDED`.
        probabilities: A column for each of `classes`, if the source has more than a choice.
        remnants: How many of the votes rest only on cues that outlast a crawler's stripping.
    """

    choices: NDArray[np.int8]
    probabilities: NDArray[np.float32] | None = None
    remnants: int = 0

    @classmethod
    def of(cls, has_cue: NDArray[np.bool_], remnants: int = 0) -> "Votes":
        """From a matrix that says whether each text has a cue of each class."""
        choices = np.full(len(has_cue), SILENT, np.int8)
        for number, rows in enumerate(has_cue.T):  # NumPy is slow along a short row.
            choices = np.where(
                rows, np.where(choices == SILENT, np.int8(number), UNDECIDED), choices
            )
        return cls(choices, remnants=remnants)


class Source(ABC):
    """One way to label texts without reading them. A subclass needs a name, a cue and `vote`.

    Attributes:
        name: What `label.sources` calls it.
        cue: What it goes by, for the count of messages that have none.
        undecided: The reason for dropping a text on which it votes `UNDECIDED`.
        own_settings: The keys of the `label` table that only it reads.
        classes: What it chooses from.
        uses_pictures: Its cues are pictures, which crawlers strip and adverts are full of.
        is_judgement: Its vote is what a person or a model made of the whole text.
        labels_whole_messages: Its vote is about a message with its quoted chain, as one text.
    """

    name: ClassVar[str]
    cue: ClassVar[str]
    undecided: ClassVar[str] = "cues of several classes"
    own_settings: ClassVar[tuple[str, ...]] = ()
    classes: tuple[str, ...]
    uses_pictures: ClassVar[bool] = False
    is_judgement: ClassVar[bool] = False
    labels_whole_messages: ClassVar[bool] = False

    def __init__(self, recipe: Recipe, lexicon: Lexicon, dump: MessagesDetails) -> None:
        self.settings, self.lexicon = recipe.label, lexicon

    def might_label(self, texts: Strings, messages: pa.Table) -> Flags:
        """A quick test on texts that are raw or only cleaned, and on their `stars` and `scores`.

        It may pass too many, never too few. Raw texts with markup pass in any case.
        """
        return np.ones(texts.rows, np.bool_)

    @abstractmethod
    def vote(self, texts: Texts) -> Votes:
        """Every source votes on the same texts, before any cue is removed."""

    def remove_cues(self, texts: Texts) -> Texts:
        """The texts without anything that a vote could rest on. A model would learn only that."""
        return texts

    def for_scoring(self, text: TextSettings) -> TextSettings:
        """What a model must do to a scored text, so that it looks like the distant ones."""
        return text

    def check(self, votes: Mapping[str, int]) -> None:  # noqa: B027
        """Refuse a dump whose votes, counted by class, show that its cues were misread."""
