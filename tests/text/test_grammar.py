import pytest

from weibo_weak.network import sequences
from weibo_weak.network.sequences import NEGATIONS, SKIPPED
from weibo_weak.text.buffers import Strings
from weibo_weak.text.grammar import Grammar
from weibo_weak.text.segmenter import tokenize


def states(*texts):
    tokens = tokenize(Strings.of(texts))
    return dict(zip(tokens.items.to_list(), Grammar.current().states(tokens).tolist(), strict=True))


@pytest.mark.parametrize(
    ("text", "word", "negation"),
    [
        ("我很喜欢", "喜欢", "AFFIRMED"),
        ("一点也不喜欢", "喜欢", "NEGATED"),
        ("没有那么喜欢", "喜欢", "NEGATED"),
        ("从不喜欢下雨", "下雨", "AFTER_NEGATED"),
        ("不是不喜欢", "喜欢", "NEGATED_TWICE"),
        ("不,喜欢", "喜欢", "AFFIRMED"),
        ("没有 喜欢", "喜欢", "NEGATED"),
        ("不好 喜欢", "喜欢", "AFFIRMED"),
        ("不得不喜欢", "喜欢", "AFFIRMED"),
        ("i don't really like it", "like", "NEGATED"),
    ],
)
def test_a_negator_reaches_the_next_content_word_of_its_clause(text, word, negation):
    assert states(text)[word] % NEGATIONS == getattr(sequences, negation)


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("漂亮,便宜", ("PLAIN", "PLAIN")),
        ("漂亮但是便宜", ("BEFORE_TURN", "AFTER_TURN")),
        ("好,但是漂亮,不过便宜", ("BEFORE_TURN", "AFTER_TURN")),
        ("虽然漂亮,便宜", ("CONCEDED", "PLAIN")),
        ("漂亮,就是便宜", ("BEFORE_TURN", "AFTER_TURN")),
        ("漂亮就是便宜", ("PLAIN", "PLAIN")),
        ("#漂亮但是好#便宜", ("TOPIC", "PLAIN")),
        ("漂亮,便宜,但是", ("PLAIN", "PLAIN")),
    ],
)
def test_words_know_their_side_of_a_contrast(text, parts):
    found = states(text)
    expected = [getattr(sequences, part) for part in parts]
    assert [found[word] // NEGATIONS for word in ("漂亮", "便宜")] == expected


def test_no_state_reaches_into_the_next_text():
    assert states("虽然不", "喜欢", "但是好")["喜欢"] == 0


def test_a_text_that_the_site_wrote_has_no_tokens():
    assert set(states("转发微博", "repost!", "分享图片 ").values()) == {SKIPPED}
    assert SKIPPED not in states("转发微博真开心").values()
