"""The model in the package, used as the README shows."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import weibo_weak
from weibo_weak import SentimentClassifier
from weibo_weak.errors import InputError
from weibo_weak.models.folder import READY, load_model

CASES = Path(__file__).parents[1] / "cases"


@pytest.fixture(scope="module")
def ready():
    return SentimentClassifier.load("ready")


@pytest.mark.parametrize("name", ["behaviour.jsonl", "behaviour_dev.jsonl"])
def test_it_reads_the_sentences_that_a_user_tries_first(ready, name):
    rows = pl.read_ndjson(CASES / name)
    rows = rows.with_columns(right=pl.col("label") == pl.Series(ready.predict(rows["text"])))
    assert rows["right"].mean() >= 0.85
    assert rows.group_by("group").agg(pl.col("right").mean())["right"].min() >= 0.65


def test_the_command_explains_a_negation(command, tmp_path):
    done = command("predict", "ready", "--text", "一点也不喜欢", "--explain", cwd=tmp_path)
    row = json.loads(done.stdout)
    assert row["prediction"] == "negative"
    assert "not 喜欢" in row["explanation"]


def test_an_explanation_adds_up_to_the_whole_score(ready, sample):
    texts = [*pl.read_csv(sample["test"])["text"], "", "好好好👍👍[泪]", "明天开会"]
    logs = np.log(ready.predict_proba(texts))
    scores = logs.max(axis=1) - (logs.sum(axis=1) - logs.max(axis=1)) / 2
    sums = [sum(weight for _, weight in row) for row in ready.explain(texts)]
    np.testing.assert_allclose(sums, scores, atol=0.006)


def test_nothing_to_go_on_is_neutral_or_else_even(ready):
    texts = ["", "http://t.cn/abc", "转发微博", "@某人"]
    assert set(ready.predict(texts)) == {"neutral"}
    sides = SentimentClassifier.load("ready", classes=["positive", "negative"])
    assert (sides.predict_proba(texts) == 0.5).all()


def test_classes_leaves_neutral_out_and_keeps_the_odds(command, ready):
    done = command("predict", "ready", "--text", "明天开会", "--classes", "negative,positive")
    row, (negative, _, positive) = json.loads(done.stdout), ready.predict_proba(["明天开会"])[0]
    assert "p_neutral" not in row
    assert row["p_positive"] == pytest.approx(positive / (negative + positive), abs=1e-4)


@pytest.mark.parametrize("classes", [["positive"], ["positive", "happy"], []])
def test_classes_that_give_no_choice_are_refused(classes):
    with pytest.raises(InputError, match="negative, neutral, positive"):
        SentimentClassifier.load("ready", classes=classes)


def test_evaluate_chooses_between_two_classes_only_if_the_file_has_two(sample):
    two = weibo_weak.evaluate("ready", sample["test"])
    assert (two.classes, two.accuracy > 0.75) == (["negative", "positive"], True)
    assert len(weibo_weak.evaluate("ready", CASES / "behaviour_dev.jsonl").classes) == 3


def test_it_can_be_fine_tuned_by_its_name(sample, tmp_path):
    weibo_weak.finetune("ready", tmp_path / "tuned", gold=sample["gold"])
    before, after = (weibo_weak.evaluate(m, sample["test"]) for m in ("ready", tmp_path / "tuned"))
    assert after.accuracy >= before.accuracy - 0.01


def test_a_folder_named_ready_comes_first(default_run, tmp_path, monkeypatch):
    shutil.copytree(default_run / "model", tmp_path / "ready")
    monkeypatch.chdir(tmp_path)
    assert load_model("ready").classes == ("negative", "positive")


def test_it_holds_only_common_features_and_nothing_private():
    features = pl.DataFrame(load_model("ready").vocabulary.table)
    assert features.filter(pl.col("kind") != "emoticon")["documents"].min() >= 5
    assert [token for token in features["token"] if re.search(r"\d{7}|@\w\w", token)] == []
    assert "/" not in json.dumps(json.loads((READY / "manifest.json").read_bytes())["inputs"])


@pytest.mark.parametrize("times", [1, 5, 50])
def test_repeating_a_text_does_not_change_its_class(ready, times):
    texts = ["垃圾", "质量太差了，", "差评！", "气死我了", "太好吃了！"]
    assert list(ready.predict([text * times for text in texts])) == [*["negative"] * 4, "positive"]


def test_a_negation_reaches_over_the_spaces_of_a_segmented_text(ready):
    assert set(ready.predict(["一点 也 不 喜欢", "我 今天 不 开心", "不太 喜欢"])) == {"negative"}


def test_no_word_looks_like_an_account_name():
    words = load_model(READY).vocabulary.table["token"].to_pylist()
    assert not [word for word in words if re.fullmatch("[a-z]{4,}[0-9]{3,}", word)]
