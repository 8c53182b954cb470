import json
import sys
from pathlib import Path

import polars as pl
import pytest

import weibo_weak
from weibo_weak import InputError, Runtime, SetupError, StoreError
from weibo_weak.classes import POLARITIES
from weibo_weak.models.folder import load_model
from weibo_weak.store.manifest import Manifest
from weibo_weak.study.experiment.blend import Blend
from weibo_weak.study.experiment.material import Builder
from weibo_weak.study.experiment.networks import joined_to_ready
from weibo_weak.study.experiment.splits import read_splits
from weibo_weak.study.results import Results
from weibo_weak.training.shards import Shards

FIXTURES = Path(__file__).parents[1] / "fixtures"
PAPER = weibo_weak.load_recipe("paper")


def labelled(count, start=0):
    return [{"text": f"第{n}条", "label": POLARITIES[n % 2]} for n in range(start, start + count)]


def test_grid_has_every_cell_of_the_figures(studied):
    folder, (results, file, page) = studied
    assert Results.read(file.parent) == results
    assert page == folder / "report.html"
    assert len(results.figure_1) == 10
    assert [score.gold_rows for score in results.figure_2a] == [12, 50, 200] * 2
    distant = results.rows["distant"]
    sizes = [distant // 16, distant // 4, distant]
    assert [score.distant_rows for score in results.figure_2b] == sizes * 2
    assert [score.chosen[0]["pull"] for score in results.equation_4] == [1e-3, 0]
    for score in [*results.figure_1, *results.baselines]:
        assert score.accuracy > 0.6, score.name
        assert score.interval[0] < score.accuracy < score.interval[1]
        assert len(score.accuracies) == (2 if score.model == "DNN" else 1)


def test_each_part_is_weighed_against_the_same_recipe_without_it(studied):
    results = studied[1].results
    scores = {s.training: s for s in results.baselines if s.model.endswith("recipe")}
    assert len(scores) == 7
    assert all((s.model == "default recipe") == ("ready" in s.parts) for s in scores.values())
    assert len(results.contributions) == 9
    for claim in results.contributions:
        (added,) = set(claim.first.parts) - set(claim.second.parts)
        assert claim.statement.index(added) < claim.statement.index("adds to")
        first, second = scores[claim.first.training], scores[claim.second.training]
        assert claim.difference == pytest.approx(first.accuracy - second.accuracy)
    assert "Your dump adds to ready + gold" in studied[1].report.read_text("utf-8")


def test_the_dump_is_pretrained_once_and_joined_as_a_run_joins_it(studied, gold_files):
    folder = studied[0]
    assert [path.name for path in (folder / "experiment" / "default").iterdir()] == ["pretrained"]
    fast = load_model(folder / "experiment" / "default" / "pretrained")
    joined = joined_to_ready(fast, Shards(folder / "shards"), weibo_weak.load_recipe())
    texts = pl.read_csv(gold_files["test"])["text"]
    expected = load_model(folder / "pretrained").score(texts).probabilities
    assert joined.score(texts).probabilities == pytest.approx(expected, abs=1e-5)


def test_results_of_the_first_release_open_in_the_report(default_run, tmp_path):
    stored = json.loads((FIXTURES / "v1-experiment" / "results.json").read_bytes())
    stored["messages"] = Manifest.read(default_run / "messages").fingerprint()
    (tmp_path / "results.json").write_text(json.dumps(stored))
    page = weibo_weak.report(default_run, experiment=tmp_path, out=tmp_path / "page.html")
    shown = ["Weak labels help the default recipe", "is now called fast", 'id="figure-2b"']
    assert all(part in page.read_text("utf-8") for part in shown)


def test_finished_cells_are_kept_and_a_lost_one_comes_out_the_same(studied, gold_files, quick):
    folder, first = studied
    lost, *kept = (folder / "experiment" / "cells").glob(".work/*/receipt.json")
    lost.unlink()
    before = [path.stat().st_mtime_ns for path in kept]
    again = weibo_weak.experiment(folder, **gold_files, **quick, runtime=Runtime(1))
    assert again.results == first.results
    assert [path.stat().st_mtime_ns for path in kept] == before


def test_test_labels_have_no_say_in_the_settings(studied, gold_files, quick, tmp_path):
    folder, first = studied
    other = dict(zip(POLARITIES, POLARITIES[::-1], strict=True))
    flipped = pl.read_csv(gold_files["test"]).with_columns(pl.col("label").replace(other))
    flipped.write_csv(tmp_path / "test.csv")
    files = {**gold_files, "test": tmp_path / "test.csv"}
    done = weibo_weak.experiment(folder, **files, **quick, out=tmp_path / "out")
    assert done.report == tmp_path / "out" / "report.html"
    for before, after in zip(first.results.scores, done.results.scores, strict=True):
        assert after.chosen == before.chosen
        assert after.accuracy == pytest.approx(1 - before.accuracy)


def test_gold_and_the_run_s_choices_reach_both_recipes(sample, default_run, tmp_path, write_jsonl):
    rows = pl.read_parquet(default_run / "distant" / "*.parquet").drop_nulls("label")
    secret = write_jsonl("secret.jsonl", rows["text"][:200].to_list())
    gold = write_jsonl("gold.jsonl", rows[200:400].select("text", "label").to_dicts())
    lexicon = tmp_path / "mine.toml"
    lexicon.write_text('positive = ["哈哈", "耶"]\nnegative = ["泪", "伤心"]', encoding="utf-8")
    settings = {"label.lexicon": str(lexicon), "label.per_class": 150}
    run, home = tmp_path / "run", tmp_path / "home"
    weibo_weak.run(dump=sample["dump"], out=run, exclude=secret, until="label", settings=settings)
    lexicon.unlink()
    Builder(run, home, {"gold": gold}, Runtime()).build(
        PAPER, read_splits(gold, None, None, [], PAPER)
    )
    for side in ("paper", "default"):
        distant = pl.read_parquet(home / side / "distant" / "*.parquet")
        assert not set(distant["text"]) & set(rows["text"][:400])
        positive = distant.filter(label="positive")["emoticons"].to_list()
        assert len(positive) == 150
        assert all({"哈哈", "耶"} & set(names) for names in positive)
    (run / "distant" / "excluded.bin").unlink()
    with pytest.raises(StoreError, match="texts that the run excluded are unknown"):
        Builder(run, home, {"gold": gold}, Runtime())


def test_one_file_is_split_as_in_the_paper(write_jsonl):
    splits = read_splits(write_jsonl("gold.jsonl", labelled(1700)), None, None, [], PAPER)
    assert [len(rows) for rows in splits[:3]] == [800, 400, 500]
    assert len({text for rows in splits[:3] for text in rows.texts.to_pylist()}) == 1700
    few, more = (splits.some_train(rows, seed=1) for rows in (50, 200))
    assert set(few.identities) < set(more.identities)
    assert (few.labels == "positive").sum() == 25


def test_a_test_text_is_never_trained_on_even_with_another_emoticon(write_jsonl):
    gold = write_jsonl("gold.jsonl", labelled(100))
    test = write_jsonl("test.jsonl", [{**r, "text": r["text"] + "[泪]"} for r in labelled(70)])
    splits = read_splits(gold, None, test, [], PAPER)
    assert splits.dropped == {"train text that overlaps test": 70}
    assert (len(splits.train), len(splits.dev)) == (20, 10)
    with pytest.raises(InputError, match="no rows are left for train"):
        read_splits(gold, None, gold, [], PAPER)


def test_blend_has_the_rows_asked_for_and_each_copy_of_the_gold(paper_run, gold_files):
    shards = Shards(paper_run / "shards")
    train = read_splits(*gold_files.values(), [], PAPER).train
    gold = train.examples(shards.vocabulary, POLARITIES)
    (batch,) = Blend(shards.folder, 100, gold, 3).shuffled()
    assert len(batch.labels) == 100 + 3 * len(train)
    assert batch.labels.sum() == shards.read(0).labels[:100].sum() + 3 * gold.targets.ids.sum()


def test_without_scikit_learn_the_extra_is_named(default_run, gold_files, monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn", None)
    with pytest.raises(SetupError, match="`experiment` extra"):
        weibo_weak.experiment(default_run, **gold_files)


def test_command_prints_the_table(command, paper_run, sample, tmp_path):
    changes = ["pretrain.hidden=[16]", "pretrain.epochs=1", "finetune.epochs=1"]
    options = ["--gold", sample["gold"], "--seeds", 1, "--out", tmp_path / "out"]
    done = command("experiment", paper_run, *options, *(f"--set={c}" for c in changes))
    assert done.returncode == 0, done.stderr
    assert "DNN, pretrain-finetune" in done.stdout
    assert "Pretrain-finetune beats gold alone" in done.stdout
    assert "The ready model adds to dump + gold" in done.stdout
    assert json.loads((tmp_path / "out" / "results.json").read_bytes())["seeds"] == 1
