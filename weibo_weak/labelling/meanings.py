"""Which polarity each text's emoticons or emoji had when it was written."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from weibo_weak.labelling.sources import Texts, days_of
from weibo_weak.text.buffers import Searchable
from weibo_weak.text.lexicon import Lexicon

# Undated texts are from a period if this share of those with emoticons shows it. Dumps from
# before 2016 have none that do, and today's have a third.
_SHARE_THAT_DATES_A_DUMP = 0.1


def polarities(names: Searchable, signs: Mapping[str, int]) -> NDArray[np.bool_]:
    """Whether each row has a negative name, and whether it has a positive one, as two columns."""
    sides = ([name for name in signs if signs[name] == sign] for sign in (-1, 1))
    return np.stack([names.has_any(side) for side in sides]).T


def dated_polarities(names: Searchable, texts: Texts, lexicon: Lexicon) -> NDArray[np.bool_]:
    """As `polarities`, by the meanings of each text's own time.

    A text without a date is dated by the company that it keeps: by its own emoticons, and by
    those of the other undated texts.
    """
    found = polarities(names, lexicon.signs())
    if not lexicon.periods:
        return found
    days = days_of(texts.messages)
    is_undated = np.isnat(days)
    company = np.diff(texts.emoticons.offsets) > 0
    company[names.owners] = True
    company &= is_undated
    for number, period in enumerate(lexicon.periods, 1):
        is_within = days >= np.datetime64(period.since)
        if company.any():
            shown_by = [name for later in lexicon.periods[number - 1 :] for name in later.shown_by]
            shows = company & (names.has_any(shown_by) | texts.emoticons.has_any(shown_by))
            is_new_dump = shows.sum() >= _SHARE_THAT_DATES_A_DUMP * company.sum()
            is_within |= is_undated if is_new_dump else shows
        if is_within.any():
            found[is_within] = polarities(names, lexicon.signs(number))[is_within]
    return found
