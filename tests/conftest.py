import json
import re
import subprocess
import sys

import pytest
from hypothesis import settings

import weibo_weak
from weibo_weak.recipe import bundled
from weibo_weak.store.manifest import checksum
from weibo_weak.text.lexicon import Lexicon

settings.register_profile("quick", derandomize=True, deadline=None, database=None, max_examples=150)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def sample():
    """The invented sample, as the arguments of `run`."""
    names = {"dump": "dump.jsonl", "gold": "train.csv", "dev": "dev.csv", "test": "test.csv"}
    return {argument: bundled("data") / name for argument, name in names.items()}


@pytest.fixture(scope="session")
def default_run(sample, tmp_path_factory):
    return weibo_weak.run(**sample, out=tmp_path_factory.mktemp("default") / "run").folder


@pytest.fixture(scope="session")
def paper_run(sample, tmp_path_factory):
    return weibo_weak.run("paper", **sample, out=tmp_path_factory.mktemp("paper") / "run").folder


@pytest.fixture(scope="session")
def other_dumps(sample, tmp_path_factory):
    """A dump with emoji and no brackets, and one of scores, each as arguments of `run`."""
    folder = tmp_path_factory.mktemp("dumps")
    text = sample["dump"].read_text("utf-8")
    for name, sign in Lexicon.load("paper").signs().items():
        text = text.replace(f"[{name}]", "👍🏽" if sign > 0 else "😡")
    (folder / "emoji.jsonl").write_text(re.sub(r"\[\w+]", "", text), "utf-8")
    planted = {"暴雨": "0.6,0.3,0.1", "会议": "0.1,0.8,0.1", "鲜花": "0,0.4,0.6"}
    rows = (f"第{n}天的{word},{scores}\n" for word, scores in planted.items() for n in range(700))
    header = "text,p_negative,p_neutral,p_positive\n"
    (folder / "scores.csv").write_text(header + "".join(rows), "utf-8")
    return {
        "emoji": {"dump": folder / "emoji.jsonl"},
        "scores": {"dump": folder / "scores.csv", "settings": {"label.sources": "scores"}},
    }


@pytest.fixture
def write_jsonl(tmp_path):
    """Writes texts or whole rows to a file of the test's own."""

    def write(name, rows):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        lines = (json.dumps({"text": row} if isinstance(row, str) else row) for row in rows)
        path.write_text("\n".join(lines) + "\n")
        return path

    return write


@pytest.fixture(scope="session")
def command():
    """Runs `weibo-weak` in a process of its own."""

    def run(*arguments, **options):
        words = [sys.executable, "-m", "weibo_weak", *map(str, arguments)]
        return subprocess.run(words, capture_output=True, encoding="utf-8", check=False, **options)

    return run


@pytest.fixture(scope="session")
def results():
    """The checksum of every file that a run published, by folder and name."""

    def read(run):
        manifests = {
            path.parent: json.loads(path.read_bytes()) for path in run.glob("*/manifest.json")
        }
        return {
            (folder.name, file["name"]): checksum(folder / file["name"])
            for folder, manifest in manifests.items()
            for file in manifest["parts"] + manifest["files"]
        }

    return read
