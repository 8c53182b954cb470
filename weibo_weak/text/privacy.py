"""Keeping what identifies a person out of vocabularies, since models get shared."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from weibo_weak.jit import kernel, lowest_bit, unsigned
from weibo_weak.scanning import WIDTH, openings, places
from weibo_weak.text.buffers import Bytes, Offsets, Strings, character_at

# Phone, identity, card and account numbers all have seven digits or more.
_LONG_NUMBER = r"[0-9]{7}"
# Plain text loses an ordinary @name anyway. These are what would be left: the start of an e-mail
# address, a WeChat id, a name after a full-width sign, and a name that runs on into the sentence.
_ADDRESS = (
    r"[A-Za-z0-9._%+-]+[@＠][A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)*\.(?:[a-z]{2}|com|net|org|edu|gov|info)"
    r"|wxid_[A-Za-z0-9]+|＠[\p{Han}A-Za-z0-9_·-]{1,15}|@[\p{Han}A-Za-z0-9_·-]{31}|@\p{Han}{16}"
)
_AT, _SPACE, _COLON, _POINT, _W, _LINE = b"@ :.w_"
_OPENINGS = openings(["@", "＠", "wxi"])
_LONG_NAME = 16


def without_addresses(texts: Strings) -> Strings:
    """Raw or cleaned texts with a space for each e-mail address and unusual @name."""
    import polars as pl

    rows = np.zeros(texts.rows, np.bool_)
    _find_signs(*texts, rows)
    if not rows.any():
        return texts
    blanked = pl.Series(texts.only(rows).to_arrow()).str.replace_all(_ADDRESS, " ")
    return texts.replaced(rows, Strings.of(blanked.to_arrow()))


@kernel
def _find_signs(data: Bytes, offsets: Offsets, found: NDArray[np.bool_]) -> None:
    """Every address has ＠, or `wxid_`, or an @ before a word that is long or has a point."""
    row = 0
    for start in range(0, len(data), WIDTH):
        bits = places(data, start, _OPENINGS)
        while bits:
            at, bits = start + lowest_bit(bits), bits & bits - unsigned(1)
            while offsets[unsigned(row + 1)] <= at:
                row += 1
            stop = offsets[row + 1]
            if data[at] != _AT:
                is_id = data[at] == _W and at + 4 < stop and data[at + 4] == _LINE
                found[row] |= is_id or character_at(data, at)[0] == 0xFF20
                continue
            for _ in range(_LONG_NAME):
                at += character_at(data, at)[1]
                if at == stop or data[at] == _SPACE or data[at] == _COLON or data[at] == _POINT:
                    found[row] |= at < stop and data[at] == _POINT
                    break
            else:
                found[row] = True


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
