import os
import shutil
import subprocess
import sys

import pytest

NOT_UTF_8 = os.fsdecode("结果".encode("gbk")) if sys.platform == "linux" else ""

# Only Typer is told that this is Windows, since pathlib would not work.
AS_ON_WINDOWS = """
import os, types, typer.core
from weibo_weak.cli import main

typer.core.os = types.SimpleNamespace(**vars(os) | {"name": "nt"})
main()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs links, and any bytes in a name")
@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("ingest gold.csv --out loop", "link"),
        ("run --dump gold.csv --out loop/run", "link"),
        ("predict run/model gold.csv --out loop/out.csv", "link"),
        ("report run --out loop/page.html", "link"),
        ("predict loop gold.csv", "loop"),
        ("ingest loop --out out", "loop"),
        ("ingest gold.csv --out {}/out", "not UTF-8"),
        ("run --dump gold.csv --out {}/out", "not UTF-8"),
        ("segment {}/distant --out out", "not UTF-8"),
    ],
)
def test_unusable_path_gives_one_line_and_no_result(
    command, sample, default_run, tmp_path, words, message
):
    (tmp_path / "loop").symlink_to("loop")
    (tmp_path / "run").symlink_to(default_run)
    shutil.copy(sample["gold"], tmp_path / "gold.csv")
    shutil.copytree(default_run / "distant", tmp_path / NOT_UTF_8 / "distant")
    done = command(*words.format(NOT_UTF_8).split(), cwd=tmp_path)
    assert done.returncode == 1
    assert message in done.stderr
    assert done.stderr.count("\n") == 1
    assert not list(tmp_path.glob("out")) + list(tmp_path.glob("*/out"))


def test_quoted_glob_reaches_us_whole_on_windows(write_jsonl, tmp_path):
    for name in "ab":
        write_jsonl(
            f"{name}.jsonl", [{"text": f"很好{name}", "label": 1}, {"text": "差", "label": 0}]
        )
    words = [sys.executable, "-c", AS_ON_WINDOWS, "inspect", "*.jsonl"]
    done = subprocess.run(words, cwd=tmp_path, capture_output=True, encoding="utf-8", check=False)
    assert done.returncode == 0, done.stderr
    assert "很好b" in done.stdout
