import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from weibo_weak import RecipeError
from weibo_weak.text.buffers import Strings
from weibo_weak.text.identity import gold_identities, identify
from weibo_weak.text.lexicon import Lexicon
from weibo_weak.text.plain import from_raw

PIECES = [
    *(
        "好 ， 。 a [泪] @甲: ＠ //@ ／／＠ http://a.b HtTp://c wwW.a t.Cn/x <br> "
        "&lt; ...全文 展开c [组图共2张]"
    ).split(),
    *" \n\u3000\u200b\ufeff\xa0\x7f\u2028\ue627",
]


def plain(text, apart=False):
    found = from_raw([text], apart=apart)
    return found.texts.to_list(), found.emoticons.to_arrow().to_pylist()


@pytest.mark.parametrize(
    ("raw", "text", "emoticons"),
    [
        ("哈哈真好[哈哈][Good]", "哈哈真好", ["哈哈", "good"]),
        ("回复@小明:好的 @a_b 明天见", "好的 明天见", []),
        ("看HTTP://t.cn/aB1[赞]这个 www.example.com/x", "看 这个", ["赞"]),
        ("好吃www", "好吃www", []),
        ("#示例[超话]# 照片[10张][视频]", "#示例 # 照片", []),
        ("[[哈哈]哈哈]", "[ 哈哈]", ["哈哈"]),
        ("[这是一句，不是表情] []", "[这是一句，不是表情] []", []),
        (
            "@这个名字没有空格所以一直连到了句子的最后面",
            "这个名字没有空格所以一直连到了句子的最后面",
            [],
        ),
        ("同意//@甲 :太好了[赞]//@乙：一般", "同意 太好了 一般", ["赞"]),
    ],
)
def test_emoticons_mentions_and_links_leave_the_text(raw, text, emoticons):
    assert plain(raw) == ([text], [emoticons])


def test_each_quoted_part_keeps_its_own_emoticons():
    assert plain("//@甲:好[赞]//@乙:差[怒]", apart=True) == (["", "好", "差"], [[], ["赞"], ["怒"]])


@given(
    st.lists(st.sampled_from([*"[]@/: 哈a", "[泪]", "//@", "http://", "回复", "😄"])).map("".join)
)
def test_no_emoticon_survives_and_spaces_are_single(raw):
    for text in plain(raw)[0] + plain(raw, apart=True)[0]:
        assert not re.search(r"\[(\w){1,12}\]|  |^ | $", text)


def test_repeats_ignore_punctuation_and_gists_ignore_digits_too():
    ranks, gists, lengths = identify(Strings.of(["今天真好！", "今天 真好", "今天真好2", "ok 666"]))
    assert ranks[0] == ranks[1] != ranks[2]
    assert gists[0] == gists[2] != gists[3]
    assert lengths.tolist() == [4, 4, 5, 2]


def test_paper_lexicon_has_22_names_and_the_default_has_them_all():
    paper, default = Lexicon.load("paper"), Lexicon.load()
    assert len(paper.signs()) == 22
    assert paper.signs().items() < default.signs().items()
    assert "微笑" not in default.signs()


def test_lexicon_file_may_have_brackets_and_capitals(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text('positive = ["[OK]"]\nnegative = ["伤心"]', encoding="utf-8")
    assert Lexicon.load(path).signs() == {"ok": 1, "伤心": -1}
    path.write_text(Lexicon.load().to_toml(), encoding="utf-8")
    assert Lexicon.load(path) == Lexicon.load()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('positive = ["泪"]\nnegative = ["泪"]', "both positive and negative"),
        ('positive = [":)"]\nnegative = ["泪"]', "cannot be an emoticon"),
        ('positive = ["赞"]', "negative"),
    ],
)
def test_bad_lexicon_names_the_cause(tmp_path, content, cause):
    (tmp_path / "bad.toml").write_text(content, encoding="utf-8")
    with pytest.raises(RecipeError, match=cause):
        Lexicon.load(tmp_path / "bad.toml")


@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=60).map("".join), max_size=5))
def test_text_gives_the_same_result_wherever_it_lies_in_a_column(texts):
    # The end of a buffer is scanned byte by byte, and the rest 64 bytes at a time.
    together = from_raw([*texts, "末" * 30]).texts.to_list()[:-1]
    assert together == [plain(text)[0][0] for text in texts]


def test_emoticons_and_emoji_tell_only_the_shortest_gold_texts_apart():
    short = gold_identities(["😀", "😭", "？？？", "到货了[泪]", "到货了[哈哈]", ""])
    assert len(set(short)) == 6
    assert len(set(gold_identities(["今天天气真好", "今天天气真好[doge]！"]))) == 1
