import subprocess
import sys
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from weibo_weak.text import page_markup
from weibo_weak.text.buffers import Strings
from weibo_weak.text.chains import split_chains
from weibo_weak.text.markup import clean, is_placeholder

CASES = [
    ("", "", ""),
    (" 早\u3000\n上\u200b好\xa0\x00", "早 上好", ""),
    ("好//@甲:对 // @乙:嗯／／＠丙:哦", "好", "//@甲:对 //@乙:嗯//@丙:哦"),
    ("//@甲:对", "", "//@甲:对"),
    ("看 http://t.cn/a @甲 a/@b", "看 http://t.cn/a @甲 a/@b", ""),
    ("好<img alt=[泪] src=a>//<a href='/n/甲'>@甲</a>:对", "好[泪]", "//@甲:对"),
    ('<IMG src="a" title="[心]">一<br/>二<img src=b><img alt="😄">', "[心]一 二😄", ""),
    ("1<2 >_< <VOGUE> <a walk to remember>", "1<2 >_< <VOGUE> <a walk to remember>", ""),
    ("&lt;b&gt;&#22909;&nbsp;a?x=1&copy=2&odd;", "<b>好 a?x=1&copy=2&odd;", ""),
    ("说来话长 ...全文//@甲:对 展开c", "说来话长", "//@甲:对"),
    ("请看全文", "请看全文", ""),
    ("神展开 求原图", "神展开 求原图", ""),
    ("晚霞\xa0[组图共3张]\xa0原图\xa0", "晚霞", ""),
    ("转发理由:好//@甲:对\n原始用户: 乙\n转发内容: 原文[泪]", "好", "//@甲:对"),
    ("原文[泪]转发理由:好", "好", ""),
    ("好//@甲:转发理由:无", "好", "//@甲:转发理由:无"),
    (":长文", "长文", ""),
    (":) 👩\u200d💻 甲\u200d乙", ":) 👩\u200d💻 甲乙", ""),
]
PIECES = [
    *"<>&;{%}/@ .…cd好\n\xa0\u200b",
    *(
        "<br>",
        "&amp;",
        "...",
        "全文",
        "展开",
        "收起",
        "原图",
        "[组图共2张]",
        "转发理由:",
        "转发内容:",
    ),
]


def cleaned(texts):
    own, quoted = clean(Strings.of(texts))
    return list(zip(own.to_list(), quoted.to_list(), strict=True))


@pytest.mark.parametrize(("raw", "own", "quoted"), CASES)
def test_message_is_cleaned(raw, own, quoted):
    assert cleaned([raw]) == [(own, quoted)]


def test_neighbours_in_a_column_change_nothing():
    assert cleaned([case[0] for case in CASES]) == [case[1:] for case in CASES]


@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=6).map("".join), max_size=20))
def test_messages_without_a_sign_of_markup_have_none(texts):
    column, every = Strings.of(texts), np.ones(len(texts), np.bool_)
    own, quoted = split_chains(column, every, page_markup.remove_markup(column, every))
    assert cleaned(texts) == list(zip(own.to_list(), quoted.to_list(), strict=True))


@pytest.mark.parametrize("piece", ["<img alt=[", "<a x=", "&a", "…", "/ ", "\n转发内容:", "展开c "])
def test_long_repetitive_message_takes_no_quadratic_time(piece):
    cleaned(["<br>"])
    start = time.process_time()
    cleaned(["<br>" + piece * 200_000])
    assert time.process_time() - start < 2


def test_placeholder_is_told_from_an_apology():
    texts = [
        "抱歉，此微博已被作者删除。查看帮助",
        "抱歉,作者已设置仅展示半年内微博",
        "抱歉，我迟到了",
        "",
    ]
    assert is_placeholder(Strings.of(texts)).tolist() == [True, True, False, False]


def test_ordinary_text_loads_no_dataframe_library():
    code = (
        "import sys; from weibo_weak.text.markup import Strings, clean;"
        "clean(Strings.of(['ok //@a:b']));"
        "print([name for name in ('polars', 'pandas', 'pyarrow.compute') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
