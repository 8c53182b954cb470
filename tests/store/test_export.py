import csv
import io
import json
from datetime import UTC, datetime

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from weibo_weak.errors import StoreError
from weibo_weak.store import excel
from weibo_weak.store.export import export_file, export_stream

ROWS = [
    {"id": "4900000000000001", "text": "=1+1", "code": "-1", "p": -0.5, "tags": ["甲"]},
    {"id": "7", "text": '@甲 "好",\n行', "code": "007", "p": None, "tags": None},
]
TABLE = pa.Table.from_pylist(ROWS)


def export(path):
    with export_file(path) as write:
        write(TABLE[:1])
        write(TABLE[1:])
    return path


def test_parquet_and_jsonl_hold_the_rows_as_they_are(tmp_path):
    assert pq.read_table(export(tmp_path / "out.parquet")).to_pylist() == ROWS
    lines = export(tmp_path / "new" / "out.JSONL").read_bytes().splitlines()
    assert list(map(json.loads, lines)) == ROWS


def test_csv_is_safe_to_open_in_excel(tmp_path):
    content = export(tmp_path / "out.csv").read_bytes().decode()
    assert list(csv.reader(io.StringIO(content, newline=""))) == [
        ["\ufeffid", "text", "code", "p", "tags"],
        ["4900000000000001\t", "'=1+1", "-1", "-0.5", '["甲"]'],
        ["7", '\'@甲 "好",\n行', "007\t", "", ""],
    ]


def test_csv_in_a_stream_has_plain_ids_and_no_formulas():
    stream = io.BytesIO()
    with export_stream(stream, "csv") as write:
        write(TABLE[:1].select(["id", "text"]).rename_columns(["id", "+text"]))
    assert stream.getvalue() == b"id,'+text\n4900000000000001,'=1+1\n"


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.xlsx"])
def test_failure_leaves_the_earlier_file(name, tmp_path):
    (tmp_path / name).write_text("earlier")
    with pytest.raises(KeyboardInterrupt), export_file(tmp_path / name) as write:
        write(TABLE)
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_unknown_extension_is_refused(tmp_path):
    with pytest.raises(StoreError, match=r"out\.docx: give --out a file that ends in"):
        export(tmp_path / "out.docx")


def test_text_stays_text_in_xlsx(tmp_path):
    texts = ["=1+1", "{=A1}", "007", "http://t.cn/a", "<r><t>好</t></r>", " 两\n行"]
    noon = datetime(2023, 6, 1, 12)
    same = {"id": 4900000000000001, "n": 3, "at": noon, "utc": noon.replace(tzinfo=UTC)}
    with export_file(tmp_path / "out.xlsx") as write:
        write(pa.Table.from_pylist([{"text": text, **same} for text in texts]))
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    rest = ("4900000000000001", 3, noon, "2023-06-01 12:00:00+00:00")
    assert list(sheet.values) == [("text", *same), *((text, *rest) for text in texts)]
    assert {cell.data_type for cell in sheet["A"]} == {"s"}


@pytest.mark.parametrize("limit", ["MOST_ROWS", "MOST_COLUMNS", "MOST_CHARACTERS"])
def test_what_excel_would_cut_off_is_refused(limit, tmp_path, monkeypatch):
    monkeypatch.setattr(excel, limit, 1)
    with pytest.raises(StoreError, match="at most 1"):
        export(tmp_path / "out.xlsx")
    assert not list(tmp_path.iterdir())
