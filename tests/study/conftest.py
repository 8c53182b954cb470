import shutil

import pytest

import weibo_weak


@pytest.fixture(scope="session")
def quick():
    """The arguments of a small experiment."""
    settings = {
        "pretrain.hidden": [32],
        "pretrain.epochs": 3,
        "finetune.epochs": 4,
        "finetune.rates": [0.1],
        "finetune.decays": [1e-5],
        "finetune.pulls": [1e-3],
    }
    return {"recipe": weibo_weak.load_recipe("paper", settings), "seeds": 2}


@pytest.fixture(scope="session")
def gold_files(sample):
    return {name: sample[name] for name in ("gold", "dev", "test")}


@pytest.fixture(scope="session")
def studied(default_run, gold_files, quick, tmp_path_factory):
    """A copy of the default run, and the experiment in it."""
    folder = shutil.copytree(default_run, tmp_path_factory.mktemp("studied") / "run")
    return folder, weibo_weak.experiment(folder, **gold_files, **quick)
