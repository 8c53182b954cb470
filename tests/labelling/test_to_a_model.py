import numpy as np
import pytest

import weibo_weak
from weibo_weak import SentimentClassifier, Shards


def test_dump_with_emoji_and_no_brackets_gives_a_model(other_dumps, sample, tmp_path):
    done = weibo_weak.run(**other_dumps["emoji"], test=sample["test"], out=tmp_path / "run")
    assert done.evaluation.accuracy > 0.68
    assert "👍" in Shards(done.folder / "shards").emoticons
    texts = ["到货了👍🏿", "到货了😡", "👍👍👍", "到货了😭"]
    assert SentimentClassifier.load(done.model).predict(texts).tolist() == [
        *("positive", "negative") * 2
    ]
    assert "<td>emoji</td>" in done.report.read_text("utf-8")
    audited = weibo_weak.audit(done.folder)
    assert {line.source for line in audited.sources} == {"emoji"}
    assert {each.name for each in audited.emoticons[:2]} == {"👍", "😡"}


@pytest.mark.parametrize("recipe", [None, "paper"])
def test_pretraining_learns_the_probabilities_and_not_just_their_winner(
    other_dumps, tmp_path, recipe
):
    done = weibo_weak.run(recipe, **other_dumps["scores"], out=tmp_path / "run", until="pretrain")
    classifier = SentimentClassifier.load(done.model)
    assert classifier.classes_.tolist() == ["negative", "neutral", "positive"]
    found = classifier.predict_proba([f"第7天的{word}" for word in ("暴雨", "会议", "鲜花")])
    planted = [[0.6, 0.3, 0.1], [0.1, 0.8, 0.1], [0.0, 0.4, 0.6]]
    np.testing.assert_allclose(found, planted, atol=0.1)


def test_long_number_in_brackets_is_no_feature(sample, write_jsonl, tmp_path):
    dump = write_jsonl("more.jsonl", [f"第{n}次很满意[13800001111][赞]" for n in range(200)])
    done = weibo_weak.run(
        "fast", dump=[sample["dump"], dump], out=tmp_path / "run", until="pretrain"
    )
    unknown = SentimentClassifier.load(done.model).no_known_feature(["[13800001111]", "[赞]"])
    assert unknown.tolist() == [True, False]


def test_what_predict_wrote_is_a_dump(default_run, sample, tmp_path):
    weibo_weak.predict(default_run / "model", sample["dump"], tmp_path / "scored.csv")
    done = weibo_weak.run(
        dump=tmp_path / "scored.csv",
        test=sample["test"],
        out=tmp_path / "run",
        settings={"label.sources": "scores"},
    )
    assert done.evaluation.accuracy > 0.8


def test_model_from_rules_knows_the_keywords_that_it_never_saw(write_jsonl, tmp_path):
    topics = {"sport": ("足球", "进球"), "food": ("火锅", "好辣"), "travel": ("旅游", "机票")}
    rules = "".join(f'[rules.{name}]\nkeywords = ["{cue}"]\n' for name, (cue, _) in topics.items())
    (tmp_path / "topics.toml").write_text(rules, "utf-8")
    texts = [f"第{n}次{cue}，{word}" for cue, word in topics.values() for n in range(100)]
    settings = {"label.sources": "rules", "label.lexicon": tmp_path / "topics.toml"}
    done = weibo_weak.run(
        dump=write_jsonl("dump.jsonl", texts), out=tmp_path / "run", settings=settings
    )
    classifier = SentimentClassifier.load(done.model)
    for side in (0, 1):
        assert classifier.predict([pair[side] for pair in topics.values()]).tolist() == list(topics)
    gold = write_jsonl("gold.jsonl", [{"text": "想吃火锅", "label": "food"}])
    food = next(x for x in weibo_weak.audit(done.folder, gold=gold).sources if x.label == "food")
    assert (food.texts, food.gold_agrees) == (100, 1)
