"""From a part of messages to its candidates: plain texts, each with its emoticons and polarity."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from weibo_weak.recipe import LabelSettings
from weibo_weak.store.buckets import write_buckets
from weibo_weak.store.parts import read_part
from weibo_weak.store.tasks import Outcome, Stored
from weibo_weak.text.buffers import Strings
from weibo_weak.text.identity import identify
from weibo_weak.text.lexicon import Lexicon
from weibo_weak.text.markup import is_placeholder
from weibo_weak.text.plain import make_plain, may_have_emoticons

CANDIDATES = "candidates"
# Names with no picture today, which therefore survive in dumps that lost all the others.
_RETIRED = {"呵呵", "挖鼻屎"}


def extract(folder: Path, part: Stored, settings: LabelSettings, lexicon: Lexicon) -> Outcome:
    """Write the candidates of `part` by bucket of rank, and count the rest by reason."""
    messages = read_part(part).drop_columns("file")
    messages = messages.select([name for name in messages.column_names if name != "scores"])
    own, quoted = Strings.of(messages["text"]), Strings.of(messages["quoted"])
    signal = may_have_emoticons(own) | pl.Series(messages["stars"]).is_not_null().to_numpy()
    if settings.chains:
        signal |= may_have_emoticons(quoted)
    dropped: Counter[str] = Counter()
    left = np.ones(own.rows, np.bool_)
    for reason, rows in _unwanted(messages, own, settings).items():
        dropped[reason] = int((left & rows).sum())
        left &= ~rows
    worded = int((left & (np.diff(own.offsets) > 0)).sum())
    dropped["no emoticon"] = int((left & ~signal).sum())

    texts = _texts(messages.filter(left & signal), settings, lexicon)
    seen = {
        "worded": worded,
        "quoted": int(texts["quoted"].sum()),
        "living": int((texts["living"] | texts["stars"].is_not_null()).sum()),
        "known": int((texts["positive"] | texts["negative"]).sum()),
        "stars": texts["stars"].max() or 0,
    }
    texts = texts.with_columns(reason=_reason(settings))
    dropped.update(dict(texts["reason"].drop_nulls().value_counts().iter_rows()))
    candidates = texts.filter(pl.col("reason").is_null()).select(
        "rank",
        "gist",
        "whole",
        (pl.col("positive").cast(pl.Int8) - pl.col("negative").cast(pl.Int8)).alias("sign"),
        "emoticons",
        *(name for name in messages.column_names if name not in ("quoted", "stars")),
    )
    rows = write_buckets(candidates, "rank", folder / CANDIDATES)
    return Outcome({CANDIDATES: rows}, dropped, seen)


def _unwanted(messages: pa.Table, own: Strings, settings: LabelSettings) -> dict[str, Any]:
    unwanted = {}
    if settings.since or settings.until:
        days = pl.Series(messages["created_at"]).dt.date().to_numpy()
        unwanted["no date"] = np.isnat(days)
        if settings.since:
            unwanted["before the date window"] = days < np.datetime64(settings.since)
        if settings.until:
            unwanted["after the date window"] = days > np.datetime64(settings.until)
    return {**unwanted, "deleted post": is_placeholder(own)}


def _texts(messages: pa.Table, settings: LabelSettings, lexicon: Lexicon) -> pl.DataFrame:
    """A row for the own words of each message, and one for each quoted part that counts."""
    plain = make_plain(Strings.of(messages["text"]), Strings.of(messages["quoted"]), apart=True)
    parts = np.diff(plain.offsets)
    source = np.repeat(np.arange(messages.num_rows), parts)
    is_quoted = np.ones(plain.texts.rows, np.bool_)
    is_quoted[plain.offsets[:-1]] = False
    kept = ~is_quoted | ((np.diff(plain.emoticons.offsets) > 0) & settings.chains)
    positive, negative = lexicon.sides(plain.emoticons)
    default = Lexicon.load()
    living = {*lexicon.signs(), *default.signs()} - {*default.aliases, *_RETIRED}

    # Hashing is the dearest step, so it is spared the texts that are sure to be dropped.
    hopeful = (positive != negative) | bool(
        settings.unlabelled or messages["stars"].null_count < len(messages)
    )
    ranks, gists, lengths = identify(plain.texts, settings.seed, kept & hopeful)
    joined = Strings.wrap(plain.texts.data, plain.texts.offsets[plain.offsets])
    wholes = identify(joined, only=parts > 1).loose_keys
    columns = {
        "rank": ranks,
        "gist": gists,
        "whole": np.where(parts[source] > 1, wholes[source], gists),
        "length": lengths,
        "text": plain.texts.to_arrow(),
        "emoticons": plain.emoticons.to_arrow(),
        "quoted": is_quoted,
        "positive": positive,
        "negative": negative,
        "living": plain.emoticons.has_any(living),
    }
    others = pl.DataFrame(messages.drop_columns(["text", "quoted"]))[source[kept]]
    texts = pl.DataFrame(columns).filter(kept).hstack(others)
    # A rating speaks for the own words only, and outranks their emoticons.
    stars = pl.col("stars")
    return texts.with_columns(pl.when(~pl.col("quoted")).then(stars)).with_columns(
        positive=(stars >= settings.positive_stars).fill_null(pl.col("positive")),
        negative=(stars <= settings.negative_stars).fill_null(pl.col("negative")),
    )


def _reason(settings: LabelSettings) -> pl.Expr:
    """Why a text is no candidate, or null. One with no polarity can still teach its emoticons."""
    positive, negative = pl.col("positive"), pl.col("negative")
    has_emoticon = pl.col("emoticons").list.len() > 0
    needs_polarity = ~has_emoticon | (settings.unlabelled == 0)
    reasons = {
        "middling stars": needs_polarity & ~positive & ~negative & pl.col("stars").is_not_null(),
        "no emoticon": ~has_emoticon & ~positive & ~negative,
        "no emoticon of the lexicon": needs_polarity & ~positive & ~negative,
        "emoticons of both polarities": needs_polarity & positive & negative,
        "near-empty": pl.col("length") < settings.min_length,
    }
    kinds = pl.Enum(list(reasons))
    return pl.coalesce(pl.when(test).then(pl.lit(name, kinds)) for name, test in reasons.items())
