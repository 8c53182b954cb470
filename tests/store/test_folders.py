import subprocess
import sys

from weibo_weak.store.folders import replacing, write_file

KILLED_WRITER = """
import os, pathlib
from weibo_weak.store.folders import replacing

with replacing(pathlib.Path("out.csv")) as temporary:
    temporary.write_text("half")
    os._exit(9)
"""


def test_what_a_killed_writer_left_is_cleared_and_other_writers_are_left_alone(tmp_path):
    subprocess.run([sys.executable, "-c", KILLED_WRITER], cwd=tmp_path, check=False)
    assert len(list(tmp_path.iterdir())) == 1
    with replacing(tmp_path / "other.csv") as other:
        other.write_text("other")
        write_file(tmp_path / "out.csv", b"whole")
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {
        "out.csv": "whole",
        "other.csv": "other",
    }
