"""Which features of a vocabulary are words for an emotion, such as fear or surprise."""

import tomllib
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from weibo_weak.text.vocabulary import Vocabulary


def emotion_of_each_feature(vocabulary: Vocabulary) -> tuple[NDArray[np.int64], int]:
    """The number of each feature's emotion, or -1, and how many emotions there are."""
    lists = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    entries = [
        (word, _kind(word), number)
        for number, words in enumerate(lists.values())
        for word in words.split()
    ]
    words = pl.DataFrame(entries, ["token", "kind", "emotion"], orient="row")
    features = pl.DataFrame(vocabulary.table.select(["token", "kind"])).with_row_index()
    found = features.join(words, on=["token", "kind"])
    emotions = np.full(len(vocabulary), -1)
    emotions[found["index"].to_numpy()] = found["emotion"].to_numpy()
    return emotions, len(lists)


def _kind(word: str) -> str:
    """One or two characters are found inside longer words too."""
    return (
        "word"
        if word.isascii() or len(word) > 2
        else ["character", "character_pair"][len(word) - 1]
    )
