import re
import shutil

import pytest

import weibo_weak
from weibo_weak import InputError, StoreError
from weibo_weak.study.report.facts import gather

MARKUP = "<img src=x onerror=alert(1)>$\\frac{$"


def text_of(page):
    return page.read_text(encoding="utf-8")


@pytest.mark.filterwarnings("error")
def test_page_has_every_part_and_needs_no_network(paper_run, tmp_path):
    page = text_of(weibo_weak.report(paper_run, out=tmp_path / "page.html"))
    parts = "funnel emoticons pretraining finetuning gold confusion calibration mistakes"
    assert [part for part in parts.split() if f'id="{part}"' not in page] == []
    assert f"{gather(paper_run, None).scores.accuracy:.1%}" in page
    assert not re.search(r'<script|<link|src=|href="[^#]|url\([^#]', page)


def test_funnel_adds_up(default_run):
    first, *rest = gather(default_run, None).funnel
    rows = first.rows
    for bar in rest:
        rows += {"gain": bar.rows, "drop": -bar.rows, "total": 0}[bar.kind]
        assert bar.kind != "total" or bar.rows == rows
    assert rest[-1].name == "Distant sample"


@pytest.mark.parametrize(("until", "last"), [("ingest", "funnel"), ("pretrain", "pretraining")])
def test_a_run_stopped_early_has_a_page(sample, tmp_path, until, last):
    run = weibo_weak.run(dump=sample["dump"], out=tmp_path / "run", until=until)
    page = text_of(weibo_weak.report(run.folder))
    assert f'id="{last}"' in page
    assert 'id="scores"' not in page


def test_scores_of_an_earlier_model_are_left_out(default_run, sample, tmp_path):
    folder = shutil.copytree(default_run, tmp_path / "run")
    weibo_weak.finetune(folder / "pretrained", folder / "model", gold=sample["dev"])
    page = text_of(weibo_weak.report(folder))
    assert "Scores on dev" in page
    assert "made from earlier inputs: evaluation" in page


@pytest.mark.filterwarnings("error::UserWarning")
def test_messages_and_class_names_stay_text(sample, tmp_path, write_jsonl):
    names = [MARKUP, "喜悦", "愤怒"]
    rows = [{"text": f"{'甲乙丙'[n % 3] * 3}{n}", "label": names[n % 3]} for n in range(60)]
    test = write_jsonl("test.jsonl", [{"text": "乙乙乙 1<2 & \"'", "label": MARKUP}])
    gold = write_jsonl("gold.jsonl", rows)
    run = weibo_weak.run(dump=sample["dump"], gold=gold, test=test, out=tmp_path / "a&b")
    page = text_of(run.report)
    assert "<img" not in page
    assert all(part in page for part in ["&lt;img", "1&lt;2 &amp;", "<h1>a&amp;b", "愤怒"])


def test_command_saves_the_figures(command, studied, tmp_path):
    options = ["--out", tmp_path / "page.html", "--figures", tmp_path, "--format", "png"]
    done = command("report", studied[0], *options)
    assert done.returncode == 0, done.stderr
    assert "Warning" not in done.stderr
    for name in ("figure-1", "figure-2a", "figure-2b", "baselines", "calibration"):
        assert (tmp_path / f"{name}.png").read_bytes().startswith(b"\x89PNG")


def test_wrong_paths_are_explained(default_run, tmp_path):
    with pytest.raises(StoreError, match="no finished stage"):
        weibo_weak.report(tmp_path)
    with pytest.raises(InputError, match=r"ends in \.html"):
        weibo_weak.report(default_run, out=tmp_path / "gold.csv")
    with pytest.raises(StoreError, match=r"results\.json is missing"):
        weibo_weak.report(default_run, experiment=tmp_path)


def test_the_chinese_page_has_no_english(studied, default_run, english_in, tmp_path):
    names = "weibo weak experiment label per class finetune refit false shares emoji good fast"
    for run in (studied[0], default_run):
        page = text_of(weibo_weak.report(run, out=tmp_path / "page.html", language="zh"))
        assert english_in(page) <= {*names.split(), run.name}


def test_a_run_keeps_its_language_until_told_otherwise(sample, default_run, tmp_path):
    folder = shutil.copytree(default_run, tmp_path / "run")
    for language, word in [("zh", "准确率"), (None, "准确率"), ("en", "Accuracy")]:
        assert word in text_of(weibo_weak.run(**sample, out=folder, language=language).report)
        assert word in text_of(weibo_weak.report(folder))


@pytest.mark.parametrize(("width", "language"), [(360, "en"), (360, "zh"), (1200, "en")])
def test_nothing_overlaps_or_spills_in_a_browser(studied, layout_of, tmp_path, width, language):
    page = text_of(weibo_weak.report(studied[0], out=tmp_path / "page.html", language=language))
    assert layout_of(page, width) == {
        "sideways": False,
        "spilling": [],
        "overlaps": [],
        "charts": page.count("<svg"),
    }
