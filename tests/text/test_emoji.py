import polars as pl
import pytest

from weibo_weak.text.buffers import StringLists, Strings
from weibo_weak.text.emoji import may_have_emoji, split_emoji
from weibo_weak.text.lexicon import is_emoji
from weibo_weak.text.plain import from_raw

SCOTLAND = "🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f"


@pytest.mark.parametrize(
    ("raw", "text", "names"),
    [
        ("好👍🏽👍的", "好 的", ["👍", "👍"]),
        ("❤️ 爱 ❤︎", "爱", ["❤", "❤"]),
        ("🤦🏻‍♀️唉[泪]", "唉", ["泪", "🤦"]),
        ("全家👨‍👩‍👧‍👦福❤️‍🔥", "全家 福", ["👨‍👩‍👧‍👦", "❤‍🔥"]),
        (f"🇨🇳🇯🇵{SCOTLAND}", "", ["🇨🇳", "🇯🇵", SCOTLAND]),
        ("第1️⃣名有21⃣个", "第 名有2 个", ["1⃣", "1⃣"]),
        ("版权©️和©", "版权 和©", ["©"]),
        ("好\ufe0f的“引号”…①❶𠮷、", "好的“引号”…①❶𠮷、", []),
        ("", "", []),
    ],
)
def test_emoji_leave_a_text_as_whole_sequences(raw, text, names):
    plain = from_raw(["先有一行😀", raw, "\ufe0f"])
    texts, found = split_emoji(plain.texts, plain.emoticons)
    assert texts.to_list() == ["先有一行", text, ""]
    assert found.to_arrow().to_pylist() == [["😀"], names, []]


def test_every_emoji_of_unicode_is_found_and_no_han_character():
    characters = pl.Series([chr(point) for point in range(0x80, 0x21000) if point >> 11 != 0x1B])
    always = characters.filter(characters.str.contains(r"\p{Emoji_Presentation}"))
    with_selector = characters.filter(characters.str.contains(r"\p{Emoji}"))
    for written, bare in [(always, always), (with_selector + "\ufe0f", with_selector)]:
        texts, names = split_emoji(Strings.of(written), StringLists.empty(len(written)))
        assert (names.items.to_list(), len(texts.data)) == (bare.to_list(), 0)
    assert all(map(is_emoji, with_selector))
    assert not may_have_emoji(
        Strings.of(characters.filter(characters.str.contains(r"\p{Han}")))
    ).any()
