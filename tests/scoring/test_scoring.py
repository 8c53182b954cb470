import io
import json

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

import weibo_weak
from weibo_weak import InputError, SentimentClassifier, StoreError
from weibo_weak.metrics import score
from weibo_weak.network.softmax import fit_temperature, softmax
from weibo_weak.scoring import prediction


def test_scores_equal_scikit_learns():
    random = np.random.default_rng(0)
    probabilities, labels = random.dirichlet([1, 1, 1], 300), random.integers(0, 3, 300)
    found, predicted = score(probabilities, labels, "abc"), probabilities.argmax(axis=1)
    assert found.accuracy == metrics.accuracy_score(labels, predicted)
    assert found.macro_f1 == pytest.approx(metrics.f1_score(labels, predicted, average="macro"))
    assert found.confusion == metrics.confusion_matrix(labels, predicted).tolist()
    for name, measure in [("precision", metrics.precision_score), ("recall", metrics.recall_score)]:
        expected = measure(labels, predicted, average=None)
        assert list(getattr(found, name).values()) == pytest.approx(expected)
    assert found.interval[0] < found.accuracy < found.interval[1]


def test_temperature_undoes_overconfidence():
    random = np.random.default_rng(0)
    logits = random.normal(size=(5000, 2))
    labels = (random.random(5000) < softmax(logits)[:, 1]).astype(int)
    temperature = fit_temperature(3 * logits, labels)
    assert temperature == pytest.approx(3, rel=0.1)
    errors = [
        score(softmax(3 * logits / t), labels, "ab").calibration_error for t in (temperature, 1)
    ]
    assert errors[0] < 0.03 < 0.1 < errors[1]


def test_labels_that_repeat_the_emoticons_are_also_scored_without_them(
    default_run, sample, write_jsonl
):
    rows = [{"text": f"第{n}天[{'泪赞'[n % 2]}]", "label": n % 2} for n in range(100)]
    found = weibo_weak.evaluate(default_run / "model", write_jsonl("echo.jsonl", rows))
    assert "merely repeat the emoticons" in found.notes[0]
    assert found.accuracy > 0.95 > 0.6 > found.without_emoticons.accuracy
    assert weibo_weak.evaluate(default_run / "model", sample["test"]).without_emoticons is None


def test_texts_seen_in_training_and_unknown_labels_are_told_apart(default_run, sample, write_jsonl):
    rows = pl.concat([pl.read_csv(sample["gold"])[:9], pl.read_csv(sample["test"])]).to_dicts()
    rows.append({"text": "一般吧", "label": "neutral"})
    found = weibo_weak.evaluate(default_run / "model", write_jsonl("mixed.jsonl", rows))
    assert (found.rows, found.unseen.rows) == (209, 200)
    assert found.dropped == {"label neutral, which the model lacks": 1}
    with pytest.raises(InputError, match="Fine-tune it on these labels"):
        weibo_weak.evaluate(
            default_run / "model", write_jsonl("joy.jsonl", [{"text": "好", "label": "joy"}])
        )


@pytest.mark.parametrize(
    ("name", "read"),
    [("a.parquet", pl.read_parquet), ("a.jsonl", pl.read_ndjson), ("a.csv", pl.read_csv)],
)
def test_predict_keeps_every_row_and_column_in_order(
    default_run, sample, tmp_path, monkeypatch, name, read
):
    monkeypatch.setattr(prediction, "_BATCH_ROWS", 700)
    done = weibo_weak.predict(default_run / "model", sample["dump"], tmp_path / name, explain=True)
    given, found = pl.read_ndjson(sample["dump"]), read(tmp_path / name)
    added = ["prediction", "p_negative", "p_positive", "no_known_feature", "explanation"]
    assert found.columns == [*given.columns, *added]
    assert found["text"].equals(given["text"])
    classifier = SentimentClassifier.load(default_run / "model")
    np.testing.assert_allclose(found["p_positive"], classifier.predict_proba(given["text"])[:, 1])
    assert done.classes == dict(found["prediction"].value_counts().iter_rows())


def test_predict_answers_every_line_of_a_stream(default_run):
    lines, out = ["很满意", "", "气死我了\u2028真的"], io.BytesIO()
    weibo_weak.predict(default_run / "model", io.BytesIO("\r\n".join(lines).encode()), out)
    rows = [json.loads(line) for line in out.getvalue().split(b"\n")[:-1]]
    assert [row["text"] for row in rows] == lines
    assert [row["no_known_feature"] for row in rows] == [False, True, False]
    assert [row["prediction"] for row in rows[::2]] == ["positive", "negative"]


def test_predict_loses_neither_a_clashing_column_nor_a_damaged_row(
    default_run, tmp_path, write_jsonl
):
    source = write_jsonl("in.jsonl", [{"text": "很满意", "prediction": "mine"}] * 9)
    source.write_text(source.read_text() + '{"text": "cut sh')
    done = weibo_weak.predict(default_run / "model", source, tmp_path / "out.jsonl")
    found = pl.read_ndjson(tmp_path / "out.jsonl")
    assert found.select("input_prediction", "prediction").rows() == [("mine", "positive")] * 9 + [
        (None, None)
    ]
    assert sum(done.dropped.values()) == 1
    assert "cut sh" in (tmp_path / "out.jsonl.rejected.jsonl").read_text()
    with pytest.raises(StoreError, match="is the input"):
        weibo_weak.predict(default_run / "model", source, source)
