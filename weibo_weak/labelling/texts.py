"""From a table of messages to the plain texts that sources vote on."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from weibo_weak.labelling.labeller import Labeller
from weibo_weak.labelling.sources import Texts, days_of
from weibo_weak.recipe import LabelSettings
from weibo_weak.text.buffers import Strings
from weibo_weak.text.markup import Flags, are_ordinary, is_placeholder, without_link_stubs
from weibo_weak.text.plain import make_plain, may_have_emoticons
from weibo_weak.text.privacy import without_addresses

_SIGNALS = ("created_at", "stars", "scores")


class Selection(NamedTuple):
    """The messages that are worth making plain, and the others by reason.

    Attributes:
        with_text: The messages in the date window that have words of their own, selected or not.
    """

    messages: pa.Table
    dropped: Counter[str]
    with_text: int


class Parts(NamedTuple):
    """Messages cut into their own words and their quoted parts.

    Attributes:
        offsets: Message `i` gave the texts from `offsets[i]` up to `offsets[i + 1]`.
        owners: The message of each text.
    """

    texts: Texts
    offsets: NDArray[np.int64]
    owners: NDArray[np.int64]


def outside_window(messages: pa.Table, settings: LabelSettings) -> dict[str, Flags]:
    """The messages that `label.since` and `label.until` leave out, by reason."""
    if not (settings.since or settings.until):
        return {}
    days = days_of(messages)
    outside = {"no date": np.isnat(days)}
    if settings.since:
        outside["before the date window"] = days < np.datetime64(settings.since)
    if settings.until:
        outside["after the date window"] = days > np.datetime64(settings.until)
    return outside


def no_cue(labeller: Labeller) -> str:
    """The reason for dropping a text in which no source finds anything."""
    *others, last = (source.cue for source in labeller.sources)
    return f"no {', '.join(others)} or {last}" if others else f"no {last}"


def sift(raw: Strings, signals: pa.Table, labeller: Labeller) -> Flags:
    """Which raw messages must be cleaned. `select` would drop each of the others for `no_cue`."""
    if labeller.settings.since or labeller.settings.until:  # The reason may be the date.
        return np.ones(raw.rows, np.bool_)
    return _may_have_cue(raw, signals, labeller) | ~are_ordinary(raw)


def _may_have_cue(texts: Strings, signals: pa.Table, labeller: Labeller) -> Flags:
    found = [source.might_label(texts, signals) for source in labeller.sources]
    if labeller.settings.unlabelled and "emoticons" not in labeller.settings.sources:
        found.append(may_have_emoticons(texts))
    return np.asarray(np.any(found, axis=0))


def select(messages: pa.Table, labeller: Labeller, sifted: int = 0) -> Selection:
    """Most messages have no cue, and a quick test spares them all further work.

    `sifted` is the number of messages that `sift` took out of the table.
    """
    settings, own = labeller.settings, Strings.of(messages["text"])
    wanted = _may_have_cue(own, messages, labeller)
    if settings.chains:
        wanted |= _may_have_cue(Strings.of(messages["quoted"]), messages, labeller)
    dropped, left = Counter[str](), np.ones(own.rows, np.bool_)
    unwanted = {**outside_window(messages, settings), "deleted post": is_placeholder(own)}
    for reason, rows in unwanted.items():
        dropped[reason] = int((left & rows).sum())
        left &= ~rows
    dropped[no_cue(labeller)] = sifted + int((left & ~wanted).sum())
    with_text = sifted + int((left & (np.diff(own.offsets) > 0)).sum())
    return Selection(messages.filter(left & wanted), dropped, with_text)


def split(messages: pa.Table, labeller: Labeller) -> Parts:
    """A text for the own words of each message, and one for each part that it quotes."""
    own, quoted = (without_addresses(Strings.of(messages[name])) for name in ("text", "quoted"))
    for source in labeller.sources:
        if source.labels_whole_messages and len(quoted.data):
            own, quoted = _joined(own, quoted, source.might_label(own, messages))
    plain = make_plain(without_link_stubs(own), without_link_stubs(quoted), apart=True)
    owners = np.repeat(np.arange(own.rows), np.diff(plain.offsets))
    is_quoted = np.ones(plain.texts.rows, np.bool_)
    is_quoted[plain.offsets[:-1]] = False
    signals = messages.select([name for name in _SIGNALS if name in messages.column_names])
    texts = Texts(plain.texts, plain.emoticons, is_quoted, signals.take(owners))
    return Parts(texts, plain.offsets, owners)


def _joined(own: Strings, quoted: Strings, rows: Flags) -> tuple[Strings, Strings]:
    """In `rows`, the chain becomes a part of the own words."""
    words, chains, mask = pl.Series(own.to_arrow()), pl.Series(quoted.to_arrow()), pl.Series(rows)
    whole = (words + " " + chains).zip_with(mask, words)
    return Strings.of(whole.to_arrow()), Strings.of(chains.set(mask, "").to_arrow())
