from collections import Counter
from itertools import pairwise

import jieba
import polars as pl
import pytest

from weibo_weak import InputError, encode, load_recipe, segment, vocab
from weibo_weak.text.plain import from_raw


def parts(folder):
    return pl.read_parquet(folder / "*.parquet")


def naive_features(text):
    words = [word for word in jieba.lcut(text) if word != " "]
    characters = "".join(words)
    return {
        *((word, "word") for word in words),
        *((" ".join(pair), "word_pair") for pair in pairwise(words)),
        *((character, "character") for character in characters),
        *(("".join(pair), "character_pair") for pair in pairwise(characters)),
    }


def test_segment_adds_jiebas_tokens_to_each_row(default_run):
    rows = parts(default_run / "tokens")
    assert rows.drop("tokens").equals(parts(default_run / "distant"))
    assert rows["tokens"].to_list() == [jieba.lcut(text) for text in rows["text"]]


@pytest.mark.parametrize(("recipe", "size"), [("paper", 60), (None, 700), (None, 100_000)])
def test_vocabulary_equals_a_naive_count(default_run, sample, tmp_path, recipe, size):
    recipe = load_recipe(recipe, {"vocab.size": size, "vocab.min_count": 1})
    vocab(default_run / "tokens", tmp_path / "vocab", gold=sample["gold"], recipe=recipe)

    gold = pl.read_csv(sample["gold"])
    rows = parts(default_run / "distant").select("text", "label").rows()
    rows += zip(from_raw(gold["text"]).texts.to_list(), gold["label"], strict=True)
    counts = {label: Counter() for label in ("negative", "positive", None)}
    for text, label in rows:
        counts[label].update(f for f in naive_features(text) if f[1] in recipe.vocab.features)
    total = sum(counts.values(), Counter())
    kinds = ["word", "word_pair", "character", "character_pair"]
    best = sorted(total, key=lambda f: (-total[f], f[0], kinds.index(f[1])))[:size]
    expected = [(*f, total[f], counts["negative"][f], counts["positive"][f]) for f in best]
    assert parts(tmp_path / "vocab").drop("key").rows() == expected


def test_shards_hold_each_rows_known_features_once(default_run, tmp_path):
    vocab(default_run / "tokens", tmp_path / "vocab", recipe=load_recipe(None, {"vocab.size": 300}))
    encode(default_run / "tokens", tmp_path / "vocab", tmp_path / "shards")
    ids = {f: n for n, f in enumerate(parts(tmp_path / "vocab").select("token", "kind").rows())}
    distant, shards = parts(default_run / "distant"), parts(tmp_path / "shards")
    expected = [
        sorted(ids[f] for f in naive_features(text) if f in ids) for text in distant["text"]
    ]
    assert shards["features"].list.sort().to_list() == expected
    codes = {"negative": 0, "positive": 1, None: None}
    assert shards["label"].to_list() == [codes[label] for label in distant["label"]]


def test_no_emoticon_is_a_distant_feature(default_run):
    # The sample has these only between brackets.
    assert not parts(default_run / "vocab")["token"].str.contains(r"\[|嘻|蜡|泪|good").any()


def test_user_words_reach_the_tokens_and_cannot_be_mixed_up(default_run, tmp_path):
    (tmp_path / "words.txt").write_text("楼下的面馆\n", encoding="utf-8")
    recipe = load_recipe(None, {"segment.dictionaries": tmp_path / "words.txt"})
    segment(default_run / "distant", tmp_path / "tokens", recipe=recipe)
    assert "楼下的面馆" in parts(tmp_path / "tokens")["tokens"].explode()
    with pytest.raises(InputError, match="different user dictionaries"):
        encode(tmp_path / "tokens", default_run / "vocab", tmp_path / "shards")
