"""Odd texts through every text kernel. Under `make test-bounds`, a stray index raises too.

Buffers are sized for a whole batch, so they are tightest for one text that repeats one piece.
"""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from weibo_weak import Segmenter, SentimentClassifier
from weibo_weak.text import features
from weibo_weak.text.features import KINDS
from weibo_weak.text.folding import Folding
from weibo_weak.text.grammar import Grammar
from weibo_weak.text.identity import gold_identities
from weibo_weak.text.lexicon import Lexicon
from weibo_weak.text.plain import from_raw
from weibo_weak.text.segmenter import tokenize
from weibo_weak.text.settings import TextSettings

FOLDING, GRAMMAR = Folding.current(), Grammar.current()
MODELS = Path(__file__).parents[1] / "fixtures/v1"
# Whole and cut-off marks, characters of every width, and those at the ends of tables.
PIECES = [
    *" \n\t\x00\x7f\xa0\u3000\u200b\u200d\ufeff\uffff\U00020000\U000323af\U0010ffff",
    *"[]@/:：／＠#<>&;.%+-_?…aZ09éİßΣ㍿ﷺＡ好不龥鿿㐀這😄",
    *"[泪] [a] [哈哈 [] //@ //@甲: //@a ／／＠ @甲 回复@甲: #话题# 👩\u200d💻 1.5%".split(),
    *"http http:// https://t.cn/a HTTP://A www. t.cn/ O网页链接 的微博视频".split(),
    *"<br> <a <img alt=[泪]> &amp; &#0; &#x10ffff; {% 转发理由: 转发内容: ...全文 展开c".split(),
    *"中华人民共和国 但是 不满意 今天天气 杭研 抱歉，此微博已被作者删除".split(),
]
piece = st.sampled_from(PIECES) | st.characters(codec="utf-8")
phrase = st.lists(piece, max_size=8).map("".join)
# The scanner reads 64 bytes at a time, and the last few one by one.
padded = st.builds(lambda size, end: "x" * size + end, st.integers(55, 70), phrase)
repeated = st.builds(
    lambda start, part, times: start + part * times, phrase, phrase, st.integers(1, 70)
)
batches = st.lists(phrase | padded | repeated, max_size=5)


def plain_rows(texts, apart):
    plain = from_raw(texts, apart=apart)
    parts = list(zip(plain.texts.to_list(), plain.emoticons.to_arrow().to_pylist(), strict=True))
    return [parts[plain.offsets[row] : plain.offsets[row + 1]] for row in range(len(texts))]


@given(batches, st.booleans())
def test_plain_text_is_utf_8_and_does_not_depend_on_its_neighbours(texts, apart):
    assert plain_rows(texts, apart) == [plain_rows([text], apart)[0] for text in texts]
    assert list(gold_identities(texts)) == [gold_identities([text])[0] for text in texts]


@given(batches)
def test_tokens_spell_their_text_even_in_a_slice_of_a_column(texts):
    column = pa.array(["前", *texts, "后"])[1:-1]
    assert ["".join(tokens) for tokens in Segmenter().cut(column).to_pylist()] == texts


@given(batches, st.sets(st.sampled_from(KINDS), min_size=1))
def test_every_feature_that_is_counted_is_found_again(texts, kinds):
    rows = TextSettings(Lexicon.load()).segment(texts)
    counts = features.count(rows, kinds, np.zeros(len(texts), np.int64), 1)
    ids, _ = features.look_up(rows, features.kind_mask(kinds), features.build_index(counts.keys))
    assert len(counts.tokens.to_list()) == len(counts.keys)
    assert list(np.bincount(ids, minlength=len(counts.keys))) == list(counts.documents[:, 0])


@given(batches)
def test_folded_tokens_get_states_that_do_not_depend_on_their_neighbours(texts):
    def states(some):
        return list(GRAMMAR.states(tokenize(FOLDING.apply(from_raw(some).texts))))

    assert states(texts) == [state for text in texts for state in states([text])]


@pytest.fixture(scope="module", params=["model", "paper-model"])
def classifier(request):
    return SentimentClassifier.load(MODELS / request.param)


@given(texts=batches.filter(len))
def test_score_does_not_depend_on_its_neighbours(classifier, texts):
    together = classifier.predict_proba(texts)
    alone = np.concatenate([classifier.predict_proba([text]) for text in texts])
    assert together == pytest.approx(alone, abs=1e-6)
    assert together.sum(axis=1) == pytest.approx(1)
    assert len(classifier.explain(texts)) == len(texts)


@pytest.mark.parametrize("times", [1, 2, 100])
def test_text_of_one_piece_fits_its_buffers(classifier, times):
    for text in (piece * times for piece in PIECES):
        assert len(plain_rows([text], apart=True)) == 1
        assert np.isfinite(classifier.predict_proba([text])).all()
