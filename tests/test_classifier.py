import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from weibo_weak import InputError, RecipeError, SentimentClassifier, TrainingError

TEXTS = ["屏幕特别好，很满意", None, "客服态度差，气死我了"]


@pytest.fixture(scope="module")
def gold(sample):
    return {name: pl.read_csv(sample[name]).get_columns() for name in ("gold", "dev", "test")}


@pytest.fixture
def pretrained(default_run):
    return SentimentClassifier.load(default_run / "pretrained")


@pytest.mark.parametrize(
    "column",
    [
        tuple(TEXTS),
        np.array(TEXTS, object),
        np.array([text or "" for text in TEXTS]),
        pd.Series(TEXTS, index=[7, 3, 5]),
        pd.Series([TEXTS[0], np.nan, TEXTS[2]], dtype=object),
        pd.Series(TEXTS, dtype="category"),
        pd.DataFrame({"text": TEXTS}),
        pl.Series(TEXTS),
        pl.Series(TEXTS, dtype=pl.Categorical),
        pl.DataFrame({"text": TEXTS}),
        pa.array(TEXTS),
        pa.chunked_array([TEXTS[:1], TEXTS[1:]]),
        pa.table({"text": TEXTS}),
    ],
)
def test_every_kind_of_column_gives_the_same_probabilities(pretrained, column):
    assert (pretrained.predict_proba(column) == pretrained.predict_proba(TEXTS)).all()


def test_text_with_no_known_feature_is_marked(pretrained):
    assert pretrained.no_known_feature([*TEXTS, "ψψ"]).tolist() == [False, True, False, True]
    assert pretrained.predict([]).shape == (0,)


def test_emoticons_are_evidence_before_and_after_fine_tuning(pretrained, default_run):
    for classifier in (pretrained, SentimentClassifier.load(default_run / "model")):
        texts = ["到货了[泪]", "到货了[哈哈]", "[怒]", "到货了<img alt=[淚] src=a.png>"]
        assert classifier.predict(texts).tolist() == [
            "negative",
            "positive",
            "negative",
            "negative",
        ]


def test_gold_corrects_an_emoticon_that_has_drifted(pretrained, gold):
    texts, labels = gold["gold"]
    drifted = [f"{text}[可怜]" for text in ["来了", "好吧", "看看", "是我", "在吗", "到家"] * 3]
    assert pretrained.predict(["到货了[可怜]"]) == ["negative"]
    pretrained.fit([*texts, *drifted], [*labels, *["positive"] * 18])
    assert pretrained.predict(["到货了[可怜]"]) == ["positive"]


def test_repost_with_no_words_of_its_own_is_scored_by_its_chain(pretrained):
    assert pretrained.predict([f"//@甲:{TEXTS[0]}", f"//@甲:{TEXTS[2]}"]).tolist() == [
        "positive",
        "negative",
    ]


@pytest.mark.parametrize("name", ["default_run", "paper_run"])
def test_explanation_names_the_telling_word(request, name):
    classifier = SentimentClassifier.load(request.getfixturevalue(name) / "model")
    told, empty = classifier.explain(["今天这家酒店很糟糕", ""])
    assert told[0][0] == "糟糕"
    assert told[0][1] > 0
    assert [word for word, _ in empty] == ["(prior)"]
    chances = classifier.predict_proba(["今天这家酒店很糟糕"])[0]
    log_odds = np.log(chances.max() / chances.min())
    assert sum(weight for _, weight in told) == pytest.approx(log_odds, abs=0.011)


@pytest.mark.parametrize("name", ["default_run", "paper_run"])
def test_one_pretrained_model_fine_tunes_to_other_classes(request, gold, name):
    texts, labels = (column.to_list() for column in gold["gold"])
    flat = [f"第{number}号窗口改了时间，在二楼" for number in range(60)]
    classifier = SentimentClassifier(pretrained=request.getfixturevalue(name) / "pretrained")
    classifier.fit(
        texts + flat, [{"positive": "joy", "negative": "anger"}[x] for x in labels] + ["flat"] * 60
    )
    assert classifier.classes_.tolist() == ["anger", "flat", "joy"]
    assert classifier.predict([TEXTS[0], TEXTS[2], "窗口改了时间"]).tolist() == [
        "joy",
        "anger",
        "flat",
    ]


@pytest.mark.parametrize("coding", [(0, 1), (2, 1), (False, True), ("负面", "正面")])
def test_predictions_use_the_callers_labels_even_after_saving(pretrained, gold, tmp_path, coding):
    texts, labels = gold["gold"]
    coded = [coding[label == "positive"] for label in labels]
    pretrained.fit(texts, [None, *coded[1:]]).save(tmp_path / "model")
    for classifier in (pretrained, SentimentClassifier.load(tmp_path / "model")):
        assert classifier.predict(TEXTS[::2]).tolist() == [coding[1], coding[0]]
        likeliest = classifier.predict_proba(texts).argmax(axis=1)
        assert (classifier.classes_[likeliest] == classifier.predict(texts)).all()
        assert classifier.score(texts, coded) > 0.9


@pytest.mark.parametrize("recipe", [None, "paper"])
def test_fit_without_pretraining_learns_from_gold_alone(gold, recipe):
    classifier = SentimentClassifier(recipe).fit(*gold["gold"], dev=gold["dev"])
    assert classifier.score(*gold["test"]) > 0.75


def test_pretrain_takes_texts_as_it_takes_files_and_says_nothing(sample, gold, capfd):
    from_texts = SentimentClassifier().pretrain(pl.read_ndjson(sample["dump"])["text"])
    from_file = SentimentClassifier().pretrain(sample["dump"])
    assert (from_texts.predict_proba(TEXTS) == from_file.predict_proba(TEXTS)).all()
    assert from_texts.finetune(*gold["gold"]).score(*gold["test"]) > 0.85
    assert capfd.readouterr() == ("", "")


def test_clone_keeps_the_pretrained_start_and_forgets_the_gold(pretrained, gold):
    before = pretrained.predict_proba(TEXTS)
    after = pretrained.fit(*gold["gold"]).predict_proba(TEXTS)
    twin = clone(pretrained)
    assert (twin.predict_proba(TEXTS) == before).all()
    assert (twin.fit(*gold["dev"]).fit(*gold["gold"]).predict_proba(TEXTS) == after).all()
    assert (pickle.loads(pickle.dumps(twin)).predict_proba(TEXTS) == after).all()


def test_works_in_scikit_learns_tools(pretrained, gold):
    texts, labels = (column.to_list() for column in gold["gold"])
    pipeline = make_pipeline(FunctionTransformer(list), pretrained)
    assert is_classifier(pipeline)
    assert cross_val_score(pipeline, texts, labels, cv=3, scoring="roc_auc").min() > 0.85
    search = GridSearchCV(
        pretrained, {"finetune__freedom": [1e-9, 1.0]}, cv=2, scoring="neg_log_loss"
    ).fit(texts, labels)
    assert len(set(search.cv_results_["mean_test_score"])) == 2
    assert search.best_estimator_.settings == {
        "finetune.freedom": search.best_params_["finetune__freedom"]
    }


def test_threads_share_one_classifier(pretrained, gold):
    texts = gold["test"][0].to_list() * 60
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(pretrained.predict_proba, [texts] * 8))
    one_by_one = np.concatenate([pretrained.predict_proba([text]) for text in texts[:200]])
    assert all((each == np.tile(one_by_one, (60, 1))).all() for each in found)


def test_misuse_is_explained(pretrained):
    with pytest.raises(TrainingError, match="no model yet"):
        SentimentClassifier().predict(TEXTS)
    with pytest.raises(InputError, match="3 texts, but 2 labels"):
        pretrained.fit(TEXTS, [0, 1])
    with pytest.raises(InputError, match="Two classes"):
        pretrained.fit(TEXTS, ["good"] * 3)


def test_gold_coded_the_other_way_round_turns_the_emoticons_too(pretrained, gold):
    texts, labels = gold["gold"]
    pretrained.fit(texts, (labels == "negative").cast(int))
    assert pretrained.predict(["[蜡烛]", "[威武]"]).tolist() == [1, 0]


def test_misspelt_path_is_not_taken_for_a_text(sample):
    with pytest.raises(InputError, match=r"tset\.csv"):
        SentimentClassifier().pretrain(sample["dump"], exclude=["tset.csv"])


def test_start_that_cannot_honour_the_request_says_so(pretrained, gold):
    with pytest.raises(RecipeError, match=r"pretrain\.hidden"):
        pretrained.set_params(pretrain__hidden=8).fit(*gold["gold"])


@pytest.mark.parametrize("labels", [["positive", "negative"], [1, -1]])
def test_score_on_gold_without_neutral_chooses_between_the_polarities(labels):
    ready, texts = SentimentClassifier.load("ready"), ["会议在周三举行", "太差了"]
    assert ready.predict(texts)[0] == "neutral"
    negative, _, positive = ready.predict_proba(texts)[0]
    assert ready.score([*texts, "太好了"], [labels[int(negative > positive)], *labels[::-1]]) == 1


@pytest.mark.parametrize("threads", [1, 3])
def test_long_list_with_nulls_scores_as_its_texts_do_alone(threads):
    ready, texts = SentimentClassifier.load("ready", threads=threads), [None, "很好" * 99, "", "差"]
    alone = ready.predict_proba(texts)
    assert np.array_equal(ready.predict_proba(texts * 2000), np.tile(alone, (2000, 1)))
    assert np.array_equal(ready.predict_proba([None] * 2000), np.tile(alone[0], (2000, 1)))
