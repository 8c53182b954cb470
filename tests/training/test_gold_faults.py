"""Gold that once gave a wrong model, or a wrong figure, in silence."""

import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.ensemble import VotingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score

import weibo_weak
from weibo_weak import InputError, RecipeError, SentimentClassifier, TrainingError, load_recipe
from weibo_weak.models.folder import load_model

PRAISE, COMPLAINT = "屏幕特别好，很满意", "客服态度差，气死我了"
PRIVATE = ["13800001111", "110101199001010000", "zhangsan88", "lisi.w", "王小花花", "qiqi_name"]
PRIVATE_TEXTS = [
    "我的电话13800001111 很开心",
    "身份证110101199001010000 气死了",
    "写信到zhangsan88@163.com真好",
    "lisi.w@mail.example.cn太差了",
    "＠王小花花 真好喜欢",
    "@qiqi_name 太差了啊",
]


@pytest.fixture(scope="module")
def gold(sample):
    return pl.read_csv(sample["gold"])


def tokens(folder):
    return load_model(folder).vocabulary.table["token"].to_pylist()


@pytest.mark.parametrize("name", ["default_run", "paper_run"])
def test_rows_that_the_start_has_learnt_never_count_as_dev(request, name, sample, gold, tmp_path):
    start = request.getfixturevalue(name) / "model"
    weibo_weak.finetune(start, tmp_path / "same", gold=sample["gold"], dev=sample["gold"])
    again = load_model(tmp_path / "same")
    assert (again.history.finetune.dev, again.temperature) == (None, load_model(start).temperature)

    pl.concat([gold, pl.read_csv(sample["test"])[:40]]).write_csv(tmp_path / "more.csv")
    weibo_weak.finetune(start, tmp_path / "more", gold=tmp_path / "more.csv")
    assert load_model(tmp_path / "more").history.finetune.dev.rows == 10
    done = weibo_weak.finetune(start, tmp_path / "c", gold=sample["test"], dev=sample["gold"])
    assert done.dropped == {"dev text that the start has learnt": 200}


def test_reversed_gold_is_refused_until_its_positive_label_is_named(default_run, gold, tmp_path):
    file, start = tmp_path / "reversed.csv", default_run / "pretrained"
    gold[:40].with_columns((pl.col("label") == "negative").cast(int)).write_csv(file)
    with pytest.raises(InputError, match="--positive"):
        weibo_weak.finetune(start, tmp_path / "model", gold=file)
    for positive, expected in [("0", "positive"), ("1", "negative")]:
        recipe = load_recipe(load_model(start).recipe, {"ingest.positive": positive})
        weibo_weak.finetune(start, tmp_path / "model", gold=file, recipe=recipe)
        assert SentimentClassifier.load(tmp_path / "model").predict([PRAISE]) == [expected]


def test_reversed_labels_are_refused_in_words_in_a_test_file_and_in_a_dump(
    default_run, gold, tmp_path
):
    file, model = tmp_path / "reversed.csv", default_run / "pretrained"
    swapped = pl.col("label").replace({"positive": "negative", "negative": "positive"})
    copies = [gold.with_columns(swapped, text=pl.col("text") + f"，{n}号") for n in range(5)]
    pl.concat(copies).write_csv(file)
    with pytest.raises(InputError, match="--positive negative"):
        weibo_weak.finetune(
            model, tmp_path / "a", gold=file, recipe=load_recipe(None, {"ingest.positive": "0"})
        )
    with pytest.raises(InputError, match="other way round"):
        weibo_weak.evaluate(model, file)
    with pytest.raises(InputError, match="The dump's positive texts"):
        weibo_weak.run(dump=file, out=tmp_path / "run", settings={"label.sources": "scores"})
    named = load_recipe(None, {"ingest.positive": "negative", "label.sources": "scores"})
    done = weibo_weak.run(named, dump=file, out=tmp_path / "run", until="pretrain")
    assert SentimentClassifier.load(done.model).predict([PRAISE]) == ["positive"]


@pytest.mark.parametrize("names", [("正面", "负面"), ("good", "bad")])
def test_twelve_labels_work_in_whichever_order_an_encoder_numbers_them(default_run, gold, names):
    few = gold.group_by("label", maintain_order=True).head(6)
    labels = [names[label == "negative"] for label in few["label"]]
    voter = VotingClassifier([("a", SentimentClassifier.load(default_run / "pretrained"))])
    voter.fit(few["text"].to_list(), labels)
    assert voter.predict([PRAISE, COMPLAINT, "[赞]", "[怒]"]).tolist() == [*names, *names]


@pytest.mark.parametrize("recipe", [None, "paper"])
def test_new_model_has_no_long_number_address_or_name(sample, gold, write_jsonl, tmp_path, recipe):
    rows = [
        {"text": t, "label": ["positive", "negative"][n % 2]} for n, t in enumerate(PRIVATE_TEXTS)
    ]
    dump = write_jsonl("dump.jsonl", [f"{text}{n}[赞]" for text in PRIVATE_TEXTS for n in "天地人"])
    file = write_jsonl("gold.jsonl", rows + gold.to_dicts())
    done = weibo_weak.run(
        recipe, dump=[sample["dump"], dump], gold=file, out=tmp_path / "run", until="finetune"
    )
    alone = SentimentClassifier(recipe).fit(*pl.read_ndjson(file).get_columns())
    alone.save(tmp_path / "alone")
    for model in (done.model, tmp_path / "alone"):
        found = tokens(model)
        assert "电话" in found
        pieces = [*PRIVATE, "lisi", "qiqi", "小花花", "王小花", "zhangsan"]
        assert [token for token in found if any(piece in token for piece in pieces)] == []


def test_long_number_in_an_old_start_does_not_reach_a_new_model(sample, tmp_path, monkeypatch):
    start = shutil.copytree(Path(__file__).parents[1] / "fixtures/v1/model", tmp_path / "start")
    word = next(token for token in tokens(start) if len(token) == 3)
    monkeypatch.setattr("weibo_weak.text.privacy._LONG_NUMBER", word)
    weibo_weak.finetune(start, tmp_path / "model", gold=sample["gold"])
    key = load_model(start).vocabulary.keys[tokens(start).index(word)]
    assert word not in tokens(tmp_path / "model")
    assert key not in load_model(tmp_path / "model").vocabulary.keys


def test_setting_that_would_have_no_effect_is_refused(
    default_run, paper_run, sample, tmp_path, command
):
    start, out = default_run / "pretrained", tmp_path / "out"
    with pytest.raises(RecipeError, match=r"finetune\.epochs has no effect"):
        weibo_weak.run(**sample, out=out, settings={"finetune.epochs": 3})
    with pytest.raises(RecipeError, match=r"finetune\.freedom has no effect on a relu"):
        recipe = load_recipe("paper", {"finetune.freedom": 3})
        weibo_weak.finetune(paper_run / "pretrained", out, gold=sample["gold"], recipe=recipe)
    with pytest.raises(RecipeError, match="not relu"):
        weibo_weak.pretrain(default_run / "shards", out, start=start, recipe="paper")
    refused = command(
        "finetune", start, "--gold", sample["gold"], "--set", "vocab.size=9", "--out", out
    )
    assert "vocab.size cannot change" in refused.stderr
    assert not out.exists()
    weibo_weak.pretrain(paper_run / "shards", out, start=paper_run / "pretrained")
    assert load_model(out).recipe.pretrain == load_recipe("paper").pretrain


def test_rare_class_is_predicted_and_the_expected_shares_can_be_stated(default_run, sample, gold):
    rare = gold.filter(label="negative")[:5]
    texts, labels = pl.concat([gold.filter(label="positive"), rare]).get_columns()
    test, test_labels = pl.read_csv(sample["test"]).get_columns()

    def fitted(shares):
        settings = {"finetune.shares": shares}
        return SentimentClassifier(pretrained=default_run / "pretrained", settings=settings).fit(
            texts, labels
        )

    assert fitted("auto").score(test, test_labels) > 0.75
    odds = [
        np.divide(*fitted(each).predict_proba(test).T)
        for each in ("even", {"负面": 0.8, "正面": 0.2})
    ]
    np.testing.assert_allclose(odds[1] / odds[0], 4, rtol=1e-3)
    with pytest.raises(RecipeError, match="a share for each class"):
        fitted({"negative": 1})


def test_blank_labels_are_missing_and_slips_are_refused_as_in_a_file(default_run, gold):
    classifier = SentimentClassifier.load(default_run / "pretrained")
    texts, labels = (column.to_list() for column in gold)
    classifier.fit(texts, [" ", "nan", *labels[2:]])
    assert classifier.classes_.tolist() == ["negative", "positive"]
    with pytest.raises(InputError, match=r"row 1, .* looks like `positive`"):
        classifier.fit(texts, ["postive", *labels[1:]])


def test_classifier_without_a_model_raises_scikit_learns_error_too(sample):
    for error in (NotFittedError, TrainingError):
        with pytest.raises(error):
            SentimentClassifier().predict([PRAISE])
    assert SentimentClassifier().pretrain(sample["dump"], exclude=None).predict([PRAISE]) == [
        "positive"
    ]


def test_cross_validation_from_a_start_that_has_learnt_the_rows_is_refused(default_run, gold):
    start = SentimentClassifier.load(default_run / "model")
    with pytest.raises(TrainingError, match="would leak"):
        cross_val_score(start, gold["text"].to_list(), gold["label"].to_list(), error_score="raise")
