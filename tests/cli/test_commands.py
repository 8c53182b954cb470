import json
import subprocess
import sys

import pytest


def output_and_imports(*words):
    words = [sys.executable, "-X", "importtime", "-m", "weibo_weak", *words]
    done = subprocess.run(words, input="很好", capture_output=True, encoding="utf-8", check=True)
    return done.stdout, {line.split("|")[-1].strip() for line in done.stderr.splitlines()}


@pytest.mark.parametrize("words", [[], ["--text", "很好"]])
def test_predicting_a_typed_text_imports_no_file_reader(words):
    output, imported = output_and_imports("predict", "ready", *words)
    assert json.loads(output)["prediction"] == "positive"
    assert not imported & {"pyarrow.compute", "pyarrow.parquet"}
    assert not imported & {"chardet", "pandas", "python_calamine", "weibo_weak.readers.formats"}


GOING_ON = """
import atexit, contextlib, sys
from weibo_weak.cli import main

atexit.register(print, "the caller's last step")
with contextlib.suppress(SystemExit):
    main()
sys.exit(3)
"""


def test_a_program_that_calls_main_ends_in_its_own_way():
    words = [sys.executable, "-c", GOING_ON, "--help"]
    done = subprocess.run(words, capture_output=True, encoding="utf-8", check=False)
    assert (done.returncode, done.stdout.splitlines()[-1]) == (3, "the caller's last step")


def test_help_imports_nothing_heavy():
    output, imported = output_and_imports("--help")
    assert "finetune" in output
    assert "typer" in imported
    assert not imported & {"numba", "polars", "jieba", "numpy", "pyarrow"}


def test_stages_run_alone_give_what_run_gives(command, sample, paper_run, results, tmp_path):
    gold, dev, test = (("--" + name, sample[name]) for name in ("gold", "dev", "test"))
    paper = ("--recipe", "paper")
    steps = {
        "messages": ("ingest", sample["dump"]),
        "distant": ("label", "messages", *paper, *gold, *dev, *test),
        "tokens": ("segment", "distant"),
        "vocab": ("vocab", "tokens", *paper, *gold),
        "shards": ("encode", "tokens", "vocab"),
        "pretrained": ("pretrain", "shards", *paper, *dev),
        "model": ("finetune", "pretrained", *gold, *dev, "--threads", "1"),
    }
    for out, words in steps.items():
        done = command(*words, "--out", out, cwd=tmp_path)
        assert done.stdout.startswith(f"{words[0]}: "), done.stderr
    assert results(tmp_path).items() < results(paper_run).items()
    scores = json.loads(command("evaluate", tmp_path / "model", sample["test"], "--json").stdout)
    assert (
        scores["interval"][0]
        < scores["accuracy"]
        == sum(scores["confusion"][n][n] for n in (0, 1)) / 200
    )


def test_run_takes_the_several_paths_of_an_expanded_glob(command, sample, tmp_path):
    dumps = [sample["dump"], sample["gold"]]
    done = command("run", "paper", "--dump", *dumps, "--out", tmp_path, "--until", "ingest")
    assert done.stdout.startswith("ingest: 4,200 rows in")


def test_predict_scores_each_text_option(command, default_run):
    done = command("predict", default_run / "model", "--text", "太差了[怒]", "--text", "很满意")
    rows = map(json.loads, done.stdout.splitlines())
    assert [row["prediction"] for row in rows] == ["negative", "positive"]


def test_predict_reads_standard_input(command, default_run):
    done = command("predict", default_run / "model", "--explain", input="太差了[怒]\n")
    row = json.loads(done.stdout)
    assert row["prediction"] == "negative"
    assert "[怒]" in row["explanation"]


def test_inspect_shows_a_raw_file_and_a_manifest(command, sample, default_run):
    raw = command("inspect", sample["gold"]).stdout
    assert "text (text), label (label)" in raw
    assert "of the first 200 messages" in raw
    assert json.loads(command("inspect", default_run / "model").stdout)["kind"] == "model"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("run --dump nowhere.csv --out out", "nowhere.csv"),
        ("run --dump . --gold nowhere.csv --out out", "nowhere.csv"),
        ("run papr --dump . --out out", "no such recipe"),
        ("run --dump . --out out --set label.perclass=1", "Did you mean `label.per_class`"),
        ("run --dump . --out out --until distant", "The stages are"),
        ("predict nowhere", "no such folder"),
    ],
)
def test_mistake_gives_one_line_and_no_result(command, tmp_path, words, message):
    done = command(*words.split(), cwd=tmp_path)
    assert done.returncode == 1
    assert message in done.stderr
    assert done.stderr.count("\n") == 1
    assert not list(tmp_path.iterdir())


def test_files_of_an_expanded_exclude_glob_are_not_taken_for_dumps(command, sample, tmp_path):
    held = ["--exclude", sample["gold"], sample["dev"]]
    done = command("run", "--dump", sample["dump"], *held, "--out", tmp_path, "--until", "ingest")
    assert done.stdout.startswith("ingest: 4,000 rows in")
    assert command(
        "run", "--dump", sample["dump"], "--out", tmp_path, "--test", *held[1:]
    ).returncode
