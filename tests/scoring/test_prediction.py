import io
import json
import re
import shutil
from pathlib import Path

import polars as pl
import pytest

import weibo_weak
from weibo_weak import InputError, StoreError
from weibo_weak.scoring import prediction
from weibo_weak.store import excel

READERS = {"csv": pl.read_csv, "jsonl": pl.read_ndjson, "parquet": pl.read_parquet}
RAGGED = "id,text\n1,很满意\n2,客服态度差,再也不买了\n3,气死我了\n"


@pytest.fixture
def predict(default_run):
    return lambda *args, **options: weibo_weak.predict(default_run / "model", *args, **options)


@pytest.fixture
def source(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "a.csv").write_bytes(RAGGED.encode())
    return tmp_path / "in" / "a.csv"


def printed(out):
    return [
        (row["text"], row["prediction"]) for row in map(json.loads, out.getvalue().splitlines())
    ]


@pytest.mark.parametrize("kind", READERS)
def test_damaged_row_gets_a_row_without_a_prediction(kind, predict, source, tmp_path):
    done = predict(source, tmp_path / f"out.{kind}", explain=True)
    found = READERS[kind](tmp_path / f"out.{kind}")
    assert found["prediction"].to_list() == ["positive", None, "negative"]
    assert set(found.row(1)) == {None}
    assert (done.rows, sum(done.classes.values()), done.dropped) == (3, 2, {"ragged row": 1})


def test_damaged_line_of_a_stream_costs_only_itself(predict):
    lines = b"\n".join(["很满意".encode(), b"\xff", "气死我了".encode()])
    done = predict(io.BytesIO(lines), out := io.BytesIO())
    assert printed(out) == [("很满意", "positive"), (None, None), ("气死我了", "negative")]
    assert done.notes == ["standard input, line 2: invalid bytes."]


def test_stream_from_a_chinese_windows_shell_is_read(predict):
    predict(io.BytesIO("气死我了\r\n".encode("cp936")), out := io.BytesIO())
    assert printed(out) == [("气死我了", "negative")]


def test_texts_can_be_given_in_place_of_a_file(predict, source):
    predict(texts=["很满意\n真的", "气死我了"], out=(out := io.BytesIO()))
    predict(texts="很满意", out=out)
    expected = [("很满意\n真的", "positive"), ("气死我了", "negative"), ("很满意", "positive")]
    assert printed(out) == expected
    with pytest.raises(InputError, match="not both"):
        predict(source, out, texts=["很满意"])


@pytest.mark.parametrize("kind", READERS)
def test_only_an_earlier_prediction_is_replaced(kind, predict, source, tmp_path):
    out = tmp_path / f"out.{kind}"
    out.touch()
    predict(source, out, explain=True)
    predict(texts=["很满意"], out=out)
    scored = READERS[kind](out)
    assert scored.height == 1
    write = getattr(pl.DataFrame, "write_" + kind.replace("jsonl", "ndjson"))
    for gold in (scored.select("text", label=1), scored.with_columns(label=1)):
        write(gold, out)
        before = out.read_bytes()
        with pytest.raises(StoreError, match="not an earlier prediction"):
            predict(source, out)
        assert out.read_bytes() == before


def test_prediction_corrected_in_excel_is_not_replaced(predict, source, tmp_path):
    predict(source, out := tmp_path / "out.csv")
    out.write_bytes(out.read_text("utf-8-sig").replace("false", "FALSE").encode("gbk"))
    with pytest.raises(StoreError, match="edited since"):
        predict(source, out)


def test_predictions_in_the_input_folder_are_not_scored_again(predict, source):
    source.with_name("weibo.log").write_bytes('{"text": "音质老是死机"}'.encode())
    for name in ("s1.csv", "s1.csv", "s2.jsonl", "s3.parquet", "s1.csv"):
        done = predict(source.parent, source.with_name(name))
        assert done.rows == 3
        assert any(re.match("Skipped, as not data .* in/weibo.log", note) for note in done.notes)
    assert done.notes[0].startswith("Skipped, as earlier predictions: s1.csv, s2.jsonl")


def test_folder_of_nothing_but_predictions_is_scored(predict, tmp_path):
    predict(texts=["很满意"], out=tmp_path / "in" / "a.csv")
    shutil.copy(tmp_path / "in" / "a.csv", tmp_path / "in" / "b.csv")
    assert predict(tmp_path / "in", io.BytesIO()).rows == 2


def test_file_open_in_excel_is_refused_before_any_scoring(predict, source, tmp_path, monkeypatch):
    predict(source, out := tmp_path / "out.csv")
    plain_open = Path.open

    def open_as_on_windows(path, mode="r", *args, **options):
        if path == out and mode not in ("r", "rb"):
            raise PermissionError(13, "Permission denied")
        return plain_open(path, mode, *args, **options)

    monkeypatch.setattr(Path, "open", open_as_on_windows)
    monkeypatch.setattr(prediction, "_score", lambda *_: pytest.fail("A batch was scored."))
    with pytest.raises(StoreError, match=r"out\.csv is open in another program"):
        predict(source, out)


@pytest.mark.parametrize("kind", ["jsonl", "parquet"])
def test_prediction_with_a_corrected_cell_is_not_replaced(kind, predict, source, tmp_path):
    predict(source, out := tmp_path / f"out.{kind}")
    corrected = READERS[kind](out).with_columns(prediction=pl.lit("negative"))
    getattr(corrected, "write_" + kind.replace("jsonl", "ndjson"))(out)
    with pytest.raises(StoreError, match="edited since"):
        predict(source, out)


@pytest.mark.parametrize("rows", [2, 500])
def test_json_values_come_back_as_they_were(rows, predict, write_jsonl):
    row = {"id": 4900000000000001, "text": "很满意", "user": {"name": "\\(^o^)/"}, "tags": [1]}
    predict(write_jsonl("a.jsonl", [row] * rows), out := io.BytesIO())
    assert json.loads(out.getvalue().splitlines()[-1]).items() >= row.items()


def test_rows_past_a_sheet_are_refused_before_any_scoring(predict, source, tmp_path, monkeypatch):
    for _ in range(2):
        assert predict(source, tmp_path / "out.xlsx").rows == 3
    monkeypatch.setattr(excel, "MOST_ROWS", 2)
    monkeypatch.setattr(prediction, "_score", lambda *_: pytest.fail("A batch was scored."))
    with pytest.raises(StoreError, match="at most 2 rows"):
        predict(source, tmp_path / "out.xlsx")
