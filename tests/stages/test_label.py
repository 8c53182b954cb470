import random
import re
from collections import Counter

import polars as pl
import pytest

from weibo_weak import InputError, Runtime, ingest, label, load_recipe

BASE = ["今天真是好天气[哈哈]", "今天真是坏天气[泪]"]


@pytest.fixture
def distant(tmp_path, write_jsonl):
    """Labels the given messages, and returns the rows and the manifest."""

    def make(messages, recipe="paper", exclude=(), **settings):
        recipe = load_recipe(recipe, {f"label.{key}": value for key, value in settings.items()})
        ingest(write_jsonl("dump.jsonl", messages), tmp_path / "messages")
        manifest = label(tmp_path / "messages", tmp_path / "out", exclude=exclude, recipe=recipe)
        return pl.read_parquet(tmp_path / "out/*.parquet"), manifest

    return make


def labels(rows):
    return dict(rows.select("text", "label").iter_rows())


def many(positive, negative):
    good = [f"第{number}件好事[赞]" for number in range(positive)]
    return good + [f"第{number}件坏事[怒]" for number in range(negative)]


def test_every_dropped_message_is_counted_under_its_reason(distant):
    dropped = {
        "no emoticon": ["没有表情的一句话", "", "别人的话//@甲:太高兴了啊[哈哈]"],
        "no emoticon of the lexicon": ["别的表情而已[doge]", "繁体不算数啊[淚]"],
        "emoticons of both polarities": ["又哭又笑的[哈哈][泪]"],
        "near-empty": ["好[赞]", "@某某某 http://t.cn/abcdef [赞]"],
        "deleted post": ["抱歉，此微博已被作者删除。[泪]"],
        "repeat": ["今天真是好天气！！[嘻嘻]"],
        "seen with both labels": ["说不清楚的事[赞]", "说不清楚的事[怒]"],
        "beyond the sample": ["多出来的好事[赞]"],
    }
    messages = BASE + [text for texts in dropped.values() for text in texts]
    rows, manifest = distant(messages)
    assert manifest.dropped == {reason: len(texts) for reason, texts in dropped.items()}
    assert (manifest.rows_in, manifest.rows_out) == (len(messages), 2) == (len(messages), len(rows))


def test_emoticons_mentions_and_links_are_gone_but_the_plain_word_stays(distant):
    rows, _ = distant(["哈哈真是好[哈哈][doge]@小明 http://t.cn/a", BASE[1]])
    assert labels(rows) == {"哈哈真是好": "positive", "今天真是坏天气": "negative"}
    assert rows.filter(label="positive")["emoticons"].to_list() == [["doge", "哈哈"]]


def test_default_recipe_labels_quoted_parts_and_keeps_the_rest_unlabelled(distant):
    messages = ["我也这么想//@甲:真是太难过了[淚]", "又好气又好笑[doge]", *many(2, 0)]
    rows, _ = distant(messages, recipe=None)
    assert Counter(rows["label"]) == {"positive": 1, "negative": 1, None: 2}
    assert labels(rows)["真是太难过了"] == "negative"
    assert rows.filter(label="negative")["emoticons"].to_list() == [["泪"]]


@pytest.mark.parametrize(
    "gold",
    [
        "三星手机只要2999元",
        "三星手机只要1999元！",
        "转了//@甲:三星手机只要2999元",
        "三星手机只要2999元 真的吗",
    ],
)
def test_gold_text_never_becomes_a_distant_row(distant, write_jsonl, gold):
    messages = [*BASE, "三星手机只要2999元[赞]//@乙:真的吗", "另一件坏事啊[怒]"]
    rows, manifest = distant(messages, exclude=write_jsonl("gold.jsonl", [gold]))
    assert not rows["text"].str.contains("三星").any()
    assert manifest.dropped["in a gold or excluded file"] == 1


def test_short_class_sets_the_size_and_the_summary_says_so(distant):
    rows, manifest = distant(many(300, 100))
    assert Counter(rows["label"]) == {"positive": 100, "negative": 100}
    assert "balanced at 100" in " ".join(manifest.notes)


def test_classes_are_mixed_to_the_very_end(distant):
    rows, _ = distant(many(3000, 300))
    assert 35 < (rows.tail(100)["label"] == "positive").sum() < 65


def test_samples_nest_follow_the_seed_and_ignore_the_order_of_the_dump(distant):
    messages = many(200, 200) + [f"第{number}件好事！[心]" for number in range(100)]
    small, large = (distant(messages, per_class=size)[0] for size in (20, 80))
    assert set(small["text"]) < set(large["text"])
    assert set(distant(messages, per_class=20, seed=1)[0]["text"]) != set(small["text"])
    random.Random(0).shuffle(messages)
    assert distant(messages, per_class=80)[0].drop("id").equals(large.drop("id"))


def test_date_window_includes_its_last_day(distant):
    days = ["2013-04-30 23:59", "2013-05-01 00:00", "2013-06-30 23:59", "2013-07-01 00:00", None]
    texts = ["太早的好事[赞]", *BASE, "太晚的好事[赞]", "没有日期的事[赞]"]
    messages = [{"text": text, "created_at": day} for text, day in zip(texts, days, strict=True)]
    rows, manifest = distant(messages, since="2013-05-01", until="2013-06-30")
    assert len(rows) == 2
    assert manifest.dropped == {
        "before the date window": 1,
        "after the date window": 1,
        "no date": 1,
    }


def test_stars_stand_in_for_emoticons_and_outrank_them(distant):
    rated = {"菜很好吃啊[泪]": 5, "菜很难吃啊": 1, "菜一般般吧": 3}
    messages = [{"text": text, "stars": stars} for text, stars in rated.items()]
    rows, manifest = distant(messages, recipe=None, unlabelled=0)
    assert labels(rows) == {"菜很好吃啊": "positive", "菜很难吃啊": "negative"}
    assert manifest.dropped == {"middling stars": 1}


def test_ratings_on_another_scale_must_be_explained(distant):
    messages = [{"text": "菜很好吃啊", "stars": 10}, {"text": "菜很难吃啊", "stars": 4}]
    with pytest.raises(InputError, match="positive_stars"):
        distant(messages, recipe=None)
    assert len(distant(messages, recipe=None, negative_stars=4, positive_stars=8)[0]) == 2


def test_empty_class_is_named_and_leaves_no_result(distant, tmp_path):
    with pytest.raises(InputError, match="negative class is empty"):
        distant(many(5, 0))
    assert not list((tmp_path / "out").glob("[!.]*"))


def test_remnant_of_a_stripped_dump_is_refused_with_the_crawlers_setting(distant):
    texts = [f"第{number}条普通消息" for number in range(500)]
    texts += [f"第{n}条残留[{name}]" for n, name in enumerate(["呵呵", "挖鼻屎", "淚"] * 5)]
    with pytest.raises(InputError, match=r"almost no emoticons.*weibo-crawler.*remove_html_tag"):
        distant([{"bid": "a", "正文": text} for text in texts], recipe=None)


def test_sample_has_no_emoticon_and_does_not_depend_on_threads(default_run, tmp_path):
    parts = [
        label(default_run / "messages", tmp_path / str(n), runtime=Runtime(n)).parts for n in (1, 2)
    ]
    assert parts[0] == parts[1]
    texts = pl.read_parquet(tmp_path / "1/*.parquet")["text"]
    assert not any(re.search(r"[\[\]@]|http", text) for text in texts)
