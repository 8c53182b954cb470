import json

import openpyxl
import polars as pl
import pyarrow.parquet as pq
import pytest

from weibo_weak.errors import InputError
from weibo_weak.readers.gold import read_gold
from weibo_weak.readers.scores import SCORES
from weibo_weak.recipe import IngestSettings, load_recipe
from weibo_weak.stages.ingest import ingest

SCORED = pl.DataFrame(
    {
        "text": ["甲", "乙", "丙"],
        "label": ["POS", None, "1.0"],
        "p_negative": [0.25, 1.0, None],
        "p_中性": [0.25, 0.0, None],
        "p_positive": [0.5, 0.0, None],
    }
)
EXPECTED = [
    {"negative": 0.25, "中性": 0.25, "positive": 0.5},
    {"negative": 1, "中性": 0, "positive": 0},
    None,
]


def write_xlsx(table, path):
    book = openpyxl.Workbook()
    for row in [table.columns, *table.rows()]:
        book.active.append(row)
    book.save(path)


WRITERS = {
    "csv": pl.DataFrame.write_csv,
    "jsonl": pl.DataFrame.write_ndjson,
    "json": pl.DataFrame.write_json,
    "parquet": pl.DataFrame.write_parquet,
    "xlsx": write_xlsx,
}


@pytest.fixture
def scores_of(tmp_path):
    def scores_of(dump, out="out", **options):
        if isinstance(dump, str):
            (tmp_path / "a.csv").write_bytes(dump.encode())
            dump = tmp_path / "a.csv"
        details = ingest(dump, tmp_path / out, **options).details
        column = pq.read_table(tmp_path / out / "part-000000.parquet")["scores"]
        assert column.type == SCORES
        rows = [row and {e["label"]: e["probability"] for e in row} for row in column.to_pylist()]
        return rows, details

    return scores_of


@pytest.mark.parametrize("copies", [1, 200])
@pytest.mark.parametrize("kind", WRITERS)
def test_probabilities_are_read_from_any_container(kind, copies, tmp_path, scores_of):
    WRITERS[kind](pl.concat([SCORED] * copies), tmp_path / f"a.{kind}")
    rows, details = scores_of(tmp_path / f"a.{kind}")
    assert (rows, details["score_labels"]) == (EXPECTED * copies, ["negative", "positive", "中性"])
    again, details = scores_of(tmp_path / "out", "again")
    assert (again, len(details["score_labels"])) == (rows, 3)


def test_named_label_column_outranks_probabilities(scores_of):
    rows, details = scores_of(SCORED.write_csv(), label_column="label")
    assert (rows, details["score_labels"]) == ([{"pos": 1}, None, {"1": 1}], ["1", "pos"])


def test_absent_label_column_is_refused_unless_it_may_be_the_golds(scores_of):
    with pytest.raises(InputError, match="no column `看法`"):
        scores_of(SCORED.write_csv(), label_column="看法")
    recipe = load_recipe(None, {"ingest.label_column": "看法"})
    assert scores_of(SCORED.write_csv(), recipe=recipe)[0] == EXPECTED


def test_column_of_predictions_gives_scores_but_is_not_gold(scores_of, tmp_path):
    assert scores_of("text,pred,score,p_value\n甲,Happy,0.6,0.1\n")[0] == [{"happy": 1}]
    with pytest.raises(InputError, match="no label column"):
        read_gold(tmp_path / "a.csv", IngestSettings())
    assert read_gold(tmp_path / "a.csv", IngestSettings(label_column="pred")).labels == ["happy"]


def test_percentages_and_decimal_commas_are_probabilities(scores_of):
    rows, details = scores_of("text;P A;p_b\n甲;25%;75 %\n乙;25;75\n丙;0,25;0,75\n")
    assert (rows, details["score_error"]) == ([{"a": 0.25, "b": 0.75}] * 3, "")


@pytest.mark.parametrize("cells", ["-1.5,2", "7,12", "x,0.25", "inf,0"])
def test_numbers_that_are_not_probabilities_are_named_and_never_used(cells, scores_of):
    rows, details = scores_of(f"text,p_a,p_b\n甲,1,0\n乙,{cells}\n")
    assert rows == [{"a": 1, "b": 0}, None]
    assert "a.csv: a row has p_a = " in details["score_error"]


def test_labels_of_the_whole_dump_are_listed_up_to_one_past_the_limit(tmp_path, scores_of):
    lines = [json.dumps({"text": "好" * 50, "label": f"c{n:03}"}) for n in range(300)]
    (tmp_path / "a.jsonl").write_text("\n".join(reversed(lines)))
    assert scores_of(tmp_path / "a.jsonl")[1]["score_labels"] == [f"c{n:03}" for n in range(101)]
