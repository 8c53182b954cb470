import random

import jieba
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from weibo_weak import InputError, Segmenter
from weibo_weak.text import dictionary

PIECES = [
    *(
        "今天 天气 的 了 研究生 命 起源 中华人民共和国 南京市长江大桥 T恤 C++ "
        "AT&T 卡拉OK 哈哈哈 龘 鿕 鿖 㐀"
    ).split(),
    *("3.14% 1. .5 a1.2b % + # & _ - ... ， 😄 𠮷 ９ é").split(),
    *["\r\n", "\r", "\n", " ", "\u3000", "\x00", "\uffff"],
]
han = st.characters(min_codepoint=0x4E00, max_codepoint=0x9FFF)
pieces = st.one_of(st.sampled_from(PIECES), han, st.characters(codec="utf-8"))


@given(st.lists(st.lists(pieces, max_size=30).map("".join), max_size=8))
def test_tokens_equal_jiebas_on_any_text(texts):
    assert Segmenter().cut(texts).to_pylist() == [jieba.lcut(text) for text in texts]


def test_tokens_equal_jiebas_on_runs_of_dictionary_words_and_their_fragments():
    jieba.initialize()
    chance, words = random.Random(0), list(jieba.dt.FREQ)
    texts = ["".join(chance.choices(words, k=12)) for _ in range(3000)]
    assert Segmenter().cut(texts).to_pylist() == [jieba.lcut(text) for text in texts]


def test_threads_do_not_change_the_tokens():
    chance = random.Random(0)
    texts = ["".join(chance.choices(PIECES, k=chance.randrange(40))) for _ in range(9000)] + [""]
    assert Segmenter(threads=2).cut(texts).equals(Segmenter(threads=1).cut(texts))


@pytest.mark.parametrize(
    "column",
    [
        pa.array(["甲", "今天下雨", None, ""]).slice(1),
        pa.chunked_array([["今天下雨"], [None, ""]]),
        pa.array(["今天下雨", None, ""]).dictionary_encode(),
        pl.Series(["今天下雨", None, ""]),
    ],
)
def test_sliced_chunked_and_null_columns_are_read_rightly(column):
    assert Segmenter().cut(column).to_pylist() == [["今天", "下雨"], [], []]


def test_user_dictionary_acts_as_in_jieba(tmp_path, monkeypatch):
    path = tmp_path / "words.txt"
    path.write_text(
        "\ufeff蓝瘦香菇\r\n给力 90000 a\n杭研 0\n今天天气 0\nmate60\n", encoding="utf-8"
    )
    texts = ["今天天气蓝瘦香菇", "他来到了网易杭研大厦", "买了mate60pro太给力了"]
    found = Segmenter([path]).cut(texts).to_pylist()
    assert not jieba.finalseg.Force_Split_Words
    monkeypatch.setattr(jieba.finalseg, "Force_Split_Words", set())
    oracle = jieba.Tokenizer()
    with path.open("rb") as file:
        oracle.load_userdict(file)
    assert found == [oracle.lcut(text) for text in texts]
    assert "蓝瘦香菇" in found[0]
    assert "杭研" not in found[1]


def test_damaged_cached_tables_are_built_again(tmp_path, monkeypatch):
    monkeypatch.setattr(dictionary.platformdirs, "user_cache_path", lambda name: tmp_path)
    whole = dictionary._load.__wrapped__("")
    (cached,) = tmp_path.iterdir()
    cached.write_bytes(cached.read_bytes()[:-1000])
    assert (dictionary._load.__wrapped__("").trie == whole.trie).all()


@pytest.mark.parametrize("texts", ["一句话", [1, 2], pa.array([1])])
def test_what_is_not_a_column_of_texts_is_refused(texts):
    with pytest.raises(InputError, match="Expected"):
        Segmenter().cut(texts)
