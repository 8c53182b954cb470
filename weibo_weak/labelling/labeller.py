"""The sources of a recipe, and the label that their votes give together."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from weibo_weak.classes import MOST_CLASSES
from weibo_weak.datasets import MessagesDetails
from weibo_weak.errors import RecipeError
from weibo_weak.labelling import emoji, emoticons, rules, scores, stars
from weibo_weak.labelling.sources import SILENT, UNDECIDED, Source, Texts
from weibo_weak.recipe import LabelSettings, Recipe
from weibo_weak.text.lexicon import Lexicon
from weibo_weak.text.settings import TextSettings

# A new source is one more line here.
SOURCES: list[type[Source]] = [
    emoticons.Emoticons,
    emoji.Emoji,
    stars.Stars,
    rules.Rules,
    scores.Scores,
]
DISAGREEMENT = -3


class Decision(NamedTuple):
    """What the sources say about some texts. A class is a position in `Labeller.classes`.

    Attributes:
        votes: A row for each source and a column for each text.
        labels: A class, or `SILENT`, `UNDECIDED` or `DISAGREEMENT`.
        deciders: The position of the source whose vote became the label, or was `UNDECIDED`.
        probabilities: The decider's, or NaN where it has none. None if no source has any.
        remnants: The sum of the votes' `remnants`.
    """

    votes: NDArray[np.int8]
    labels: NDArray[np.int8]
    deciders: NDArray[np.int8]
    probabilities: NDArray[np.float32] | None
    remnants: int


class Labeller:
    """The sources that a recipe lists, set up for one dump.

    Attributes:
        classes: The classes of all the sources, in alphabetical order.
        text: What a model that learns from these labels must do to a scored text.
    """

    def __init__(
        self, recipe: Recipe, dump: MessagesDetails | None = None, lexicon: Lexicon | None = None
    ) -> None:
        self.settings = settings = recipe.label
        self.lexicon = lexicon or Lexicon.load(settings.lexicon)
        known = {source.name: source for source in SOURCES}
        _check(settings, self.lexicon, known)
        dump = dump or MessagesDetails(files=0, skipped={}, emoticon_hints=[])
        names = list(dict.fromkeys(settings.sources))
        self.sources = [known[name](recipe, self.lexicon, dump) for name in names]
        self._ranked = [names.index(name) for name in settings.priority if name in names]
        self.classes = tuple(sorted({name for source in self.sources for name in source.classes}))
        if len(self.classes) > MOST_CLASSES:
            raise RecipeError(
                f"The label sources have {len(self.classes)} classes, and the limit is "
                f"{MOST_CLASSES}. Merge some, or name fewer in label.sources."
            )
        self.text = TextSettings(self.lexicon, keeps_link_stubs=False)
        for source in self.sources:
            self.text = source.for_scoring(self.text)

    def decide(self, texts: Texts) -> Decision:
        """The first source of `label.priority` that speaks decides. Otherwise all must agree."""
        answers = [source.vote(texts) for source in self.sources]
        positions = [[self.classes.index(name) for name in each.classes] for each in self.sources]
        # The negative votes index this list from its end, and so stay as they are.
        votes = np.stack(
            [
                np.array([*own, UNDECIDED, SILENT], np.int8)[answer.choices]
                for own, answer in zip(positions, answers, strict=True)
            ]
        )
        speaks, is_undecided = votes != SILENT, votes == UNDECIDED
        deciders = (speaks.astype(np.int8) + is_undecided).argmax(axis=0).astype(np.int8)
        labels = votes[deciders, np.arange(texts.plain.rows)]
        labels[(labels >= 0) & (speaks & (votes != labels)).any(axis=0)] = DISAGREEMENT
        for number in reversed(self._ranked):
            deciders[speaks[number]] = number
            labels[speaks[number]] = votes[number, speaks[number]]
        probabilities = None
        for number, answer in enumerate(answers):
            if answer.probabilities is not None:
                if probabilities is None:
                    probabilities = np.full((len(labels), len(self.classes)), np.nan, np.float32)
                rows = np.flatnonzero((deciders == number) & (labels >= 0))
                probabilities[rows] = 0
                probabilities[rows[:, None], positions[number]] = answer.probabilities[rows]
        return Decision(votes, labels, deciders, probabilities, sum(a.remnants for a in answers))

    def remove_cues(self, texts: Texts) -> Texts:
        """The texts without the cues of any source, whether or not it labelled them."""
        # Pictures go first, since they may stand in the middle of another cue.
        for source in sorted(self.sources, key=lambda source: not source.uses_pictures):
            texts = source.remove_cues(texts)
        return texts


def _check(settings: LabelSettings, lexicon: Lexicon, known: dict[str, type[Source]]) -> None:
    """Refuse an unknown source, and whatever is set for a source that is not in use."""
    if unknown := [name for name in settings.sources + settings.priority if name not in known]:
        raise RecipeError(f"`{unknown[0]}` is no label source. There are: {', '.join(known)}.")
    usual = LabelSettings()
    needs = {
        f"label.{key}": source.name
        for source in known.values()
        for key in source.own_settings
        if getattr(settings, key) != getattr(usual, key)
    }
    if settings.priority != usual.priority:
        needs |= {f"{name} in label.priority": name for name in settings.priority}
    if lexicon.rules:
        needs[f"The table of rules in {settings.lexicon}"] = rules.Rules.name
    for what, name in needs.items():
        if name not in settings.sources:
            raise RecipeError(f"{what} has no effect without `{name}` in label.sources. Add it.")
