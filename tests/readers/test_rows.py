import json

import openpyxl
import polars as pl
import pyarrow as pa
import pytest

from weibo_weak.readers.rows import read_rows
from weibo_weak.recipe import IngestSettings


def whole(path):
    batches = list(read_rows(path, IngestSettings()))
    texts = [text for batch in batches for text in batch.texts.to_pylist()]
    return pa.concat_tables(batch.table for batch in batches), texts


def test_json_columns_are_the_union_of_all_rows_with_fitting_types(save):
    rows = [{"id": 4900000000000001, "text": "长" * 200, "likes": 1, "n": 2, "top": True}] * 5000
    last = {"id": "x", "text": "末", "likes": "1万", "n": 2.5, "user": {"name": "甲"}}
    lines = [*map(json.dumps, rows), '{"error": 1}', "{cut", json.dumps(last)]
    table, texts = whole(save("posts.jsonl", "\n".join(lines)))
    assert table[:1].to_pylist() == [
        {**rows[0], "id": "4900000000000001", "likes": "1", "user": None}
    ]
    assert table[-1:].to_pylist() == [{**last, "top": None, "user": '{"name": "甲"}'}]
    assert texts == table["text"].to_pylist() and texts[5000:] == [None, None, "末"]


def test_csv_cells_stay_as_written(save):
    table, _ = whole(save("posts.csv", "code,text,*,text\n007,甲,1.50,乙\n"))
    assert table.to_pylist() == [{"code": "007", "text": "甲", "*": "1.50", "text_4": "乙"}]


def test_parquet_keeps_its_types(tmp_path):
    frame = pl.DataFrame({"id": [7], "text": ["甲"], "tags": [["a"]], "share": [0.5]})
    frame.write_parquet(tmp_path / "posts.parquet")
    assert whole(tmp_path / "posts.parquet")[0].to_pylist() == frame.to_dicts()


def test_blank_line_among_plain_lines_is_a_row(save):
    assert whole(save("posts.txt", "甲\n\n乙\n"))[1] == ["甲", "", "乙"]


def test_table_without_rows_still_has_its_columns(save):
    table, texts = whole(save("posts.csv", "id,text\n"))
    assert (table.column_names, texts) == (["id", "text"], [])


def test_row_of_empty_cells_is_a_row(save, tmp_path):
    assert whole(save("posts.csv", "id,text\n1,甲\n2,\n,\n\n4,乙\n"))[1] == ["甲", "", "", "乙"]
    book = openpyxl.Workbook()
    for row in (["text"], ["甲"], [], ["乙"]):
        book.active.append(row)
    book.save(tmp_path / "posts.xlsx")
    assert whole(tmp_path / "posts.xlsx")[1] == ["甲", "", "乙"]


@pytest.mark.parametrize("rows", [3, 3000])
@pytest.mark.parametrize(
    ("name", "head", "good", "bad"),
    [
        ("a.csv", "id,text\n", "1,好{}\n\n", "2,差,再也不买了\n".encode()),
        ("a.jsonl", "", '{{"text": "好{}"}}\n\n', b'{"text": "cut\n'),
        ("a.json", "[", '{{"text": "好{}"}},\n', b'{"text": cut},\n'),
        ("a.txt", "", "今天天气真好{}\n", b"\xff\n"),
    ],
)
def test_damaged_row_keeps_its_place(name, head, good, bad, rows, save):
    is_bad = [False] * rows + [True, False, True, True] + [False] * rows
    lines = [bad if damaged else good.format(n).encode() for n, damaged in enumerate(is_bad)]
    table, texts = whole(save(name, head.encode() + b"".join(lines) + b"]" * (head == "[")))
    assert [text and int(text.partition("好")[2]) for text in texts] == [
        None if damaged else n for n, damaged in enumerate(is_bad)
    ]
    assert table["text"].to_pylist() == texts


def test_damaged_row_of_parquet_keeps_its_place(tmp_path):
    pl.DataFrame({"text": [b"\xff", b"a", b"\xff", b"b"]}).write_parquet(tmp_path / "a.parquet")
    assert whole(tmp_path / "a.parquet")[1] == [None, "a", None, "b"]
