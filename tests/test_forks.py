"""Each case starts a new Python, because what a child can do depends on what its parent did."""

import json
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks by default")

PARENT = """
import json, os, signal, sys
import polars as pl
import weibo_weak as w

run, gold, calls = json.loads(sys.argv[1])
model = w.SentimentClassifier.load(f"{{run}}/model")
{before}
if not os.fork():
    signal.alarm(100)
    for call in calls:
        try:
            eval(call)
            print("answer", flush=True)
        except w.SetupError as error:
            print("refusal" if "fork" in str(error) else error, flush=True)
    os._exit(0)
os.wait()
"""
USE_POLARS = """
column = pl.Series(["很好", "很差"]).str.strip_chars()
model.explain(column)
begun = w.Runtime(1).map(abs, iter(range(9)))
next(begun)
w.store.forks.PATIENCE_SECONDS = 0.2
"""
NEED_NO_POLARS = [
    "model.predict(column)",
    "w.SentimentClassifier.load(f'{run}/model').predict_proba(['很好[哈哈]'] * 50_000)",
    "w.Segmenter().cut(['很好'])",
    "w.segment(f'{run}/distant', 'tokens')",
    "w.pretrain(f'{run}/shards', 'pretrained', recipe='fast')",
    "list(w.Shards(f'{run}/shards').batches(100))",
    "list(w.Runtime().map(abs, [1, 2]))",
]
MAY_NEED_POLARS = [
    "model.explain(['很好'])",
    "model.predict(['<b>很好</b>&amp;'])",
    "w.SentimentClassifier().fit(['很好', '很差'] * 9, pl.Series([1, 0] * 9))",
    "w.ingest(gold, 'messages')",
    "w.label(f'{run}/messages', 'distant')",
    "w.vocab(f'{run}/tokens', 'vocab')",
    "w.encode(f'{run}/tokens', f'{run}/vocab', 'shards')",
    "w.finetune(f'{run}/pretrained', 'model', gold=gold)",
    "w.evaluate(f'{run}/model', gold)",
    "w.predict(f'{run}/model', gold, 'out.csv')",
    "w.run(dump=gold, out='run')",
    "w.audit(run, out='audit')",
    "w.report(run, out='page.html')",
    "w.experiment(run, gold=gold, out='experiment')",
    "list(begun)",
]


@pytest.fixture
def in_child(default_run, sample, tmp_path):
    def outcomes(calls, before=""):
        facts = json.dumps([str(default_run), str(sample["gold"]), calls])
        words = [sys.executable, "-c", PARENT.format(before=before), facts]
        done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, check=True)
        lines = done.stdout.splitlines()
        assert len(lines) == len(calls), f"{calls[len(lines)]} did not end.\n{done.stderr}"
        return lines

    return outcomes


def test_child_of_a_parent_that_used_polars_answers_or_refuses_but_never_hangs(in_child):
    outcomes = in_child([*MAY_NEED_POLARS, *NEED_NO_POLARS], before=USE_POLARS)
    assert set(outcomes[: len(MAY_NEED_POLARS)]) <= {"answer", "refusal"}
    assert set(outcomes[len(MAY_NEED_POLARS) :]) == {"answer"}


def test_child_of_a_parent_that_only_loaded_a_model_can_do_everything(in_child):
    assert in_child(MAY_NEED_POLARS[:5]) == ["answer"] * 5
