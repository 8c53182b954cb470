"""A quick search picks the texts that a slow pattern is run on. It must miss none."""

import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from weibo_weak.text import markup, page_markup, privacy
from weibo_weak.text.buffers import Strings


def texts_of(*pieces):
    return st.lists(st.lists(st.sampled_from(pieces), max_size=9).map("".join), min_size=1)


@given(
    texts_of(
        "@", "＠", "a", "a-1@qq", ".", ".com", "wxid_", "名字很长的人名字", "abcdefgh·_", " ", ":"
    )
)
def test_every_address_is_blanked(texts):
    expected = pl.Series(texts).str.replace_all(privacy._ADDRESS, " ").to_list()
    assert privacy.without_addresses(Strings.of(texts)).to_list() == expected


@given(texts_of("O", "网页链接", "L", "L某人", "的微博视频", "的秒拍视频", "视频", " "))
def test_every_link_stub_is_removed(texts):
    expected = pl.Series(texts).str.replace_all(page_markup._LINK_STUB, "").to_list()
    assert markup.without_link_stubs(Strings.of(texts)).to_list() == expected
