"""What each part of the recipe `fast` adds, measured on dev by taking it away."""

import shutil
from statistics import mean

from tests.benchmarks import models
from tests.benchmarks.scores import Scoreboard

# Changes to the recipe; None trains on gold alone.
ABLATIONS = {
    "Words as the only features": {"vocab.features": ["word"]},
    "No quoted posts as distant rows": {"label.chains": False},
    "Adverts kept": {"label.adverts": True},
    "No emoticon objective": {"pretrain.emoticons": 0},
    "No input dropout": {"pretrain.input_dropout": 0},
    "No pretraining": None,
}


def ablations(bench):
    splits, (shared, _) = models.gold_splits(bench), models.shared_pretraining(bench, "fast")
    board = Scoreboard("Dev accuracy in %, with one part taken away:", splits)

    def on_dev(**how):
        return [scores.accuracy for scores in models.finetuned(splits, on="dev", **how)]

    whole = on_dev(pretrained=shared / "pretrained")
    board.row("`fast`", whole)
    for name, changes in ABLATIONS.items():
        with bench.scratch() as folder:
            start = None
            if changes is not None:
                # Starting from a copy, only the stages that the change touches are redone.
                out = shutil.copytree(shared, folder / "run")
                models.pretrain(bench, "fast", out, changes)
                start = out / "pretrained"
            scores = on_dev(
                recipe="fast", pretrained=start, settings={**models.NO_REFIT, **(changes or {})}
            )
        board.row(name, scores, f"{100 * (mean(scores) - mean(whole)):+.1f}")
