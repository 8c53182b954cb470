import numpy as np
import polars as pl
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression

import weibo_weak
from weibo_weak import Shards, StoreError, TrainingError, load_recipe
from weibo_weak.models.folder import load_model
from weibo_weak.network.regression import Problem, solve


def test_checks_come_every_so_many_batches_and_a_worse_one_slows_the_rate(
    paper_run, sample, tmp_path
):
    recipe = load_recipe("paper", {"pretrain.check_every": 25, "pretrain.epochs": 4})
    done = weibo_weak.pretrain(paper_run / "shards", tmp_path, dev=sample["dev"], recipe=recipe)
    history = done.details["history"]["pretrain"]
    rows, rates, scores = (
        np.array([check[name] for check in history["curve"]])
        for name in ("rows", "rate", "accuracy")
    )
    assert np.diff(rows).max() == 250
    assert {done.rows_out * epoch for epoch in range(1, 5)} <= set(rows)
    worse = scores[1:-1] < scores[:-2]
    assert worse.any()
    np.testing.assert_allclose(rates[2:] / rates[1:-1], np.where(worse, 0.8, 1))
    assert weibo_weak.evaluate(tmp_path, sample["dev"]).accuracy == scores.max()


def test_diverging_loss_is_an_error_and_leaves_no_model(paper_run, tmp_path):
    recipe = load_recipe("paper", {"pretrain.rate": 1000})
    with pytest.raises(TrainingError, match="diverged"):
        weibo_weak.pretrain(paper_run / "shards", tmp_path / "model", recipe=recipe)
    assert not (tmp_path / "model").exists()


def test_pretraining_goes_on_only_from_a_model_with_the_same_vocabulary(
    default_run, paper_run, tmp_path
):
    def first_loss(manifest):
        return manifest.details["history"]["pretrain"]["curve"][0]["training_loss"]

    shards = default_run / "shards"
    continued = weibo_weak.pretrain(shards, tmp_path / "a", start=default_run / "pretrained")
    assert first_loss(continued) < first_loss(weibo_weak.pretrain(shards, tmp_path / "b"))
    with pytest.raises(TrainingError, match="different vocabularies"):
        weibo_weak.pretrain(shards, tmp_path / "c", start=paper_run / "pretrained")


@pytest.mark.parametrize("name", ["default_run", "paper_run"])
def test_fine_tuning_helps_and_leaves_the_start_untouched(request, name, sample, results, tmp_path):
    run = request.getfixturevalue(name)
    before = results(run)
    done = weibo_weak.finetune(run / "pretrained", tmp_path, gold=sample["gold"])
    assert any("aside as dev" in note for note in done.notes)
    scores = [
        weibo_weak.evaluate(m, sample["test"]).accuracy for m in (run / "pretrained", tmp_path)
    ]
    assert scores[1] > scores[0] + 0.03
    with pytest.raises(StoreError, match="is an input"):
        weibo_weak.finetune(run / "pretrained", run / "pretrained", gold=sample["gold"])
    assert results(run) == before


@pytest.mark.parametrize("name", ["default_run", "paper_run"])
def test_refit_learns_from_dev_too_and_says_so(request, name, sample, tmp_path):
    start, fitted = request.getfixturevalue(name) / "pretrained", {}
    for refit in (False, True):
        recipe = load_recipe(load_model(start).recipe, {"finetune.refit": refit})
        done = weibo_weak.finetune(
            start, tmp_path, gold=sample["gold"], dev=sample["dev"], recipe=recipe
        )
        assert any("300 labels" in note for note in done.notes) == refit
        assert len(load_model(tmp_path).seen) == 200 + 100 * refit
        fitted[refit] = (tmp_path / "weights.safetensors").read_bytes()
    assert fitted[False] != fitted[True]


def test_strong_pull_keeps_the_weights_near_the_pretrained_ones(paper_run, sample, tmp_path):
    def distance(pull):
        recipe = load_recipe("paper", {"finetune.pulls": pull, "finetune.rates": 0.03})
        weibo_weak.finetune(paper_run / "pretrained", tmp_path, gold=sample["gold"], recipe=recipe)
        start, end = (
            load_model(m).network.layers.weights for m in (paper_run / "pretrained", tmp_path)
        )
        return np.linalg.norm(end - start)

    assert distance(3) < distance(0) / 3


def test_overlaps_are_dropped_and_repeats_reported(default_run, sample, tmp_path):
    train, dev, test = (pl.read_csv(sample[name]) for name in ("gold", "dev", "test"))
    pl.concat([train, train[:2], test[:5]]).write_csv(tmp_path / "train.csv")
    pl.concat([dev, train[10:13]]).write_csv(tmp_path / "dev.csv")
    train[20:27].select("text").write_csv(tmp_path / "secret.csv")
    files = {"gold": "train.csv", "dev": "dev.csv", "exclude": "secret.csv"}
    paths = {name: tmp_path / file for name, file in files.items()}
    done = weibo_weak.finetune(
        default_run / "pretrained", tmp_path / "m", test=sample["test"], **paths
    )
    assert done.dropped == {
        "train text that overlaps test": 5,
        "dev text that overlaps train": 3,
        "in an excluded file": 7,
    }
    assert "Repeats in train: 2 rows, 0 with another label." in done.notes


@pytest.mark.parametrize("classes", [3, 20])
def test_regression_reaches_scikit_learns_optimum(classes):
    random = np.random.default_rng(0)
    dense, labels = random.normal(size=(80, 3)), np.arange(80) % classes
    bags = sparse.csr_array((random.random((80, 40)) < 0.1).astype(float))
    offsets, spreads = np.zeros((80, classes)), np.full((40, classes), 2.0)
    head, skip = solve(Problem(offsets, dense, bags, spreads, np.eye(classes)[labels]))
    reference = LogisticRegression(fit_intercept=False, tol=1e-9)
    reference.fit(np.column_stack([dense, 2 * bags.toarray()]), labels)
    np.testing.assert_allclose(np.vstack([head, skip / 2]), reference.coef_.T, atol=5e-3)


def test_batches_give_each_labelled_row_once_in_a_seeded_order(default_run):
    def rows(**options):
        batches = list(Shards(default_run / "shards").batches(64, **options))
        assert {len(batch.labels) for batch in batches[:-1]} == {64}
        return [
            (tuple(ids), label)
            for batch in batches
            for ids, label in zip(batch.features.to_arrow().to_pylist(), batch.labels, strict=True)
        ]

    stored = pl.read_parquet(default_run / "shards/*.parquet")
    labelled = [(tuple(ids), label) for ids, label, _ in stored.drop_nulls().iter_rows()]
    assert sorted(rows()) == sorted(rows(epoch=1)) == sorted(labelled)
    assert rows() == rows() != rows(epoch=1)
    assert len(rows(unlabelled=True)) == stored.height


def test_features_that_no_row_has_do_not_stop_the_regression_early():
    random = np.random.default_rng(0)
    dense = random.normal(size=(300, 8)) + 3
    wanted = np.eye(3)[(dense[:, :3] + random.normal(size=(300, 3))).argmax(axis=1)]
    heads = [
        solve(Problem(0 * wanted, dense, sparse.csr_array((300, n)), np.ones((n, 3)), wanted))[0]
        for n in (1, 30_000)
    ]
    np.testing.assert_allclose(*heads, atol=0.02)
