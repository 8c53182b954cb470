import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import msgspec
import pytest

from weibo_weak import load_recipe

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]


def examples(page):
    """Blocks marked `sh` need a network, other machines or much time, and are not run."""
    return re.findall(r"^```(bash|python)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.mark.skipif(not shutil.which("bash"), reason="the examples are written for bash")
@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda p: p.name)
def test_examples_run(page, tmp_path):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    # Stand-ins, in the same layouts, for the repositories that the manual clones.
    shutil.copytree(ROOT / "tests/samples/ced", tmp_path / "Chinese_Rumor_Dataset/CED_Dataset")
    (tmp_path / "weibo2018").mkdir()
    for name in ("train", "test"):
        rows = (ROOT / f"data/{name}.csv").read_text("utf-8").splitlines()[1:]
        lines = (
            f"42300031{n:08},{int('positive' in row)},{row[:-9]}\n" for n, row in enumerate(rows)
        )
        (tmp_path / f"weibo2018/{name}.txt").write_text("".join(lines), "utf-8")
    env = {
        **os.environ,
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "HF_HOME": str(tmp_path / "hf"),
        "HF_HUB_OFFLINE": "1",
    }
    for language, program in [("bash", ["bash", "-ec"]), ("python", [sys.executable, "-c"])]:
        code = "".join(block for kind, block in examples(page) if kind == language)
        done = subprocess.run([*program, code], cwd=tmp_path, env=env, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / (name or page.name)
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text("utf-8")
    assert [page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in readme] == []


def test_recipe_reference_has_every_key_with_its_true_values():
    def value(cell):
        return tomllib.loads(f"value = {cell}")["value"] if cell else None

    table = (ROOT / "docs/recipes.md").read_text("utf-8").replace("`", "")
    rows = re.findall(r"^\| (\w+)\.(\w+) \|(.*?)\|(.*?)\|", table, re.M)
    for name, column in [(None, 2), ("paper", 3)]:
        written = {}
        for row in rows:
            written.setdefault(row[0], {})[row[1]] = value(row[column].strip() or row[2].strip())
        assert written == msgspec.json.decode(msgspec.json.encode(load_recipe(name)))
