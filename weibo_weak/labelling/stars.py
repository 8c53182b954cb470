"""Labels from the rating that a writer gave with a review."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from weibo_weak.classes import NEGATIVE, POLARITIES, POSITIVE
from weibo_weak.errors import InputError
from weibo_weak.labelling.sources import SILENT, UNDECIDED, Source, Texts, Votes
from weibo_weak.recipe import LabelSettings
from weibo_weak.text.buffers import Strings
from weibo_weak.text.markup import Flags

_MOST_STARS = 5
# So many low ratings without one high rating mean that the scale ends below 4.
_ENOUGH_TO_SHOW_THE_SCALE = 100
_ADVICE = (
    "Give their scale with label.negative_stars and label.positive_stars. If the column is not "
    "a rating, take stars out of label.sources."
)


class Stars(Source):
    """A low rating is negative and a high one positive. It says nothing about a quoted part."""

    name, cue, undecided = "stars", "rating", "middling stars"
    own_settings = ("lowest_stars", "negative_stars", "positive_stars")
    classes = POLARITIES
    is_judgement = True

    def might_label(self, texts: Strings, messages: pa.Table) -> Flags:
        return np.asarray(messages["stars"].is_valid())

    def vote(self, texts: Texts) -> Votes:
        stars, settings = np.asarray(texts.messages["stars"].fill_null(np.nan)), self.settings
        if self._has_usual_scale() and (stars > _MOST_STARS).any():
            raise InputError(f"Ratings go up to {np.nanmax(stars):g}, not {_MOST_STARS}. {_ADVICE}")
        is_rated = (stars >= settings.lowest_stars) & ~texts.is_quoted
        tests = [~is_rated, stars <= settings.negative_stars, stars >= settings.positive_stars]
        return Votes(np.select(tests, [SILENT, 0, 1], UNDECIDED).astype(np.int8))

    def check(self, votes: Mapping[str, int]) -> None:
        is_one_sided = votes[NEGATIVE] >= _ENOUGH_TO_SHOW_THE_SCALE and not votes[POSITIVE]
        if is_one_sided and self._has_usual_scale():
            raise InputError(f"No rating reaches {self.settings.positive_stars:g}. {_ADVICE}")

    def _has_usual_scale(self) -> bool:
        return self.settings.positive_stars == LabelSettings().positive_stars
