import re
from xml.etree import ElementTree

import msgspec
import polars as pl
import pytest

from weibo_weak import SetupError, StoreError, summarize
from weibo_weak.study.report import drawing

MARKUP = "=<script>alert(1)</script>$\\frac{$\x07"


@pytest.fixture(scope="module")
def in_chinese(found):
    return msgspec.structs.replace(found, language="zh")


@pytest.mark.filterwarnings("error::UserWarning")
def test_messages_values_and_names_stay_text(write_jsonl, tmp_path):
    text = "=1<2 太差了 #<u onclick=x# &lt;script&gt;"
    rows = [{"text": f"{text}{n % 9}", MARKUP: MARKUP + "长" * 500 * (n % 2)} for n in range(40)]
    file, folder = write_jsonl("a&b.jsonl", rows), tmp_path / "out"
    found = summarize("ready", file, by=MARKUP, tables=folder, figures=folder)
    page = found.to_html()
    assert not re.search(r'<script|<u |<link|src=|href="[^#]|url\([^#]', page)
    assert all(part in page for part in ["=1&lt;2", "<h1>a&amp;b", "&lt;script&gt;alert"])
    assert re.fullmatch("<iframe sandbox [^<>]*></iframe>", found._repr_html_())
    assert pl.read_csv(folder / "groups.csv")["name"].str.starts_with("'=").all()
    assert pl.read_csv(folder / "typical.csv")["example"].str.starts_with("'=").all()
    assert "=<script>" in "".join(ElementTree.parse(folder / "groups.svg").getroot().itertext())


def test_tables_replace_only_earlier_tables(found, tmp_path):
    for _ in range(2):
        found.save_tables(tmp_path)
    assert pl.read_csv(tmp_path / "shares.csv")["low"][0] == found.shares["negative"].low
    (tmp_path / "days.csv").write_text("text\nmine\n")
    with pytest.raises(StoreError, match="not an earlier table"):
        found.save_tables(tmp_path)


def test_a_page_replaces_only_an_earlier_page(found, in_chinese, tmp_path):
    page = tmp_path / "a.html"
    for each in (in_chinese, found, found):
        each.save_page(page)
    page.write_text("<title>My thesis</title>")
    with pytest.raises(StoreError, match="not an earlier page"):
        found.save_page(page)
    assert page.read_text() == "<title>My thesis</title>"


@pytest.mark.parametrize("option", ["tables", "figures"])
def test_a_file_in_place_of_a_folder_is_refused_by_its_option(crawl, option):
    with pytest.raises(StoreError, match=f"Give --{option} a folder"):
        summarize("ready", crawl, **{option: crawl})


def test_the_chinese_page_has_no_english(crawl, in_chinese, english_in):
    plain = summarize("ready", crawl, by="region", without_repeats=True, language="zh")
    words = english_in(in_chinese.to_html()) | english_in(plain.to_html())
    assert words <= {"weibo", "weak", "crawl", "csv", "ready", "region", "sample", "gold"}


def test_a_png_never_has_boxes_for_chinese(in_chinese, tmp_path, monkeypatch):
    monkeypatch.setattr(drawing, "_chinese_font", list)
    with pytest.raises(SetupError, match="no Chinese font"):
        in_chinese.save_charts(tmp_path, "png")
    in_chinese.save_charts(tmp_path)
    svg = (tmp_path / "trend.svg").read_text("utf-8")
    assert all(part in svg for part in ["负面", "Microsoft YaHei", "PingFang SC"])


@pytest.mark.parametrize("width", [360, 1200])
@pytest.mark.parametrize(("by", "language"), [("day", "zh"), ("week", "en"), ("text", "en")])
def test_nothing_overlaps_or_spills_in_a_browser(crawl, sheet, layout_of, by, language, width):
    page = summarize("ready", crawl, gold=sheet, by=by, language=language).to_html()
    assert layout_of(page, width) == {
        "sideways": False,
        "spilling": [],
        "overlaps": [],
        "charts": 2,
    }
