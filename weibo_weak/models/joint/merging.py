"""One vocabulary for the ready model and a dump, so that a text is cut only once."""

import msgspec
import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from weibo_weak.text.buffers import StringLists, Strings
from weibo_weak.text.features import EMOTICON
from weibo_weak.text.folding import Folding
from weibo_weak.text.settings import TextSettings
from weibo_weak.text.vocabulary import (
    Vocabulary,
    count_features,
    only_emoticons,
    with_kind_names,
    without_emoticons,
)


def merged_text(ready: TextSettings, own: TextSettings) -> TextSettings:
    """The ready model's folding and grammar, with the user's lexicon and words."""
    assert ready.folding
    (user_words,) = ready.folding.apply(Strings.of([own.user_words])).to_list()
    kinds = tuple(dict.fromkeys([*ready.features, *own.features]))
    return msgspec.structs.replace(
        ready, lexicon=own.lexicon, user_words=user_words, features=kinds
    )


def merged(ready: Vocabulary, own: Vocabulary) -> tuple[Vocabulary, NDArray[np.int32]]:
    """`ready` followed by the features that only `own` has, and each one's id in `own`, or -1.

    Where folding makes several features of `own` into one, the commonest stands for them.
    """
    assert ready.text.folding
    features = _folded(pl.DataFrame(own.table).with_row_index("row"), ready.text.folding)
    features = features.filter(pl.col("key").is_first_distinct())
    known = pl.DataFrame({"key": ready.keys})
    shared = known.join(features, on="key", how="left", maintain_order="left")["row"]
    new = features.join(known, on="key", how="anti", maintain_order="left")
    table = pa.concat_tables([ready.table, new.drop("row").to_arrow().cast(ready.table.schema)])
    rows = pl.concat([shared, new["row"]]).cast(pl.Int32).fill_null(-1).to_numpy(writable=True)
    return Vocabulary(table, merged_text(ready.text, own.text)), rows


def _folded(features: pl.DataFrame, folding: Folding) -> pl.DataFrame:
    """Features spelled as folded texts have them. One that can no longer occur is left out."""
    tokens = pl.Series(folding.apply(Strings.of(features["token"].to_arrow())).to_arrow())
    is_changed = tokens != features["token"]
    changed = features.with_columns(token=tokens).filter(is_changed)
    spellings = Strings.of(changed["token"].unique().to_arrow())
    as_words = without_emoticons(StringLists.of_one(spellings))
    counted = [
        count_features(rows, kinds, np.zeros(spellings.rows))
        for rows, kinds in [
            (as_words, ["word", "character", "character_pair"]),
            (only_emoticons(spellings), [EMOTICON]),
        ]
    ]
    keys = pl.DataFrame(with_kind_names(pa.concat_tables(counted))).select("token", "kind", "key")
    changed = changed.drop("key").join(keys, on=["token", "kind"])
    return pl.concat([features.filter(~is_changed), changed]).sort("row")
