"""Training that starts from the ready model."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression

import weibo_weak
from weibo_weak import InputError, SentimentClassifier, StoreError, TrainingError
from weibo_weak.models.folder import load_model

SENTENCES = pl.read_ndjson(Path(__file__).parents[1] / "cases/behaviour_dev.jsonl")
POLAR = SENTENCES.filter(pl.col("label") != "neutral")
BLANK = ["", "转发微博", "http://t.cn/abc"]


@pytest.fixture(scope="module")
def gold(sample):
    return {name: pl.read_csv(sample[name]).get_columns() for name in ("gold", "test")}


def size(folder):
    return sum(file.stat().st_size for file in folder.iterdir() if file.is_file())


@pytest.mark.parametrize("folder", ["pretrained", "model"])
def test_default_run_keeps_the_language_that_ready_knows(default_run, folder):
    classifier = SentimentClassifier.load(default_run / folder)
    assert classifier.classes_.tolist() == ["negative", "positive"]
    right = POLAR.select("group", right=pl.col("label") == classifier.predict(POLAR["text"]))
    assert right["right"].mean() > 0.93
    assert right.group_by("group").mean()["right"].min() > 0.8
    np.testing.assert_allclose(classifier.predict_proba(BLANK), 0.5, atol=0.02)


def test_gold_with_a_neutral_class_starts_from_readys_neutral(default_run, gold):
    texts, labels = (column[:30].to_list() for column in gold["gold"])
    flat = ["窗口改了时间", "明天在二楼开会", "通知已经发出"]
    classifier = SentimentClassifier.load(default_run / "pretrained")
    classifier.fit(texts + flat, labels + ["neutral"] * 3)
    assert set(classifier.predict(["国家统计局今天公布数据", *BLANK])) == {"neutral"}


def test_words_for_an_emotion_count_although_the_gold_lacks_them():
    words = {"anger": ["气死", "愤怒", "火大"], "fear": ["害怕", "恐慌", "吓人"]}
    rows = [
        (f"第{n}天真是{word}", name) for name in words for word in words[name] for n in range(9)
    ]
    classifier = SentimentClassifier().fit(*zip(*rows, strict=True))
    assert classifier.predict(["太恼火了", "让人提心吊胆"]).tolist() == ["anger", "fear"]


@pytest.mark.parametrize("recipe", [None, "fast", "paper"])
def test_run_needs_no_dump(sample, tmp_path, recipe):
    files = {"gold": sample["gold"], "test": sample["test"], "out": tmp_path / "run"}
    done = weibo_weak.run(recipe, **files)
    assert list(done.stages) == ["pretrain", "finetune", "evaluate"]
    assert done.evaluation.accuracy > (0.75 if recipe else 0.88)
    assert f"{done.evaluation.accuracy:.1%}" in done.report.read_text("utf-8")
    assert {stage.state for stage in weibo_weak.run(recipe, **files).stages.values()} == {
        "up to date"
    }


def test_run_without_a_dump_never_replaces_what_one_taught(sample, tmp_path):
    weibo_weak.run(dump=sample["dump"], out=tmp_path / "run", until="pretrain")
    with pytest.raises(StoreError, match="without --dump"):
        weibo_weak.run(gold=sample["gold"], out=tmp_path / "run")
    with pytest.raises(InputError, match="Give --dump, or --gold"):
        weibo_weak.run(out=tmp_path / "other")


def test_dump_without_emoticons_is_no_dead_end(sample, write_jsonl, tmp_path):
    dump = write_jsonl("dump.jsonl", [f"第{number}条普通消息" for number in range(300)])
    how = {"dump": dump, "test": sample["test"], "out": tmp_path / "run"}
    done = weibo_weak.run(**how)
    assert done.stages["label"].state.startswith("skipped")
    assert "ready model alone" in done.stages["pretrain"].manifest.notes[0]
    assert done.evaluation.accuracy >= weibo_weak.evaluate("ready", sample["test"]).accuracy
    assert weibo_weak.run(**how, gold=sample["gold"]).evaluation.accuracy > 0.88
    for refused in ({"until": "label"}, {"recipe": "fast"}):
        with pytest.raises(InputError, match="almost no emoticons"):
            weibo_weak.run(**{**how, "out": tmp_path / "other"}, **refused)


def test_dump_in_traditional_script_is_learnt_as_folded_texts_spell_it(write_jsonl, tmp_path):
    rated = {"這是鑼鼓": 5, "這是鈴鐺": 1}
    rows = [{"text": f"{n}號{text}", "stars": rated[text]} for text in rated for n in range(500)]
    done = weibo_weak.run(dump=write_jsonl("dump.jsonl", rows), out=tmp_path / "run")
    chances = SentimentClassifier.load(done.model).predict_proba(["这是锣鼓", "這是鈴鐺"])
    assert chances[0, 1] > 0.8 > 0.2 > chances[1, 1]


def test_users_lexicon_outranks_what_ready_says_of_an_emoticon(sample, tmp_path):
    lexicon = 'positive = ["哈哈", "衰"]\nnegative = ["泪"]\nunreliable = ["微笑"]'
    (tmp_path / "mine.toml").write_text(lexicon, "utf-8")
    classifier = SentimentClassifier(settings={"label.lexicon": tmp_path / "mine.toml"})
    chances = classifier.pretrain(sample["dump"]).predict_proba(["[衰]", "[微笑]"])
    assert (chances[0, 1] > 0.8, chances[1, 1]) == (True, 0.5)


def test_one_setting_leaves_the_ready_model_out(sample, gold):
    def features(**how):
        return SentimentClassifier(**how).pretrain(sample["dump"]).transform(gold["gold"][0])

    clean = features(settings={"pretrain.ready": False})
    assert clean.shape == (200, 64)
    assert (clean == features(recipe="fast")).all()


@pytest.mark.parametrize("name", ["default_run", "paper_run"])
def test_transform_gives_features_that_another_model_can_learn_from(request, name, gold):
    classifier = SentimentClassifier.load(request.getfixturevalue(name) / "pretrained")
    (train, labels), (test, test_labels) = gold.values()
    other = LogisticRegression(C=10, max_iter=1000).fit(classifier.transform(train), labels)
    assert other.score(classifier.transform(test), test_labels) > 0.7
    assert classifier.transform([]).shape == (0, other.n_features_in_)


def test_explanation_adds_up_to_the_score(default_run):
    texts = ["不喜欢不喜欢，虽然屏幕很清楚[泪][泪]", "客服态度差👎", "转发微博"]
    classifier = SentimentClassifier.load(default_run / "model")
    odds = np.abs(np.diff(np.log(classifier.predict_proba(texts)))).ravel()
    sums = [sum(weight for _, weight in pairs) for pairs in classifier.explain(texts)]
    np.testing.assert_allclose(sums, odds, atol=0.02)


@pytest.mark.parametrize("name", ["default_run", "paper_run"])
def test_exported_model_scores_as_its_source_and_cannot_be_trained(
    request, name, gold, sample, tmp_path, command
):
    source, out = request.getfixturevalue(name) / "model", tmp_path / "small"
    assert command("export", source, "--out", out).returncode == 0
    whole, small = (SentimentClassifier.load(folder) for folder in (source, out))
    texts = gold["test"][0]
    np.testing.assert_allclose(small.predict_proba(texts), whole.predict_proba(texts), atol=1e-3)
    assert small.explain(texts[:1])[0][0][0] == whole.explain(texts[:1])[0][0][0]
    assert size(out) < size(source)
    assert load_model(out).vocabulary.table.column_names == ["key"]
    with pytest.raises(TrainingError, match="exported for scoring only"):
        weibo_weak.finetune(out, tmp_path / "next", gold=sample["gold"])
    with pytest.raises(StoreError, match="can be trained"):
        weibo_weak.export(out, source)


@pytest.mark.parametrize("pretrained", ["ready", None])
def test_every_start_from_ready_gives_emoticons_the_lexicons_meaning(gold, pretrained):
    classifier = SentimentClassifier(pretrained=pretrained).fit(*gold["gold"])
    assert list(classifier.predict(["到货了[泪]", "到货了[哈哈]"])) == ["negative", "positive"]


def test_pretraining_does_not_drop_what_gold_has_taught(default_run, tmp_path):
    with pytest.raises(TrainingError, match="learnt from gold"):
        weibo_weak.pretrain(default_run / "shards", tmp_path / "out", start=default_run / "model")


def test_a_dictionary_that_the_start_cannot_use_is_refused(gold, tmp_path):
    (words := tmp_path / "words.txt").write_text("绝绝子\n", "utf-8")
    settings = {"segment.dictionaries": [str(words)]}
    with pytest.raises(weibo_weak.RecipeError, match="use run"):
        SentimentClassifier(pretrained="ready", settings=settings).fit(*gold["gold"])
