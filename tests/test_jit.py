import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import weibo_weak

# A kernel in a new folder, made of a step and a constant from two other files.
FILES = {
    "extra/__init__.py": "",
    "extra/numbers.py": "STEP = 1\n",
    "extra/steps.py": """
from weibo_weak.extra.numbers import STEP
from weibo_weak.jit import inline, unsigned

@inline
def element(array, at):
    return array[unsigned(at)] + STEP
""",
    "extra/outer.py": """
from weibo_weak.extra import steps
from weibo_weak.jit import kernel

@kernel
def outer(array, at):
    return steps.element(array, at)
""",
}
# The view ends before its memory does, so reading one past it is harmless.
CALL = """
import numpy, sys
from weibo_weak.extra.outer import outer
from weibo_weak.jit import on_first_compile

on_first_compile(lambda: print("compiled"))
try:
    print(outer(numpy.arange(9)[:4], 4))
except IndexError:
    print("IndexError")
"""


@pytest.fixture
def package(tmp_path):
    home = tmp_path / "weibo_weak"
    (home / "extra").mkdir(parents=True)
    (home / "__init__.py").touch()
    shutil.copy(Path(weibo_weak.__file__).with_name("jit.py"), home)
    for name, content in FILES.items():
        (home / name).write_text(content)
    return home


def start(package, checked=False):
    settings = {"NUMBA_BOUNDSCHECK": str(int(checked)), "NUMBA_CACHE_DIR": str(package / "cache")}
    words = [sys.executable, "-B", "-c", CALL]
    output = subprocess.check_output(words, cwd=package.parent, env=os.environ | settings)
    return output.decode().split()


def test_kernel_is_compiled_again_only_when_what_it_is_made_of_changes(package):
    assert start(package) == ["compiled", "5"]
    for file in package.rglob("*.py"):
        os.utime(file, (1e9, 1e9))
    (package / "extra/unrelated.py").write_text("STEP = 3\n")
    assert start(package) == ["5"]
    (package / "extra/numbers.py").write_text("STEP = 2\n")
    os.utime(package / "extra/numbers.py", (1e9, 1e9))
    assert start(package) == ["compiled", "6"]


def test_index_out_of_range_raises_with_bounds_checking_whatever_the_cache_holds(package):
    assert start(package) == ["compiled", "5"]
    assert start(package, checked=True) == ["compiled", "IndexError"]
    assert start(package) == ["5"]


def test_second_start_compiles_nothing(command, default_run):
    for _ in range(2):
        done = command("predict", default_run / "model", input="太差了[怒]\n")
    assert "negative" in done.stdout
    assert "Compiling" not in done.stderr
