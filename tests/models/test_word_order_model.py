"""The word-order kind, pretrained on the sample dump through the product's stages."""

import numpy as np
import polars as pl
import pytest

import weibo_weak
from weibo_weak import SentimentClassifier
from weibo_weak.errors import InputError
from weibo_weak.models.folder import load_model
from weibo_weak.models.word_order import leanings
from weibo_weak.network.lanes import LaneTrainer
from weibo_weak.text.lexicon import Lexicon, written
from weibo_weak.training import checkpoints

RECIPE = weibo_weak.load_recipe(None, {"pretrain.network": "word_order"})
TEXTS = [
    "今天这家酒店很糟糕",
    "不好 不好[哈哈][哈哈][泪][没见过]",
    "",
    "转发微博",
    "虽然贵，但是很满意",
]


@pytest.fixture(scope="module")
def run(sample, tmp_path_factory):
    out = tmp_path_factory.mktemp("word_order") / "run"
    return weibo_weak.run(RECIPE, **sample, out=out, threads=2, until="evaluate")


def weights(folder):
    return (folder / "weights.safetensors").read_bytes()


def test_emoticons_alone_teach_it_and_gold_keeps_it_good(run, sample):
    assert weibo_weak.evaluate(run.folder / "pretrained", sample["test"]).accuracy > 0.7
    assert run.evaluation.accuracy > 0.75


@pytest.mark.parametrize("name", ["word_order", "ready", "default"])
def test_emoticons_of_the_lexicon_lean_to_their_own_side(run, default_run, name):
    folders = {"word_order": run.folder / "pretrained", "default": default_run / "pretrained"}
    signs = Lexicon.load().signs()
    chances = SentimentClassifier.load(folders.get(name, name)).predict_proba(
        [*map(written, signs)]
    )
    sides = dict(zip(signs, np.sign(chances[:, -1] - chances[:, 0]), strict=True))
    # Labelled messages have taught the ready model that a few of these changed their meaning.
    changed = {
        name for period in Lexicon.load().periods for name in period.neither + period.negative
    }
    assert {name for name in signs if sides[name] != signs[name]} <= (
        changed if name == "ready" else set()
    )


def test_an_unlisted_emoticon_leans_as_its_texts_do_even_by_a_sample(run, tmp_path, monkeypatch):
    texts = pl.read_parquet(run.folder / "messages/**/*.parquet").select("text")
    planted = texts.with_columns(pl.col("text").str.replace("[泪]", "[泪][乌云]", literal=True))
    planted.write_parquet(tmp_path / "dump.parquet")
    weibo_weak.run(RECIPE, dump=tmp_path / "dump.parquet", out=tmp_path / "run", until="encode")

    def negative_chance(rows):
        monkeypatch.setattr(leanings, "_ROWS_FOR_EACH", rows)
        weibo_weak.pretrain(tmp_path / "run/shards", tmp_path / str(rows), recipe=RECIPE)
        return SentimentClassifier.load(tmp_path / str(rows)).predict_proba(["[乌云]"])[0, 0]

    by_some, by_all = negative_chance(64), negative_chance(10**6)
    assert by_all > 0.6
    assert 0 < abs(by_some - by_all) < 0.1


def test_shards_keep_each_rows_features_in_order(run):
    shards = weibo_weak.Shards(run.folder / "shards")
    batch = next(shards.batches(50))
    width = len(shards.vocabulary)
    np.testing.assert_equal(batch.sequences.flat().to_dense(width), batch.features.to_dense(width))


@pytest.mark.parametrize("step", [2, 6], ids=["in the first epoch", "in a later one"])
def test_one_thread_and_an_interruption_change_no_weight(run, tmp_path, monkeypatch, step):
    fit, steps = LaneTrainer.fit, []

    def interrupted(*arguments):
        steps.append(None)
        if len(steps) == step:
            raise KeyboardInterrupt
        return fit(*arguments)

    def pretrain():
        runtime = weibo_weak.Runtime(1)
        weibo_weak.pretrain(
            run.folder / "shards", tmp_path / "model", recipe=RECIPE, runtime=runtime
        )

    monkeypatch.setattr(checkpoints, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(LaneTrainer, "fit", interrupted)
    with pytest.raises(KeyboardInterrupt):
        pretrain()
    pretrain()
    assert len(steps) == 1 + weibo_weak.Shards(run.folder / "shards").count * RECIPE.pretrain.epochs
    assert weights(tmp_path / "model") == weights(run.folder / "pretrained")


def test_pretraining_goes_on_from_an_earlier_model(run, tmp_path):
    start = run.folder / "pretrained"
    weibo_weak.pretrain(run.folder / "shards", tmp_path / "model", start=start, recipe=RECIPE)
    first, second = (load_model(each).history.pretrain for each in (start, tmp_path / "model"))
    assert second.curve[0].training_loss < first.curve[0].training_loss


def test_shards_without_word_order_are_refused(default_run, tmp_path):
    with pytest.raises(InputError, match="does not keep word order"):
        weibo_weak.pretrain(default_run / "shards", tmp_path / "model", recipe=RECIPE)


@pytest.mark.parametrize("folder", ["pretrained", "model"])
def test_a_text_with_nothing_to_go_on_is_even(run, folder):
    classifier = SentimentClassifier.load(run.folder / folder)
    texts = ["", None, "http://t.cn/abc", "轉發微博", "@某人"]
    np.testing.assert_allclose(classifier.predict_proba(texts), 0.5, atol=0.01)
    assert classifier.no_known_feature(texts).all()


def test_folded_forms_score_alike(run):
    classifier = SentimentClassifier.load(run.model)
    plain, other = classifier.predict_proba(["这家酒店很满意ok[泪]", "這家酒店很滿意ＯＫ［淚］"])
    np.testing.assert_equal(plain, other)


def test_the_shares_of_tokens_and_emoticons_add_up_to_the_logits(run):
    model = load_model(run.folder / "pretrained")
    rows = model.vocabulary.text.segment(TEXTS)
    tokens, emoticons, _ = model.network.evidence(rows, model.vocabulary)
    total = np.tile(model.network.prior, (len(TEXTS), 1))
    np.add.at(total, rows.tokens.owners(), tokens)
    np.add.at(total, rows.emoticons.owners(), emoticons)
    np.testing.assert_allclose(
        total, model.network.outputs(rows, model.vocabulary).logits, atol=1e-4
    )


def test_a_texts_score_does_not_depend_on_its_neighbours(run):
    classifier = SentimentClassifier.load(run.model)
    alone = [classifier.predict_proba([text])[0] for text in TEXTS]
    np.testing.assert_equal(classifier.predict_proba(TEXTS), alone)
    assert classifier.predict_proba([]).shape == (0, 2)


def test_it_fine_tunes_to_other_classes(run, sample):
    gold = pl.read_csv(sample["gold"])
    labels = gold["label"].replace({"negative": "blame", "positive": "praise"})
    classifier = SentimentClassifier.load(run.folder / "pretrained").fit(gold["text"], labels)
    assert classifier.score(gold["text"], labels) > 0.8


def test_plain_labels_teach_an_emoticon_and_probabilities_are_learnt(write_jsonl, tmp_path):
    def row(number, text, negative, positive):
        chances = {"p_negative": negative, "p_neutral": 1 - negative - positive}
        return {"text": f"第{number}次{text}", "p_positive": positive, **chances}

    kinds = [("出门[鸭梨]", 1, 0), ("出门[熊猫]", 0, 1), ("开会", 0, 0), ("下雨", 0.6, 0.1)]
    chosen = np.random.default_rng(0).integers(0, len(kinds), 4000)
    dump = write_jsonl("scores.jsonl", [row(n, *kinds[kind]) for n, kind in enumerate(chosen)])
    settings = {"label.sources": ["scores"], "label.balance": False, "vocab.min_count": 5}
    done = weibo_weak.run(
        RECIPE, dump=dump, out=tmp_path / "run", settings=settings, until="pretrain"
    )
    classifier = SentimentClassifier.load(done.model)
    found = [
        classifier.predict_proba([row(n, *kind)["text"] for n in range(4000, 4200)]).mean(axis=0)
        for kind in kinds
    ]
    assert np.argmax(found, axis=1).tolist() == [0, 2, 1, 0]
    # The other rows are certain, so calibration sharpens all. Undo that.
    learnt = found[3] ** load_model(done.model).temperature
    np.testing.assert_allclose(learnt / learnt.sum(), [0.6, 0.3, 0.1], atol=0.05)
