import json

import polars as pl
import pytest

import weibo_weak
from weibo_weak.text.lexicon import Lexicon


@pytest.fixture
def planted(tmp_path, write_jsonl):
    """A run of messages only, in which [撒花] keeps happy company and [赞] is torn in a tenth."""
    endings = {"[哈哈][撒花]": 60, "[泪]": 50, "[淚]": 10, "[赞]": 36, "[赞][怒]": 4, "[微笑]": 40}
    texts = [f"第{n}条{end}" for end, count in endings.items() for n in range(count)]
    dump = write_jsonl("dump.jsonl", [*texts, *["转发//@某人:好[哈哈]"] * 200])
    return weibo_weak.run(dump=dump, out=tmp_path / "run", until="ingest").folder


def gold(write_jsonl, *groups):
    rows = [
        {"text": f"{label}{n}{end}", "label": label}
        for end, label, count in groups
        for n in range(count)
    ]
    return write_jsonl("gold.jsonl", rows)


def test_coverage_conflicts_and_candidates_need_no_gold(planted):
    done = weibo_weak.audit(planted)
    found = {each.name: each for each in done.emoticons}
    assert (found["泪"].coverage.count, found["哈哈"].coverage.share) == (60, 0.15)
    assert (found["赞"].conflicts.count, found["赞"].conflicts.total) == (4, 40)
    assert {name: f.flag for name, f in found.items() if f.flag} == {"撒花": "add as positive"}
    assert Lexicon.load(done.lexicon).signs() == Lexicon.load().signs() | {"撒花": 1}
    assert Lexicon.load(done.lexicon).unreliable == ("微笑",)
    assert done.mislabelled is None


def test_gold_shows_drift_and_vetoes_a_candidate(planted, write_jsonl):
    negative = [("[微笑]", "negative", 20), ("[赞]", "negative", 20), ("[撒花]", "negative", 2)]
    file = gold(write_jsonl, *negative, ("[哈哈]", "positive", 40), ("[微笑]", "positive", 2))
    done = weibo_weak.audit(planted, gold=file)
    found = {each.name: each for each in done.emoticons}
    assert {n: f.flag for n, f in found.items() if f.flag} == {"微笑": "drifted", "赞": "drifted"}
    assert (found["微笑"].meaning, found["微笑"].agreement.count) == ("negative", 20)
    assert not {"赞", "贊", "撒花"} & set(Lexicon.load(done.lexicon).signs())


def test_gold_that_shaped_the_lexicon_is_no_fair_test_of_it(sample, planted, write_jsonl, tmp_path):
    groups = [("[赞]", "negative", 20), ("[哈哈]", "positive", 20), ("。还有", "positive", 7)]
    file = gold(write_jsonl, *groups)
    settings = {"label.lexicon": weibo_weak.audit(planted, gold=file).lexicon}
    run = weibo_weak.run("fast", dump=sample["dump"], out=tmp_path / "again", settings=settings)
    assert weibo_weak.evaluate(run.model, file).unseen.rows == 7
    with pytest.raises(weibo_weak.InputError, match="audited with 40 of the test texts"):
        weibo_weak.experiment(run.folder, gold=sample["gold"], test=file)
    earlier, later = Lexicon.load(settings["label.lexicon"]), weibo_weak.audit(run.folder).lexicon
    assert Lexicon.load(later).learnt_from == earlier.learnt_from


def test_gold_that_changed_nothing_is_not_recorded(planted, write_jsonl):
    file = gold(write_jsonl, ("[泪]", "negative", 20), ("[哈哈]", "positive", 20))
    assert not Lexicon.load(weibo_weak.audit(planted, gold=file).lexicon).learnt_from


def test_a_lopsided_gold_file_is_not_taken_for_drift(planted, write_jsonl):
    groups = [("[赞]", "negative", 40), ("[赞]", "positive", 15), ("", "negative", 400)]
    done = weibo_weak.audit(planted, gold=gold(write_jsonl, *groups, ("", "positive", 5)))
    assert next(each.flag for each in done.emoticons if each.name == "赞") is None


def test_gold_without_emoticons_is_pointed_out(planted, write_jsonl):
    file = gold(write_jsonl, ("", "negative", 3), ("", "positive", 3))
    assert "--text-column" in weibo_weak.audit(planted, gold=file).notes[0]


def test_a_planted_wrong_label_is_listed_as_text(sample, tmp_path, write_jsonl):
    wrong = write_jsonl("wrong.jsonl", ["=真的气死我了，太让人失望[哈哈]"])
    run = weibo_weak.run(dump=[sample["dump"], wrong], out=tmp_path / "run", until="pretrain")
    rows = pl.read_csv(weibo_weak.audit(run.folder).mislabelled, infer_schema_length=None)
    assert rows["doubt"].is_sorted(descending=True)
    planted = rows.filter(pl.col("text").str.starts_with("'=")).select("emoticons", "label")
    assert planted.rows() == [("[哈哈]", "positive")]


def test_command_prints_a_table_and_writes_the_same_as_json(command, paper_run, sample, tmp_path):
    done = command("audit", paper_run, "--gold", sample["gold"], "--out", tmp_path / "out")
    assert done.returncode == 0, done.stderr
    first = json.loads((tmp_path / "out" / "audit.json").read_bytes())["emoticons"][0]
    line = next(line for line in done.stdout.splitlines() if line.startswith("["))
    assert line.split()[:3] == [
        f"[{first['name']}]",
        first["polarity"],
        str(first["coverage"]["count"]),
    ]
