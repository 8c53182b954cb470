"""Keeping what identifies a person out of vocabularies, since models get shared."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

# Phone, identity, card and account numbers all have seven digits or more.
_LONG_NUMBER = r"[0-9]{7}"
# Plain text loses an ordinary @name anyway. These are what would be left: the start of an e-mail
# address, a WeChat id, a name after a full-width sign, and a name that runs on into the sentence.
_ADDRESS = (
    r"[A-Za-z0-9._%+-]+[@＠][A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)*\.(?:[a-z]{2}|com|net|org|edu|gov|info)"
    r"|wxid_[A-Za-z0-9]+|＠[\p{Han}A-Za-z0-9_·-]{1,15}|@[\p{Han}A-Za-z0-9_·-]{31}|@\p{Han}{16}"
)
# Every address has one of these. They start with fixed characters, which are far quicker to find.
_SIGN_OF_ADDRESS = r"@[A-Za-z0-9-]+\.|wxid_|＠|@[^ :]{16}"


def without_addresses(texts: pa.Array) -> pa.Array:
    """Raw or cleaned texts with a space for each e-mail address and unusual @name."""
    import polars as pl

    column = pl.Series(texts)
    rows = column.str.contains(_SIGN_OF_ADDRESS).arg_true()
    if rows.is_empty():
        return texts
    blanked = column.gather(rows).str.replace_all(_ADDRESS, " ")
    return column.scatter(rows, blanked).rechunk().to_arrow()


def has_long_number(tokens: pa.ChunkedArray) -> pa.ChunkedArray:
    """Which features spell a long number."""
    return pc.match_substring_regex(tokens, _LONG_NUMBER)


def without_long_numbers(features: pa.Table) -> pa.Table:
    """The rows of a vocabulary that may be shared."""
    return features.filter(pc.invert(has_long_number(features["token"])))


def with_long_numbers_hidden(features: pa.Table) -> pa.Table:
    """A vocabulary of format version 1, whose ids must stay, with no trace of its long numbers."""
    hidden = has_long_number(features["token"])
    if not pc.any(hidden).as_py():
        return features
    # A phone number could be worked out from its hash, so the key goes too.
    unused_keys = np.random.default_rng(0).integers(2**64, size=len(hidden), dtype=np.uint64)
    for name, blank in (("token", ""), ("key", unused_keys)):
        column = pc.if_else(hidden, blank, features[name])
        features = features.set_column(features.schema.get_field_index(name), name, column)
    return features
