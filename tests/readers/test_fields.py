import json

import polars as pl
import pytest

from weibo_weak.readers.walk import PathWalk
from weibo_weak.recipe import IngestSettings

WRITERS = {
    "csv": pl.DataFrame.write_csv,
    "jsonl": pl.DataFrame.write_ndjson,
    "json": pl.DataFrame.write_json,
    "parquet": pl.DataFrame.write_parquet,
}


@pytest.fixture(params=WRITERS)
def texts_of(request, tmp_path, read):
    def texts_of(columns, copies=1):
        path = tmp_path / f"posts.{request.param}"
        WRITERS[request.param](pl.concat([pl.DataFrame(columns)] * copies), path)
        return read(path).texts

    return texts_of


@pytest.mark.parametrize("copies", [1, 300])
@pytest.mark.parametrize(("best", "other"), [("微博正文", "content"), ("text_raw", "text")])
def test_empty_text_is_taken_from_the_next_text_column(best, other, copies, texts_of):
    columns = {other: ["旧", "乙", "丙", "丁", None], best: ["甲", None, "", " ", None]}
    assert texts_of({"id": range(5), **columns}, copies) == ["甲", "乙", "丙", "丁", ""] * copies


@pytest.mark.parametrize(
    ("best", "other"), [("评论内容", "微博内容"), ("text", "评论内容"), ("正文", "评论")]
)
def test_empty_text_is_not_taken_from_another_message_or_a_count(best, other, texts_of):
    assert texts_of({"id": [1, 2], best: ["甲", None], other: ["12", "34"]}) == ["甲", ""]


@pytest.mark.parametrize("copies", [1, 300])
def test_empty_text_is_not_taken_from_an_object(copies, save, read):
    path = save("a.jsonl", '{"id": 1, "text": "", "content": {"type": 1}}\n' * copies)
    assert read(path).texts == [""] * copies


@pytest.mark.parametrize("copies", [1, 400])
def test_every_role_is_found_by_a_less_common_name_in_json_lines(copies, save):
    row = {"mid": "7", "text": "好", "quoted": "//@甲:对", "日期": "2020-01-02", "情感": "pos"}
    path = save("a.jsonl", (json.dumps({**row, "rating": 5, "pred": "a"}) + "\n") * copies)
    ((_, batch),) = PathWalk(path, IngestSettings()).batches()
    assert batch.rows.rows() == [("好 //@甲:对", "7", "2020-01-02", "pos", "a", "5")] * copies
