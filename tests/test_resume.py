import errno
import subprocess
import sys
from pathlib import Path

import pytest

import weibo_weak
from weibo_weak import StoreError
from weibo_weak.network.trainer import Trainer
from weibo_weak.training import checkpoints

# Dies with no clean-up at all, just before a chosen rename or link inside one stage's folder.
DYING_RUN = """
import os, sys
from pathlib import Path
import weibo_weak
from weibo_weak.training import checkpoints

checkpoints.CHECKPOINT_SECONDS = 0
folder, fatal, left, *paths = sys.argv[1:]
left = [None] * int(left)

def watch(event, arguments):
    if event == fatal and folder in Path(arguments[1]).parts:
        left.pop() if left else os._exit(9)

sys.addaudithook(watch)
weibo_weak.run(**dict(zip(["dump", "gold", "dev", "test", "out"], paths)))
"""
DEATHS = [
    ("messages", "os.rename", 0),
    ("messages", "os.link", 0),
    ("distant", "os.rename", 6),
    ("distant", "os.link", 2),
    ("tokens", "os.rename", 2),
    ("vocab", "os.rename", 5),
    ("shards", "os.link", 3),
    ("pretrained", "os.rename", 11),
    ("pretrained", "os.link", 1),
    ("model", "os.link", 1),
    ("evaluation", "os.rename", 1),
]


def test_run_killed_in_every_stage_ends_as_an_unbroken_one(sample, default_run, results, tmp_path):
    out = tmp_path / "run"
    for folder, event, allowed in DEATHS:
        arguments = [folder, event, str(allowed), *sample.values(), out]
        assert subprocess.run([sys.executable, "-c", DYING_RUN, *arguments]).returncode == 9
        with pytest.raises(StoreError, match="unfinished"):
            weibo_weak.segment(out / folder, tmp_path / "other")
    weibo_weak.run(**sample, out=out)
    assert results(out) == results(default_run)
    assert not list(out.rglob("*unfinished*"))


@pytest.mark.parametrize("name", ["emoji", "scores"])
def test_run_on_other_sources_resumes_to_the_same_files(
    other_dumps, results, tmp_path, monkeypatch, name
):
    weibo_weak.run(**other_dumps[name], out=tmp_path / "clean", until="pretrain")
    rename, left = Path.rename, []

    def interrupted(path, target):
        if not left:
            raise KeyboardInterrupt
        left.pop()
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", interrupted)
    stops = 0
    while not (tmp_path / "run/model/manifest.json").exists():
        left += [None] * 4
        try:
            weibo_weak.run(**other_dumps[name], out=tmp_path / "run", until="pretrain", threads=1)
        except KeyboardInterrupt:
            stops += 1
    assert stops > 4
    assert results(tmp_path / "run") == results(tmp_path / "clean")


@pytest.mark.parametrize(("recipe", "name"), [(None, "default_run"), ("paper", "paper_run")])
def test_interrupted_pretraining_goes_on_from_its_checkpoint(
    request, sample, tmp_path, monkeypatch, recipe, name
):
    clean, fit, steps = request.getfixturevalue(name), Trainer.fit, []

    def interrupted(*arguments):
        steps.append(None)
        if len(steps) == 7:
            raise KeyboardInterrupt
        return fit(*arguments)

    def pretrain():
        weibo_weak.pretrain(clean / "shards", tmp_path / "model", dev=sample["dev"], recipe=recipe)

    monkeypatch.setattr(checkpoints, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(Trainer, "fit", interrupted)
    with pytest.raises(KeyboardInterrupt):
        pretrain()
    pretrain()
    shards = weibo_weak.Shards(clean / "shards").count
    assert len(steps) == 1 + shards * weibo_weak.load_recipe(recipe).pretrain.epochs
    weights = "weights.safetensors"
    assert (tmp_path / "model" / weights).read_bytes() == (
        clean / "pretrained" / weights
    ).read_bytes()


@pytest.mark.parametrize("writes", [3, 20, 30])
def test_run_carries_on_after_a_full_disk(
    sample, default_run, results, tmp_path, monkeypatch, writes
):
    write, left = Path.write_bytes, [None] * writes

    def filling(path, content):
        if not left:
            write(path, content[: len(content) // 2])
            raise OSError(errno.ENOSPC, "No space left on device")
        left.pop()
        return write(path, content)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", filling)
        with pytest.raises(OSError, match="No space"):
            weibo_weak.run(**sample, out=tmp_path / "run", threads=1)
    weibo_weak.run(**sample, out=tmp_path / "run", until="evaluate")
    assert results(tmp_path / "run") == results(default_run)
