"""No cue reaches the features of a distant row, however the cues are strung together."""

import polars as pl
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from weibo_weak import load_recipe
from weibo_weak.labelling.candidates import find_candidates
from weibo_weak.labelling.labeller import Labeller
from weibo_weak.text.buffers import Strings
from weibo_weak.text.features import KINDS, count
from weibo_weak.text.lexicon import Lexicon
from weibo_weak.text.markup import clean
from weibo_weak.text.rules import Rule
from weibo_weak.text.segmenter import tokenize
from weibo_weak.text.vocabulary import without_emoticons

RULES = {"joy": Rule(("开心", "sad"), ("好运",)), "anger": Rule(patterns=("滚{2,}",))}
PIECES = [
    *"开心滚#的天气好运 ",
    *("开心", "#好运#", "滚滚", "sad", "[哈哈]", "[怒]", "//@甲:", "@乙 ", "今天出门了"),
    *("👍", "👍🏽", "❤️", "🤦‍♀️", "👨‍👩‍👧", "🇨🇳", "1️⃣", "\u200d", "\ufe0f", "🏽"),
]
LABELLER = Labeller(
    load_recipe(None, {"label.sources": ["rules", "emoticons", "emoji"], "label.min_length": 1}),
    lexicon=Lexicon(("哈哈", "👍"), ("怒", "🤦"), rules=RULES),
)
CUE = r"开心|滚滚|#好运#|(?-u:\b)sad(?-u:\b)|[哈怒\p{Extended_Pictographic}\p{Emoji_Modifier}\ufe0f\u200d\u20e3🇨🇳]"  # noqa: E501


@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=12).map("".join), min_size=1))
def test_no_cue_is_left_in_a_text_or_among_its_features(raw):
    own, quoted = clean(Strings.of(raw))
    empty = {"id": pa.string(), "created_at": pa.timestamp("us"), "stars": pa.float64()}
    columns = {name: pa.nulls(len(raw), kind) for name, kind in empty.items()}
    messages = pa.table({"text": own.to_arrow(), "quoted": quoted.to_arrow(), **columns})
    table, chosen, dropped, votes = find_candidates(messages, [], LABELLER)
    rows = pl.DataFrame(table).filter(chosen)
    assert rows.height + dropped.total() == len(raw) + votes.quoted

    tokens = without_emoticons(tokenize(Strings.of(rows["text"].to_arrow())))
    features = count(tokens, KINDS, pl.zeros(rows.height, eager=True).to_numpy(), 1).tokens
    for texts in (rows["text"], pl.Series(features.to_arrow())):
        assert texts.filter(texts.str.contains(CUE)).to_list() == []
