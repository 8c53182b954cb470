import html
import json
import os
import re
import shutil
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


# The page forbids scripts, so it is measured from outside, in a frame of the width to test.
MEASURE = """<!DOCTYPE html><meta charset="utf-8"><pre id="found"></pre><script>
function measure(frame) {
  const page = frame.contentDocument, all = (within, s) => [...within.querySelectorAll(s)];
  const box = element => element.getBoundingClientRect();
  const meet = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1
    && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 1;
  const overlaps = items => items.flatMap((a, i) =>
    items.slice(0, i).filter(b => meet(box(a), box(b))).map(b => [a.textContent, b.textContent]));
  found.textContent = JSON.stringify({
    sideways: page.documentElement.scrollWidth > frame.clientWidth,
    spilling: all(page, ".card:not(.scroll), td, th")
      .filter(e => e.scrollWidth > e.clientWidth + 1).map(e => e.textContent),
    overlaps: [all(page, ".card"), ...all(page, "svg").map(s => all(s, "text"))].flatMap(overlaps),
    charts: all(page, "svg").filter(svg => box(svg).height > 100).length,
  });
}
</script><iframe width="WIDTH" height="900" onload="measure(this)" srcdoc="PAGE"></iframe>"""


@pytest.fixture
def layout_of(tmp_path):
    """What is wrong with a page in Chromium, and how many charts it shows."""
    browser = next(filter(None, map(shutil.which, ["chromium", "google-chrome"])), None)
    if not browser:
        pytest.skip("Chromium is not installed")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync dump-dom"
    flags += " no-sandbox" if hasattr(os, "geteuid") and os.geteuid() == 0 else ""
    words = [browser, *(f"--{flag}" for flag in flags.split()), f"--user-data-dir={tmp_path / 'u'}"]

    def measure(page, width):
        outer = tmp_path / "outer.html"
        framed = MEASURE.replace("WIDTH", str(width)).replace("PAGE", html.escape(page))
        outer.write_text(framed, encoding="utf-8")
        shown = subprocess.run(
            [*words, outer.as_uri()], capture_output=True, check=True, timeout=120
        )
        found = re.search('<pre id="found">(.*?)</pre>', shown.stdout.decode(), re.DOTALL)[1]
        return json.loads(html.unescape(found))

    return measure


@pytest.fixture(scope="session")
def english_in():
    """The English words that a reader of a page sees."""
    hidden = re.compile("<style.*?</style>|<[^>]*>", re.DOTALL)
    return lambda page: set(re.findall("[A-Z]?[a-z]{3,}", html.unescape(hidden.sub(" ", page))))
