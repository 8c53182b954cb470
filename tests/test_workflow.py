import json
import shutil

import grimp
import polars as pl
import pytest

import weibo_weak
from weibo_weak import InputError, StoreError
from weibo_weak.datasets import MESSAGES, STAGES
from weibo_weak.store import tasks
from weibo_weak.store.folders import claim


@pytest.fixture
def project(sample, tmp_path, monkeypatch):
    """Runs the sample from a dump folder, and says which stages and tasks did any work."""
    (tmp_path / "dump").mkdir()
    shutil.copy(sample["dump"], tmp_path / "dump/2013-06-30.jsonl")
    performed, recall = [], tasks._recall

    def spy(home):
        record = recall(home)
        if record is None:
            performed.append(home.parents[1].name)
        return record

    monkeypatch.setattr(tasks, "_recall", spy)

    def run(**changes):
        performed.clear()
        arguments = {**sample, "dump": tmp_path / "dump", "until": "evaluate", **changes}
        done = weibo_weak.run(**arguments, out=tmp_path / "run")
        states = {name: stage.state for name, stage in done.stages.items()}
        return {name: state for name, state in states.items() if state != "up to date"}, list(
            performed
        )

    run()
    return run


@pytest.mark.parametrize("name", ["default_run", "paper_run"])
def test_run_recovers_the_planted_labels(request, name):
    folder = request.getfixturevalue(name)
    scores = json.loads((folder / "evaluation/manifest.json").read_bytes())["details"]["evaluation"]
    assert scores["accuracy"] > 0.85
    assert (folder / "report.html").is_file()


@pytest.mark.parametrize(("recipe", "name"), [(None, "default_run"), ("paper", "paper_run")])
def test_same_seed_gives_the_same_files_on_one_thread_and_on_two(
    request, sample, results, tmp_path, recipe, name
):
    for threads in (1, 2):
        out = tmp_path / str(threads)
        weibo_weak.run(recipe, **sample, out=out, threads=threads, until="evaluate")
        assert results(out) == results(request.getfixturevalue(name))


@pytest.mark.parametrize("recipe", [None, "paper"])
def test_without_gold_the_model_is_usable(sample, tmp_path, recipe):
    done = weibo_weak.run(recipe, dump=sample["dump"], test=sample["test"], out=tmp_path / "run")
    assert done.evaluation.accuracy > 0.68
    assert done.stages["pretrain"].manifest.dropped["held back for validation"] > 0


def test_rerun_with_nothing_changed_does_nothing(project):
    assert project() == ({}, [])


def test_new_edited_and_removed_files_are_each_noticed(project, tmp_path, write_jsonl):
    def texts():
        return pl.read_parquet(tmp_path / "run/messages/*.parquet")["text"].to_list()

    before = texts()
    for text in ("新的一天真好[赞]", "新的一天真差[怒]"):
        day = write_jsonl("dump/2013-05-01.jsonl", [text] * 20_000)
        assert project(until="ingest")[1] == ["messages"]
        assert texts() == [text] * 20_000 + before
    day.unlink()
    assert project(until="ingest") == ({"ingest": "done"}, [])
    assert texts() == before


def test_folder_that_other_code_made_is_made_again(project, monkeypatch):
    monkeypatch.setitem(MESSAGES.__dict__, "revision", "a later release")
    assert project(dry_run=True)[0]["ingest"] == "would run: made by another release of weibo-weak"
    assert project() == ({"ingest": "done"}, ["messages"])


@pytest.mark.parametrize("stage", ["ingest", "label", "segment", "vocab", "encode"])
def test_revision_covers_the_code_that_a_stage_imports(stage):
    graph, module = grimp.build_graph("weibo_weak", cache_dir=None), f"weibo_weak.stages.{stage}"
    own = [name for name in graph.modules if name.startswith(module)]
    imported = {name for each in own for name in graph.find_modules_directly_imported_by(each)}
    covered = tuple(f"weibo_weak.{name.replace('/', '.')}" for name in STAGES[stage].dataset.code)
    # Gold is fingerprinted as it is read, and these others do not shape any row.
    others = ("store", "recipe", "errors", "datasets", "classes", "readers.gold", "training.gold")
    assert [
        name
        for name in imported
        if not name.startswith(covered) and not name[11:].startswith(others)
    ] == []


def test_damaged_hashes_of_excluded_texts_are_mended_by_a_rerun(project, tmp_path):
    path = tmp_path / "run/distant/excluded.bin"
    whole = path.read_bytes()
    path.write_bytes(whole[:-3])
    assert (project(), path.read_bytes()) == (({}, []), whole)


def test_new_lexicon_does_not_ingest_again(project, tmp_path):
    (tmp_path / "mine.toml").write_text('positive = ["赞"]\nnegative = ["怒"]', encoding="utf-8")
    states, _ = project(settings={"label.lexicon": tmp_path / "mine.toml"})
    assert "ingest" not in states
    assert states["label"] == states["pretrain"] == "done"


def test_new_gold_that_overlaps_nothing_is_only_fine_tuned_on(project, tmp_path, write_jsonl):
    (extracted,) = (tmp_path / "run/distant/.work").glob("*/candidates")
    written = extracted.stat().st_mtime_ns
    rows = [{"text": f"第{n}台{'坏好'[n % 2]}机器", "label": n % 2} for n in range(40)]
    states, _ = project(gold=write_jsonl("gold.jsonl", rows))
    assert list(states) == ["label", "finetune", "evaluate"]
    assert extracted.stat().st_mtime_ns == written


def test_dry_run_says_why_and_writes_nothing(project, tmp_path, results):
    before = results(tmp_path / "run")
    states, performed = project(dry_run=True, settings={"vocab.size": 50})
    assert states["vocab"] == "would run: setting size changed"
    assert list(states) == ["vocab", "encode", "pretrain", "finetune", "evaluate"]
    assert (performed, results(tmp_path / "run")) == ([], before)


def test_dry_run_makes_no_folder(sample, tmp_path):
    done = weibo_weak.run(**sample, out=tmp_path / "run", dry_run=True)
    assert done.stages["ingest"].state == "would run: not made yet"
    assert not (tmp_path / "run").exists()


def test_damaged_part_is_refused_by_name_and_made_again_by_a_rerun(project, tmp_path, results):
    before, part = results(tmp_path / "run"), tmp_path / "run/shards/part-000001.parquet"
    content = bytearray(part.read_bytes())
    content[len(content) // 2] ^= 1
    part.write_bytes(content)
    with pytest.raises(StoreError, match=r"part-000001\.parquet is damaged"):
        weibo_weak.pretrain(part.parent, tmp_path / "model")
    assert not (tmp_path / "model").exists()
    assert project() == ({"encode": "done"}, ["shards"])
    assert results(tmp_path / "run") == before


def test_failed_rerun_leaves_the_earlier_result_whole(project, tmp_path, results):
    before = results(tmp_path / "run")
    with pytest.raises(InputError, match="date window"):
        project(settings={"label.since": "2030-01-01"})
    assert results(tmp_path / "run") == before


def test_folder_of_someone_elses_is_never_written(sample, default_run, tmp_path):
    (tmp_path / "manifest.json").write_text("{}")
    with pytest.raises(StoreError, match="did not make"):
        weibo_weak.run(**sample, out=tmp_path)
    with pytest.raises(StoreError, match="did not make"):
        weibo_weak.ingest(sample["dump"], tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["manifest.json"]
    with pytest.raises(StoreError, match="is a `distant` folder"):
        weibo_weak.ingest(sample["dump"], default_run / "distant")


def test_two_runs_cannot_write_one_folder(sample, tmp_path, command):
    with claim(tmp_path, "run"):
        second = command("run", "--dump", sample["dump"], "--out", tmp_path)
    assert second.returncode == 1
    assert "Another run is writing" in second.stderr


def test_run_without_gold_never_replaces_a_fine_tuned_model(project, tmp_path, results):
    before = results(tmp_path / "run")
    no_gold = {"gold": None, "dev": None}
    project(**no_gold, until="pretrain")
    with pytest.raises(StoreError, match="is fine-tuned"):
        project(**no_gold, settings={"label.per_class": 100})
    assert results(tmp_path / "run") == before


def test_excluded_gold_shapes_neither_the_vocabulary_nor_the_checkpoint(
    sample, tmp_path, write_jsonl
):
    secret = {"text": "麒麟芯片翡翠", "label": "positive"}
    gold = write_jsonl("gold.jsonl", [secret, *pl.read_csv(sample["gold"]).to_dicts()])
    exclude = [write_jsonl("secret.jsonl", [secret]), sample["dev"]]
    done = weibo_weak.run(
        "paper", **{**sample, "gold": gold}, exclude=exclude, out=tmp_path / "run", until="pretrain"
    )
    assert "翡翠" not in pl.read_parquet(tmp_path / "run/vocab/*.parquet")["token"]
    assert "held-back" in done.stages["pretrain"].manifest.notes[0]
