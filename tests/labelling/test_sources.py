import re
from collections import Counter
from pathlib import Path

import polars as pl
import pytest

import weibo_weak
from weibo_weak import InputError, RecipeError
from weibo_weak.labelling import labeller
from weibo_weak.store import buckets

BASE = ["今天真是好天气[哈哈]", "今天真是坏天气[怒]"]
RULES = """
[rules.joy]
keywords = ["开心", "Happy", "[耶]"]
hashtags = ["#小确幸#"]

[rules.Anger]
keywords = ["气死", "开心不起来"]
patterns = ["滚{2,}"]

[rules."恐惧"]
keywords = ["吓死", "😱"]
"""


def labels(rows):
    return dict(rows.select("text", "label").iter_rows())


def lines(manifest):
    return {(each["source"], each["label"]): each for each in manifest.statistics["sources"]}


def test_emoji_label_a_text_and_leave_it_as_emoticons_do(labelled):
    rows, _ = labelled(["到货了👍🏽很快❤️", "又迟到了🤦🏻‍♀️", "一家人👨‍👩‍👧出门", "说不清楚👍😡"])
    assert sorted(rows.select("text", "label", "emoticons", "labelled_by").rows()) == [
        ("一家人 出门", None, ["👨‍👩‍👧"], None),
        ("到货了 很快", "positive", ["❤", "👍"], "emoji"),
        ("又迟到了", "negative", ["🤦"], "emoji"),
        ("说不清楚", None, ["👍", "😡"], None),
    ]


def test_sources_that_disagree_give_no_label_unless_they_are_ranked(labelled):
    messages = [*BASE, "又哭又笑的[哈哈]😡", "两样都好啊[哈哈]👍"]
    rows, manifest = labelled(messages, unlabelled=0)
    assert manifest.dropped == {"sources disagree": 1}
    assert labels(rows)["两样都好啊"] == "positive"
    found = lines(manifest)["emoticons", "positive"]
    assert (found["texts"], found["coverage"], found["conflicts"], found["rows"]) == (3, 0.75, 1, 2)
    rows, _ = labelled(messages, priority=["emoji"])
    assert rows.filter(text="又哭又笑的").select("label", "labelled_by").row(0) == (
        "negative",
        "emoji",
    )


def test_each_source_and_class_is_compared_with_gold(labelled):
    gold = [
        {"text": "还不错的样子👍", "label": "positive", "stars": 5},
        {"text": "你可真行啊👍", "label": "negative", "stars": 1},
        {"text": "不想再来了[怒]", "label": "negative", "stars": 4},
    ]
    found = lines(labelled(BASE, gold=gold)[1])
    assert {key: (line["gold_agrees"], line["gold_rows"]) for key, line in found.items()} == {
        ("emoticons", "negative"): (1, 1),
        ("emoticons", "positive"): (0, 0),
        ("emoji", "negative"): (0, 0),
        ("emoji", "positive"): (1, 2),
        ("stars", "negative"): (1, 1),
        ("stars", "positive"): (1, 2),
    }


def test_rating_of_zero_is_no_rating(labelled):
    rated = {"没有打分的好事[哈哈]": 0, "没有打分的事": 0, "真的很难吃": 1}
    messages = [{"text": text, "stars": stars} for text, stars in rated.items()]
    rows, _ = labelled(messages)
    assert sorted(rows.select("label", "labelled_by").rows()) == [
        ("negative", "stars"),
        ("positive", "emoticons"),
    ]
    more = [{"text": "真的很好吃", "stars": 5}]
    assert labels(labelled(messages + more, lowest_stars=0)[0])["没有打分的事"] == "negative"


def test_ratings_that_never_reach_four_are_not_all_called_negative(labelled):
    messages = [{"text": f"第{n}件好事[赞]", "stars": n % 2} for n in range(400)]
    with pytest.raises(InputError, match="No rating reaches 4"):
        labelled(messages)


def test_meaning_follows_the_date_of_the_message(labelled):
    days = {"从前的眼泪[泪]": "2013-05-01", "现在的眼泪[泪]": "2024-05-01"}
    days |= {"从前的微笑[微笑]": "2013-05-01", "现在的微笑[微笑]": "2024-05-01"}
    rows, _ = labelled([*BASE, *({"text": text, "created_at": day} for text, day in days.items())])
    assert [labels(rows)[text[:5]] for text in days] == ["negative", None, None, "negative"]


def test_undated_dump_is_dated_by_the_company_that_its_emoticons_keep(labelled):
    old = [
        *BASE,
        "单独的眼泪[泪]",
        "有伴的眼泪[泪][允悲]",
        *(f"第{n}件好事[赞]" for n in range(30)),
    ]
    found = labels(labelled(old)[0])
    assert (found["单独的眼泪"], found["有伴的眼泪"]) == ("negative", None)
    new = old + [f"第{n}场演出[打call]" for n in range(10)]
    assert labels(labelled(new)[0])["单独的眼泪"] is None


def test_adverts_are_dropped_and_counted_unless_they_complain_or_have_a_rating(labelled):
    adverts = ["转发本条微博抽奖[爱你]", "新品上市，快来看[太开心]", "全场包邮啦[话筒]"]
    messages = [*BASE, *adverts, {"text": "包邮而且质量很好", "stars": 5}, "说好的包邮呢[怒]"]
    rows, manifest = labelled(messages)
    assert (manifest.dropped, rows.height) == ({"advert": 3}, 4)
    assert labelled(messages, adverts=True)[0].height == 7


def test_rules_give_any_classes_and_their_cues_leave_the_text(labelled):
    expected = {
        "今天很开心地出门": ("今天很 地出门", "joy"),
        "so HAPPY with my cat": ("so with my cat", "joy"),
        "#小确幸[超话]#喝到了奶茶": ("喝到了奶茶", "joy"),
        "终于放假了[耶]": ("终于放假了", "joy"),
        "开开心心过大年": ("过大年", "joy"),
        "怎么也开心不起来了": ("怎么也 了", "anger"),
        "你给我滚滚滚远点": ("你给我 远点", "anger"),
        "半夜有人敲门😱": ("半夜有人敲门", "恐惧"),
    }
    silent = ["我今天不开心啊", "unhappy with my dog", "not happy with my fish", "小确幸而已啦"]
    rows, manifest = labelled([*expected, *silent, "又开心又气死人"], RULES, sources="rules")
    assert labels(rows) == dict(expected.values())
    assert manifest.dropped == {"no keyword": 4, "rules of several classes": 1}


def test_negated_cue_gives_no_label_unless_it_is_a_keyword_itself(labelled):
    rules = '[rules.joy]\nkeywords = ["开心", "happy"]\n'
    rules += '[rules.sad]\nkeywords = ["不开心"]\npatterns = ["想哭|伤心"]'
    expected = {
        "今天特别开心呀": "joy",
        "the casino happy night out": "joy",
        "i am happy and not happy now": "joy",
        "今天不开心了啊": "sad",
        "昨天真的想哭啊": "sad",
    }
    silent = [
        "大家别伤心了",
        "其实没有那么开心",
        "今天不伤心了",
        "一点都不happy",
        "we are not very happy",
    ]
    rows, manifest = labelled([*expected, *silent, "so i don’t feel happy"], rules, sources="rules")
    assert sorted(rows["label"]) == sorted(expected.values())
    assert manifest.dropped == {"no keyword": 6}


def test_gold_is_kept_out_whether_or_not_it_has_the_cue(labelled):
    gold = [{"text": "今天很开心地出门", "label": "joy"}, {"text": "喝到了奶茶", "label": "joy"}]
    messages = ["今天很开心地出门", "#小确幸#喝到了奶茶", "开心地回家了", "真是气死人了"]
    _, manifest = labelled(messages, RULES, gold, sources="rules")
    assert manifest.dropped == {"in a gold or excluded file": 2}


def test_one_rare_class_among_many_does_not_cut_the_others_to_nothing(labelled):
    rules = "".join(f'[rules.c{n}]\nkeywords = ["第{n}类"]\n' for n in range(100))
    messages = [f"第{n}类的消息{n}号{k}" for n in range(100) for k in range(20 if n else 1)]
    rows, _ = labelled(messages, rules, sources="rules", balance=True)
    assert Counter(Counter(rows["label"]).values()) == {5: 99, 1: 1}


@pytest.mark.parametrize(
    ("lexicon", "sources", "cause"),
    [
        (None, "emojis", "`emojis` is no label source"),
        (None, "rules", "needs a lexicon file"),
        (RULES, "emoticons", "no effect without `rules`"),
        ('[rules.a]\npatterns = ["(?<=好)坏"]', "rules", "look-around"),
        ('[rules.a]\npatterns = ["哈*"]', "rules", "matches the empty text"),
        ('[rules.a]\nkeywords = ["@某人"]', "rules", "can never match"),
        ('[rules.a]\nkeyword = ["好"]', "rules", "unknown field `keyword`"),
        ('[rules.a]\nkeywords = ["好"]\n[rules.A]\nkeywords = ["坏"]', "rules", "are the same"),
        (
            "".join(f'[rules.c{n}]\nkeywords = ["好"]\n' for n in range(101)),
            "rules",
            "limit is 100",
        ),
    ],
    ids=range(9),
)
def test_source_that_cannot_work_is_refused(labelled, lexicon, sources, cause):
    with pytest.raises(RecipeError, match=cause):
        labelled(BASE, lexicon, sources=sources)


def test_scores_keep_their_probabilities_and_speak_for_the_whole_message(labelled):
    scored = {"转发//@甲:真是太好了": (0.1, 0.2, 0.7), "明天照常开会": (0.2, 0.5, 0.3)}
    names = ("p_负面", "p_中性", "p_正面")
    messages = [{"text": text, **dict(zip(names, p, strict=True))} for text, p in scored.items()]
    rows, manifest = labelled([*messages, "没有分数的事[怒]"], sources=["scores", "emoticons"])
    assert manifest.details["classes"] == {"negative": 1, "neutral": 1, "positive": 1}
    found = {text: rest for text, *rest in rows.select("text", "label", "probabilities").rows()}
    assert found == {
        "转发 真是太好了": ["positive", pytest.approx([0.1, 0.2, 0.7])],
        "明天照常开会": ["neutral", pytest.approx([0.2, 0.5, 0.3])],
        "没有分数的事": ["negative", None],
    }


def test_column_of_labels_is_read_as_gold_labels_are_and_is_suggested(labelled):
    messages = [{"text": f"第{n}条消息", "label": n % 3 - 1} for n in range(9)]
    with pytest.raises(InputError, match=r"label\.sources=scores"):
        labelled(messages)
    rows, _ = labelled(messages, sources=["emoticons", "scores"])
    assert [labels(rows)[f"第{n}条消息"] for n in range(3)] == ["negative", "neutral", "positive"]


def test_source_that_labels_nothing_adds_no_class(labelled):
    messages = [{"text": f"第{n}条消息", "label": ["sport", "food"][n % 2]} for n in range(4)]
    rows, manifest = labelled(messages, sources=["emoticons", "scores"])
    assert manifest.details["classes"] == {"food": 2, "sport": 2}
    assert rows.filter(label="sport")["probabilities"].to_list() == [[0, 1]] * 2


@pytest.mark.parametrize(
    "name", ["label", "rank", "length", "tokens", "reason", "source", "kept", "probabilities", "*"]
)
def test_kept_column_of_any_name_keeps_its_values_and_changes_no_label(write_jsonl, tmp_path, name):
    dump = write_jsonl("dump.jsonl", [{"text": text, name: text[4]} for text in BASE])
    settings = {"ingest.keep": [name]}
    weibo_weak.run(dump=dump, out=tmp_path / "run", settings=settings, until="encode")
    rows = pl.read_parquet(tmp_path / "run/tokens/*.parquet")
    stored = f"input_{name}" if name in ("label", "tokens", "probabilities") else name
    assert dict(zip(rows.get_column(stored), rows["label"], strict=True)) == {
        "好": "positive",
        "坏": "negative",
    }


def test_result_does_not_depend_on_how_many_candidates_are_read_at_once(
    sample, write_jsonl, tmp_path, monkeypatch
):
    copies = [write_jsonl(f"{n}.jsonl", [f"又中了一次奖[{'赞心'[n]}]"] * 50) for n in range(2)]
    weibo_weak.ingest([copies[0], sample["dump"], copies[1]], tmp_path / "messages")
    whole = weibo_weak.label(tmp_path / "messages", tmp_path / "whole")
    monkeypatch.setattr(buckets, "_PIECE_ROWS", 1)
    pieces = weibo_weak.label(tmp_path / "messages", tmp_path / "pieces")
    assert (pieces.parts, pieces.dropped) == (whole.parts, whole.dropped)
    rows = pl.read_parquet(tmp_path / "pieces/*.parquet").filter(text="又中了一次奖")
    assert rows["emoticons"].to_list() == [["心", "赞"]]


def test_source_shown_to_contributors_works_as_written(labelled, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/architecture.md").read_text("utf-8")
    module = {}
    exec(re.search(r"```python\n(.*?class Smileys.*?)```", page, re.S)[1], module)
    monkeypatch.setattr(labeller, "SOURCES", [*labeller.SOURCES, module["Smileys"]])
    rows, _ = labelled(["放假了啊^_^", "又加班了T_T"], sources="smileys")
    assert labels(rows) == {"放假了啊": "positive", "又加班了": "negative"}
