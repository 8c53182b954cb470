"""Model-written files of the kinds that people and warehouses write."""

import io
import json
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import polars as pl
import pyarrow.parquet as pq
import pytest

import weibo_weak
from weibo_weak.errors import InputError
from weibo_weak.readers.gold import read_gold
from weibo_weak.recipe import IngestSettings

FILES, EXPORTS = (Path(__file__).parents[1] / "cases" / name for name in ("files", "exports"))
EXPECTED = json.loads((FILES / "expected.json").read_text(encoding="utf-8"))
REFUSED = {
    "text_name_two_versions.csv": "`clean_content` and `full_content`",
    "mysql_dump.sql": "an SQL dump",
    "python_repr.txt": "Python's repr",
    "python_repr.json": "Python's repr",
}
NOON = datetime(2023, 6, 1, 12, tzinfo=ZoneInfo("Asia/Shanghai"))
HAPPY, SAD = "今天真开心啊[哈哈]", "手机坏了好难过[泪]"


@pytest.fixture
def ingest(tmp_path):
    def ingest(path):
        manifest = weibo_weak.ingest(path, tmp_path / "out")
        return pl.read_parquet(tmp_path / "out" / "*.parquet"), manifest

    return ingest


def squeezed(texts):
    return ["".join(text.split()) for text in texts]


@pytest.mark.parametrize("name", sorted(EXPECTED.keys() - REFUSED))
def test_file_is_read_with_no_options(name, ingest):
    case = EXPECTED[name]
    if case["use"] == "gold":
        gold = read_gold(FILES / name, IngestSettings())
        texts = gold.texts.to_pylist()
        assert gold.labels == case["labels"]
    else:
        messages, manifest = ingest(FILES / name)
        texts = messages["text"]
        if "dates" in case:
            assert messages["created_at"].dt.to_string("%F %T").to_list() == case["dates"]
    if name == "one_cut_character":
        assert "2.txt is mostly unreadable" in manifest.notes[0]
        case = {"texts": case["texts"][:2] + case["texts"][3:]}
    assert squeezed(texts) == squeezed(case["texts"])


@pytest.mark.parametrize("name", REFUSED)
def test_file_is_refused_with_its_cause(name, ingest):
    with pytest.raises(InputError, match=REFUSED[name]):
        ingest(FILES / name)


@pytest.mark.parametrize(
    ("name", "column", "values"),
    [
        ("hive_date", "created_at", [NOON.replace(day=day, hour=0) for day in (1, 2)]),
        ("spark_int96.snappy.parquet", "created_at", [NOON]),
        ("mongo_relaxed.jsonl", "created_at", [NOON]),
        ("mongo_small.jsonl", "id", [f"491234567890123{n}" for n in (4, 5, 6)]),
        ("decimal_id.parquet", "id", ["4912345678901234"]),
        ("duckdb_uuid.parquet", "id", ["5f39aace-c1b1-4480-b673-325482e1e9e2"]),
        ("mediacrawler.db", "id", ["4912345678901234", "64a"]),
        ("spark_default.csv", "text", ['他说"太好了",真开心[哈哈]', "普通的一条微博", "[泪]难过"]),
        ("mysql_outfile.csv", "text", ['他说"太好了",真开心[哈哈]', "第一行 第二行[泪]", ""]),
        ("api_longtext.jsonl", "text", ["开头的一百四十个字，后面才有表情[泪]"]),
        ("gbk_names.zip", "file", ["gbk_names.zip/微博数据.jsonl"]),
        ("padded.jsonl.gz", "text", [HAPPY, SAD, "客服态度很差劲[怒]"]),
    ],
)
def test_export_gives_the_right_values(name, column, values, ingest):
    messages, manifest = ingest(EXPORTS / name)
    assert messages[column].unique(maintain_order=True).to_list()[:3] == values
    assert not manifest.dropped


@pytest.mark.parametrize("name", ["hive_label", "mongo_small.jsonl", "dask_meta"])
def test_export_gives_its_labels(name):
    gold = read_gold(EXPORTS / name, IngestSettings())
    pairs = set(zip(gold.texts.to_pylist(), gold.labels, strict=True))
    assert pairs == {(HAPPY, "positive"), (SAD, "negative"), ("客服态度很差劲[怒]", "negative")}
    assert name != "dask_meta" or len(gold.labels) == 6


def test_database_gets_the_advice_of_its_own_crawler(ingest):
    assert "weibo-search" in ingest(EXPORTS / "weibo_search.db")[1].details["emoticon_hints"][0]


@pytest.mark.parametrize("name", ["long31.jsonl.zst", "deflate64.zip"])
def test_rare_packing_is_not_called_damage(name, ingest):
    with pytest.raises(InputError, match=r"is packed in a way .* Unpack it first"):
        ingest(EXPORTS / name)


@pytest.mark.parametrize(
    "name", ["duckdb_uuid", "pandas_period", "decimal_id", "zone_0530", "bigquery_bignumeric"]
)
def test_predict_hands_back_columns_unchanged(name, tmp_path):
    source = pq.read_table(EXPORTS / f"{name}.parquet")
    for kind in ("parquet", "jsonl", "csv", "xlsx"):
        done = weibo_weak.predict("ready", EXPORTS / f"{name}.parquet", tmp_path / f"out.{kind}")
        assert done.rows == source.num_rows
    scored = pq.read_table(tmp_path / "out.parquet")
    assert scored.select(source.column_names).columns == source.columns


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("utc.parquet", "2023-06-01 04:00:00+00:00"),
        ("zone_0530.parquet", "2023-06-01T12:00:00+05:30"),
        ("hive_date", ",2023-06-02,"),
    ],
)
def test_csv_keeps_instants_and_partitions(name, cell, tmp_path):
    weibo_weak.predict("ready", EXPORTS / name, tmp_path / "out.csv")
    assert cell in (tmp_path / "out.csv").read_text("utf-8")


def test_standard_input_from_chinese_windows_is_read():
    content = (EXPORTS / "stdin_cp936.txt").read_bytes()
    weibo_weak.predict("ready", io.BytesIO(content), out := io.BytesIO())
    assert json.loads(out.getvalue())["text"] == content.decode("gbk").strip()
