"""The experiment on gold of other classes, and on runs that have no distant rows."""

import re

import pytest

import weibo_weak
from weibo_weak import InputError
from weibo_weak.study.experiment.splits import read_splits

WORDS = ("暴雨", "会议", "鲜花")
SENTIMENTS, TOPICS = ("negative", "neutral", "positive"), ("weather", "work", "gifts")
WITH_GOLD = {"gold", "ready + gold", "dump + gold", "ready + dump + gold"}


@pytest.fixture
def gold(write_jsonl):
    """Writes rows whose class shows in one word."""

    def write(classes, name="gold.jsonl", start=0):
        pairs = [(word, label) for word, label in zip(WORDS, classes, strict=True) if label]
        numbers = range(start, start + 34)
        rows = [{"text": f"{n}号说起{w}", "label": label} for w, label in pairs for n in numbers]
        return write_jsonl(name, rows)

    return write


def recipes(results):
    return {s.training for s in results.baselines if s.model.endswith("recipe")}


def test_three_sentiments_keep_every_row_and_leave_out_what_cannot_say_neutral(
    default_run, gold, quick, tmp_path
):
    done = weibo_weak.experiment(default_run, gold=gold(SENTIMENTS), **quick, out=tmp_path / "out")
    results = done.results
    assert (results.classes, results.dropped) == (SENTIMENTS, {})
    assert sum(results.rows[name] for name in ("train", "dev", "test")) == 3 * 34
    assert recipes(results) == WITH_GOLD | {"ready"}
    assert {score.training for score in results.figure_1} == {"gold", "pretrain-finetune"}
    assert sum("lack a class of the gold" in note for note in results.notes) == 2
    assert [s.macro_f1 for s in results.scores if s.model in ("LR", "SVM", "NBSVM")] == [1] * 4
    assert "Macro-F1" in done.report.read_text("utf-8").partition("Every method")[2]


@pytest.mark.parametrize("classes", [TOPICS, (None, *TOPICS[1:])], ids=["all", "some"])
def test_a_dump_labelled_with_the_gold_s_topics_is_tested_without_gold(
    classes, gold, quick, write_jsonl, tmp_path
):
    pairs = list(zip(WORDS, TOPICS, strict=True))
    rows = [{"text": f"第{n}天的{w}", "label": label} for w, label in pairs for n in range(200)]
    dump, scores = write_jsonl("dump.jsonl", rows), {"label.sources": "scores"}
    run = weibo_weak.run(dump=dump, out=tmp_path / "run", until="label", settings=scores).folder
    results = weibo_weak.experiment(run, gold=gold(classes), **quick).results
    assert recipes(results) == WITH_GOLD | {"dump", "ready + dump"}
    assert len(results.figure_1) == 10
    assert all(s.accuracy > 0.9 for s in results.scores if s.distant_rows and s.model != "DNN")


@pytest.mark.parametrize("has_dump", [False, True], ids=["no dump", "no emoticons"])
def test_a_run_without_distant_rows_says_so_and_compares_the_rest(
    has_dump, gold, quick, write_jsonl, tmp_path
):
    dump = write_jsonl("dump.jsonl", [f"第{n}天的新闻" for n in range(50)]) if has_dump else None
    run = weibo_weak.run(dump=dump, gold=gold(TOPICS), out=tmp_path / "run", language="zh").folder
    results, _, page = weibo_weak.experiment(run, gold=gold(TOPICS), **quick)
    assert recipes(results) == {"gold", "ready + gold"}
    assert [claim.statement for claim in results.contributions] == ["The ready model adds to gold"]
    assert {score.distant_rows for score in results.scores} == {0}
    assert any(("too few emoticons" if has_dump else "no dump") in n for n in results.notes)
    section = page.read_text("utf-8").partition('id="experiment"')[2]
    assert "现成模型有帮助" in section
    assert not re.search("ready|dump|recipe", section)


def test_a_test_class_that_no_training_row_has_is_refused(gold):
    test = gold(TOPICS, "test.jsonl", start=100)
    with pytest.raises(InputError, match="has the class weather, and no training row has"):
        read_splits(gold((None, *TOPICS[1:])), None, test, [], weibo_weak.load_recipe("paper"))
