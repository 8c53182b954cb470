import msgspec
from hypothesis import given, settings
from hypothesis import strategies as st

from weibo_weak.text.buffers import Strings
from weibo_weak.text.folding import Folding

FOLDING = Folding.current()
TABLE = dict(zip(FOLDING.characters, FOLDING.replacements.split("\n"), strict=False))


def fold(*texts, folding=FOLDING):
    return folding.apply(Strings.of(texts)).to_list()


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text(st.characters(codec="utf-8") | st.sampled_from(FOLDING.characters))))
def test_the_kernel_replaces_as_str_translate_does(texts):
    assert fold(*texts) == [text.translate(str.maketrans(TABLE)) for text in texts]


def test_traditional_wide_and_styled_forms_become_plain_ones():
    assert fold("這裡很難過", "ＧＯＯＤ１２３", "𝓛𝓸𝓿𝓮É", "［淚］") == [
        "这里很难过",
        "good123",
        "loveé",
        "[泪]",
    ]


def test_simplified_text_and_emoji_are_left_alone():
    texts = ["什么时候着急干著名的后面。", "👍🏻❤️👨‍👩‍👧", ""]
    assert fold(*texts) == texts


def test_the_longest_replacement_has_room():
    longest = max(TABLE, key=lambda key: len(TABLE[key].encode()) / len(key.encode()))
    assert fold(longest * 1000) == [TABLE[longest] * 1000]


def test_a_stored_table_is_used_whatever_the_library_has():
    stored = msgspec.json.decode(msgspec.json.encode(Folding("甲", "乙丙\n")), type=Folding)
    assert fold("甲騙", folding=stored) == ["乙丙騙"]
