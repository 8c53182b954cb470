import json
from pathlib import Path

import polars as pl
import pytest

from weibo_weak.errors import InputError
from weibo_weak.readers.preview import preview
from weibo_weak.readers.rows import read_rows
from weibo_weak.recipe import IngestSettings
from weibo_weak.stages.ingest import ingest
from weibo_weak.text.buffers import Strings
from weibo_weak.text.lexicon import Lexicon
from weibo_weak.text.markup import is_placeholder
from weibo_weak.text.plain import make_plain

SAMPLES = Path(__file__).parents[1] / "samples"
EXPECTED = json.loads((SAMPLES / "expected.json").read_text(encoding="utf-8"))["files"]
WITH_POSTS = [name for name in EXPECTED if EXPECTED[name]["posts"]]
IDS_ELSEWHERE = ("ced/original-microblog", "gui_export")


def polarities(texts, lexicon):
    """By the paper's names, in the spellings that `lexicon` knows."""
    paper = Lexicon.load("paper")
    signs = Lexicon(paper.positive, paper.negative, Lexicon.load(lexicon).aliases).signs()
    rows = make_plain(Strings.of(texts)).emoticons.to_arrow().to_pylist()
    names = {(1,): "positive", (-1,): "negative"}
    return [names.get(tuple({signs[name] for name in row if name in signs})) for row in rows]


@pytest.mark.parametrize("name", WITH_POSTS)
def test_sample_gives_the_expected_messages(name, tmp_path):
    posts = EXPECTED[name]["posts"]
    ingest(SAMPLES / name, tmp_path)
    messages = pl.read_parquet(tmp_path / "*.parquet")
    texts = messages["text"].to_list()
    assert texts == [post["text"] for post in posts]
    assert polarities(texts, "default") == [post["label"] for post in posts]
    assert polarities(texts, "paper") == [p.get("label_22_literal", p["label"]) for p in posts]
    assert is_placeholder(Strings.of(texts)).tolist() == ["placeholder" in post for post in posts]
    if not name.startswith(IDS_ELSEWHERE):
        assert messages["id"].to_list() == [post["id"] for post in posts]


@pytest.mark.parametrize("name", WITH_POSTS)
def test_sample_gives_one_row_a_post_for_scoring(name):
    batches = list(read_rows(SAMPLES / name, IngestSettings()))
    rows = EXPECTED[name]["n_posts"] + (name == "gui_export_title_row.xlsx")  # Its empty row.
    assert sum(batch.table.num_rows - len(batch.rejected) for batch in batches) == rows
    assert all(batch.table.schema == batches[0].table.schema for batch in batches)


@pytest.mark.parametrize("name", [n for n in WITH_POSTS if "gold" in EXPECTED[n]["posts"][0]])
def test_sample_gives_its_own_labels(name, read):
    expected = [str(post["gold"]) for post in EXPECTED[name]["posts"]]
    assert [label or "" for label in read(SAMPLES / name).labels] == expected


@pytest.mark.parametrize("name", sorted(EXPECTED.keys() - WITH_POSTS))
def test_sample_without_posts_is_refused_by_name(name, tmp_path):
    with pytest.raises(InputError, match=Path(name).name):
        ingest(SAMPLES / name, tmp_path)


def test_all_samples_are_read_as_one_dump(tmp_path):
    paths = [path for path in SAMPLES.glob("[!.]*") if path.name != "expected.json"]
    manifest = ingest(paths, tmp_path)
    assert manifest.rows_out == sum(file["n_posts"] for file in EXPECTED.values())
    assert list(manifest.details["skipped"]) == ["weibo-crawler_users.csv"]
    assert len(manifest.details["emoticon_hints"]) == 4


def test_preview_names_the_format_the_roles_and_the_crawler():
    found = preview(SAMPLES / "weibo-crawler_default.csv", IngestSettings(), rows=2)
    assert (found.format, found.encoding) == ("CSV", "utf-8-sig")
    assert [found.columns[name] for name in ("id", "正文", "工具")] == ["id", "text", None]
    assert found.texts[0] == "周二收到一箱橙子\n甜得很" and len(found.texts) == 2
    assert "remove_html_tag" in found.crawler.hint
