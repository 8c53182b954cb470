"""Taking candidates during ingest, with the messages stored or not, changes no distant row."""

import json
import random
import shutil
from pathlib import Path

import pytest

import weibo_weak
from weibo_weak import InputError, StoreError, load_recipe
from weibo_weak.labelling import limits
from weibo_weak.stages import ingest_parts, ingest_plan, ingest_task, ingest_waves
from weibo_weak.stages.label import tasks as label_tasks
from weibo_weak.store import parts

UNSTORED = {"ingest.store": False}


def outcome(folder):
    """All of a distant folder but what it was made from."""
    manifest = json.loads((folder / "manifest.json").read_bytes())
    return {key: value for key, value in manifest.items() if key not in ("inputs", "checksum")}


@pytest.fixture
def alone(tmp_path_factory):
    """What `ingest` and `label` give when each runs by itself."""

    def run(dump, settings=None, recipe=None, **files):
        folder, loaded = tmp_path_factory.mktemp("alone"), load_recipe(recipe, settings)
        weibo_weak.ingest(dump, folder / "messages", recipe=loaded)
        weibo_weak.label(folder / "messages", folder / "distant", recipe=loaded, **files)
        return outcome(folder / "distant")

    return run


@pytest.fixture
def dump(sample, tmp_path):
    (tmp_path / "dump").mkdir()
    shutil.copy(sample["dump"], tmp_path / "dump/a.jsonl")
    return tmp_path / "dump"


@pytest.fixture
def unstored(dump, tmp_path, monkeypatch):
    """Runs on `dump` without storing it. Gives the outcome, and the files that were read."""
    read, batches = [], ingest_task.Reading.batches

    def spy(reading):
        read.extend(file.name for file in reading.files)
        return batches(reading)

    monkeypatch.setattr(ingest_task.Reading, "batches", spy)

    def run(settings=None, **files):
        read.clear()
        how = {"settings": UNSTORED | (settings or {}), "until": "label", "threads": 1}
        weibo_weak.run(dump=dump, out=tmp_path / "run", **how, **files)
        return outcome(tmp_path / "run/distant"), [Path(name).name for name in read]

    return run


@pytest.mark.parametrize("store", [True, False])
@pytest.mark.parametrize("case", ["default", "paper", "kept", "emoji", "scores"])
def test_run_gives_the_rows_and_counts_of_the_stages_alone(
    sample, other_dumps, alone, tmp_path, monkeypatch, case, store
):
    monkeypatch.setattr(ingest_plan, "SPAN_BYTES", 200_000)
    monkeypatch.setattr(ingest_parts, "PART_ROWS", 700)
    given = other_dumps.get(case, {"dump": sample["dump"]})
    settings = (
        {"ingest.keep": ["id", "text", "id"]} if case == "kept" else given.get("settings", {})
    )
    recipe, changed = "paper" if case == "paper" else None, {**settings, "ingest.store": store}
    weibo_weak.run(recipe, dump=given["dump"], out=tmp_path, settings=changed, until="label")
    assert outcome(tmp_path / "distant") == alone(given["dump"], settings, recipe)
    assert bool(list(tmp_path.glob("messages/**/*.parquet"))) == store


def test_run_does_not_read_back_the_messages_that_it_stores(sample, tmp_path, monkeypatch):
    monkeypatch.setattr(label_tasks, "read_part", None)
    done = weibo_weak.run(dump=sample["dump"], out=tmp_path, until="label")
    assert done.stages["label"].manifest.rows_out > 0


def test_ratings_that_label_refuses_do_not_cost_the_ingest(write_jsonl, tmp_path):
    dump = write_jsonl("a.jsonl", [{"text": f"第{n}家店", "stars": n % 11} for n in range(99)])
    with pytest.raises(InputError, match="Ratings go up to 10"):
        weibo_weak.run(dump=dump, out=tmp_path / "run")
    assert (tmp_path / "run/messages/manifest.json").exists()


def test_stages_run_alone_without_storing(sample, alone):
    assert alone(sample["dump"], UNSTORED) == alone(sample["dump"])


def test_dump_is_read_again_only_where_the_candidates_would_change(
    unstored, alone, dump, sample, tmp_path, write_jsonl
):
    assert unstored()[1] == ["a.jsonl"]
    assert unstored()[1] == []
    for size in ({"label.per_class": 20}, {"label.per_class": 200}):
        assert unstored(size) == (alone(dump, size), [])
    assert unstored(gold=sample["gold"]) == (alone(dump, gold=sample["gold"]), [])
    write_jsonl("dump/b.jsonl", [f"新的第{n}天真好[赞]" for n in range(50)])
    assert unstored() == (alone(dump), ["b.jsonl"])
    for positive in ("赞", "哈哈"):
        (tmp_path / "mine.toml").write_text(f'positive=["{positive}"]\nnegative=["怒"]', "utf-8")
        lexicon = {"label.lexicon": tmp_path / "mine.toml"}
        assert unstored(lexicon) == (alone(dump, lexicon), ["a.jsonl", "b.jsonl"])


def test_new_class_among_the_scores_reaches_the_files_read_before(
    unstored, alone, dump, write_jsonl
):
    def write(name, labels):
        rows = [{"text": f"第{n}条{word}", "label": word} for word in labels for n in range(30)]
        write_jsonl(f"dump/{name}.jsonl", rows)

    scores = {"label.sources": "scores", "ingest.label_column": "label"}
    write("a", ["positive", "neutral"])
    unstored(scores)
    write("b", ["negative"])
    assert unstored(scores)[0] == alone(dump, scores)


def test_interrupted_ingest_goes_on_from_its_last_file(unstored, alone, dump, write_jsonl):
    write_jsonl("dump/b.jsonl", ["新的一天真好[赞]"])
    rename, left = Path.rename, [None]

    def interrupted(path, target):
        if not left:
            raise KeyboardInterrupt
        left.pop()
        return rename(path, target)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "rename", interrupted)
        unstored()
    assert unstored() == (alone(dump), ["b.jsonl"])


def test_damaged_candidates_are_refused_and_made_again(unstored, tmp_path):
    before, file = unstored()[0], tmp_path / "run/messages/candidates-000000.bin"
    file.write_bytes(file.read_bytes()[:-9])
    with pytest.raises(StoreError, match="damaged"):
        weibo_weak.label(file.parent, tmp_path / "other")
    assert unstored() == (before, ["a.jsonl"])


def test_storing_can_be_turned_on_and_off_in_one_run(unstored, dump, tmp_path):
    before = unstored()[0]
    weibo_weak.run(dump=dump, out=tmp_path / "run", until="label")
    assert not list(tmp_path.glob("run/messages/candidates*"))
    assert unstored()[0] == before
    assert not list(tmp_path.glob("run/messages/*.parquet"))
    assert not list(tmp_path.glob("run/distant/.work/*/candidates"))


def test_folder_without_messages_never_passes_for_the_dump(unstored, sample, tmp_path):
    unstored()
    messages, out = tmp_path / "run/messages", tmp_path / "out"
    for step in (
        lambda: weibo_weak.segment(messages, out),
        lambda: weibo_weak.ingest(messages, out),
        lambda: weibo_weak.predict("ready", messages, out=tmp_path / "out.csv"),
        lambda: weibo_weak.label(messages, out, recipe="paper"),
        lambda: weibo_weak.experiment(tmp_path / "run", gold=sample["gold"]),
    ):
        with pytest.raises(StoreError, match=r"ingest\.store = false"):
            step()


def test_audit_reads_the_dump_again_unless_it_has_changed(dump, sample, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    weibo_weak.run(dump="dump", out="stored", until="label")
    weibo_weak.run(dump="dump", out="run", settings=UNSTORED, until="label")
    monkeypatch.chdir(dump)
    how = {"gold": sample["gold"], "out": tmp_path / "audit"}
    assert weibo_weak.audit("../run", **how) == weibo_weak.audit("../stored", **how)
    shutil.copy(dump / "a.jsonl", dump / "b.jsonl")
    with pytest.raises(InputError, match="its files have changed"):
        weibo_weak.audit("../run")
    monkeypatch.chdir(tmp_path)
    shutil.rmtree(dump)
    with pytest.raises(InputError, match="must be read again"):
        weibo_weak.audit("run")


def test_whole_run_without_storing_has_the_same_model_and_a_report(
    sample, default_run, results, tmp_path
):
    done = weibo_weak.run(**sample, out=tmp_path, settings=UNSTORED, language="zh")
    ours, stored = (
        {key: value for key, value in results(run).items() if key[0] != "messages"}
        for run in (tmp_path, default_run)
    )
    assert ours == stored
    assert "未保存全部微博" in done.report.read_text("utf-8")


def test_model_without_gold_shares_its_files_with_the_pretrained_one(sample, tmp_path):
    weibo_weak.run("fast", dump=sample["dump"], out=tmp_path, until="pretrain")
    weights = "weights.safetensors"
    assert (tmp_path / "model" / weights).samefile(tmp_path / "pretrained" / weights)
    assert not list(tmp_path.glob("distant/.work/*/chosen"))


@pytest.fixture
def many_files(dump, monkeypatch, write_jsonl):
    """A dump so much larger than its sample that later files keep only keys. Texts repeat."""
    monkeypatch.setattr(limits, "_LEAST_TEXTS", 1)
    monkeypatch.setattr(ingest_waves, "_FIRST_WAVE", 2)
    dice, names = random.Random(0), ["赞", "赞", "哈哈", "怒", "月亮"]
    for file in "abcdefgh":
        numbers = dice.choices(range(60_000), k=8000)
        texts = (f"第{n}件事情[{names[n % 5]}][{dice.choice(['太阳', '话筒'])}]" for n in numbers)
        write_jsonl(f"dump/{file}.jsonl", list(texts))
    return {"label.per_class": 1500, "label.unlabelled": 500}


def test_texts_beyond_the_sample_are_not_kept_and_no_row_or_count_changes(
    many_files, unstored, alone, dump, tmp_path
):
    rows, read = unstored(many_files)
    assert (rows, len(read)) == (alone(dump, many_files), 8)
    files = json.loads((tmp_path / "run/messages/manifest.json").read_bytes())["files"]
    keys = sum(file["rows"] for file in files if "-keys" in file["name"])
    assert keys > 64_000 / 3
    other = tmp_path / "other"
    weibo_weak.run(dump=dump, out=other, settings=UNSTORED | many_files, until="label", threads=3)
    assert json.loads((other / "messages/manifest.json").read_bytes())["files"] == files


def test_sample_that_outgrows_the_kept_texts_reads_the_dump_again(
    many_files, unstored, alone, dump, tmp_path
):
    unstored(many_files)
    larger = many_files | {"label.per_class": 6000}
    rows, read = unstored(larger)
    assert (rows, len(read)) == (alone(dump, larger), 8)
    for file in "ab":
        (dump / f"{file}.jsonl").unlink()
    assert unstored(larger)[0] == alone(dump, larger)
    shutil.rmtree(dump)
    with pytest.raises(InputError, match="a smaller sample only"):
        recipe = load_recipe(None, larger | {"label.per_class": 7000})
        weibo_weak.label(tmp_path / "run/messages", tmp_path / "out", recipe=recipe)


def test_messages_that_are_not_cleaned_are_counted_as_if_they_were(
    unstored, alone, dump, write_jsonl
):
    pieces = [*"好 :/／@\u200b\n😀", "//@甲", "[赞]", "[怒]", "&#91;赞]", "&#x1F44D;", "<br>"]
    pieces += ["此微博已被删除", "转发理由:", "展开全文c", "今天真好", "太差劲了"]
    dice = random.Random(0)
    texts = ["".join(dice.choices(pieces, k=dice.randrange(5))) for _ in range(5000)]
    # Only a message without a cue shows that the day comes first.
    rows = [{"text": text, "date": "01/02/2014"} for text in texts]
    write_jsonl("dump/a.jsonl", [*rows, {"text": "没有表情", "date": "25/02/2014"}])
    for settings in ({}, {"label.chains": False}, {"label.since": "2014-01-15"}):
        assert unstored(settings)[0] == alone(dump, settings)


def test_run_reads_back_no_distant_rows_and_no_tokens(sample, tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "read_part", None)
    run = weibo_weak.run(dump=sample["dump"], out=tmp_path / "run", until="encode").folder
    monkeypatch.undo()
    weibo_weak.segment(run / "distant", tmp_path / "tokens")
    weibo_weak.vocab(tmp_path / "tokens", tmp_path / "vocab")
    weibo_weak.encode(tmp_path / "tokens", tmp_path / "vocab", tmp_path / "shards")
    for name in ("tokens", "vocab", "shards"):
        assert outcome(run / name) == outcome(tmp_path / name)
