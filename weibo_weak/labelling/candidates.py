"""From a table of messages to its candidates: plain texts that may become distant rows."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from weibo_weak.classes import POSITIVE
from weibo_weak.labelling.adverts import are_adverts
from weibo_weak.labelling.labeller import DISAGREEMENT, Decision, Labeller
from weibo_weak.labelling.sources import SILENT, UNDECIDED, Texts
from weibo_weak.labelling.statistics import VoteCounts, count_votes
from weibo_weak.labelling.texts import Parts, no_cue, select, split
from weibo_weak.text.buffers import Strings
from weibo_weak.text.identity import identify
from weibo_weak.text.markup import Flags

# The loose keys by which a candidate may match an excluded text: that of the text as it is
# stored, that of the text with its cues, and that of its whole message.
EXCLUSION_KEYS = ("text_key", "cued_key", "message_key")
# The user's own columns travel in this one struct, so that no name of theirs meets one of ours.
KEPT = "kept"


class Candidates(NamedTuple):
    """The candidates among some messages, and what became of the rest.

    `rows` has every text, and `chosen` tells which are candidates: they are copied only once,
    when they are written. The columns are `rank`, the `EXCLUSION_KEYS`, `label`, `source`,
    `emoticons`, `text`, `id` and `created_at`, and perhaps `probabilities` and `KEPT`. `label` and
    `source` are positions in the labeller's lists, and null for a text that only teaches its
    emoticons.
    """

    rows: pa.Table
    chosen: Flags
    dropped: Counter[str]
    votes: VoteCounts


def find_candidates(
    messages: pa.Table, kept: Sequence[str], labeller: Labeller, sifted: int = 0
) -> Candidates:
    """Label `messages`, whose columns `kept` are the user's own. `sifted` is as in `select`."""
    settings = labeller.settings
    if kept:
        struct = messages.select(list(kept)).to_struct_array()
        messages = messages.drop_columns(list(kept)).append_column(KEPT, struct)
    messages, dropped, with_text = select(messages, labeller, sifted)
    parts = split(messages, labeller)
    decision = labeller.decide(parts.texts)
    texts = labeller.remove_cues(parts.texts)
    has_emoticon, is_labelled = np.diff(texts.emoticons.offsets) > 0, decision.labels >= 0
    has_cue = has_emoticon | (decision.labels != SILENT)
    counted = ~texts.is_quoted | (has_cue & settings.chains)
    useful = counted & (is_labelled | (has_emoticon & (settings.unlabelled > 0)))
    # Hashing is the slowest step, so it leaves out the texts that are sure to be dropped.
    ranks, text_keys, lengths = identify(texts.plain, settings.seed, useful)

    reasons = _reasons_for_no_label(decision, has_emoticon, labeller)
    for reason, rows in reasons.items():
        dropped[reason] += int((counted & ~useful & rows).sum())
    chosen = useful & (lengths >= settings.min_length)
    dropped["near-empty"] = int((useful & ~chosen).sum())
    if not settings.adverts:
        adverts = are_adverts(texts.plain, chosen & _may_be_advert(decision, labeller))
        dropped["advert"] = int(adverts.sum())
        chosen &= ~adverts

    columns = {
        "rank": ranks,
        **dict(zip(EXCLUSION_KEYS, _exclusion_keys(parts, texts, text_keys, chosen), strict=True)),
        "label": pa.array(decision.labels, mask=~is_labelled),
        "source": pa.array(decision.deciders, mask=~is_labelled),
        "emoticons": texts.emoticons.to_arrow(),
        "text": texts.plain.to_arrow(),
    }
    if (probabilities := decision.probabilities) is not None:
        lists = pa.FixedSizeListArray.from_arrays(probabilities.ravel(), probabilities.shape[1])
        columns["probabilities"] = lists
    for name in ("id", "created_at", *([KEPT] if kept else [])):
        columns[name] = messages[name].take(pa.array(parts.owners, mask=~chosen))
    votes = count_votes(decision, counted, labeller)
    votes.with_text, votes.quoted = with_text, int((counted & texts.is_quoted).sum())
    return Candidates(pa.table(columns), chosen, dropped, votes)


def _may_be_advert(decision: Decision, labeller: Labeller) -> Flags:
    """Only pictures speak for the text, and not against it: a complaint may mention an offer."""
    uses_pictures = np.array([source.uses_pictures for source in labeller.sources])
    is_positive = np.array(labeller.classes or [""])[np.maximum(decision.labels, 0)] == POSITIVE
    return np.asarray((decision.labels < 0) | (uses_pictures[decision.deciders] & is_positive))


def _reasons_for_no_label(
    decision: Decision, has_emoticon: Flags, labeller: Labeller
) -> dict[str, Flags]:
    is_silent = decision.labels == SILENT
    reasons = {
        no_cue(labeller): is_silent & ~has_emoticon,
        "no emoticon of the lexicon": is_silent & has_emoticon,
        "sources disagree": decision.labels == DISAGREEMENT,
    }
    for number, source in enumerate(labeller.sources):
        rows = (decision.labels == UNDECIDED) & (decision.deciders == number)
        reasons[source.undecided] = rows | reasons.get(source.undecided, False)
    return reasons


def _exclusion_keys(parts: Parts, texts: Texts, text_keys: Any, chosen: Flags) -> list[Any]:
    cued = parts.texts.plain
    cued_keys = text_keys if texts.plain is cued else identify(cued, only=chosen).loose_keys
    has_chain = np.diff(parts.offsets) > 1
    whole = identify(Strings.wrap(cued.data, cued.offsets[parts.offsets]), only=has_chain)
    owners = parts.owners
    return [text_keys, cued_keys, np.where(has_chain[owners], whole.loose_keys[owners], cued_keys)]
