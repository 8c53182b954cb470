import gzip
import json
import random

import polars as pl
import pytest

from weibo_weak.errors import InputError
from weibo_weak.readers import input_files, limits, walk
from weibo_weak.recipe import load_recipe
from weibo_weak.stages import ingest_parts, ingest_plan
from weibo_weak.stages.ingest import ingest
from weibo_weak.store.runtime import Runtime

DAMAGE = {
    "csv": [b'0,"open,x', b"0,a,b,c", b"0,\xff,x", b"id,text,date", b"0"],
    "jsonl": [b'{"id": 0, "text": "cut', b'{"text": "\xff"}', b'{"error": 1}', b"[1", b"null"],
}


def messages(folder):
    return pl.read_parquet(folder / "*.parquet")


def save_posts(path, *posts):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(json.dumps(post) + "\n" for post in posts))
    return path


def damaged_dump(kind, seed):
    """A file, the texts of its good rows, and the line numbers of its bad ones."""
    chance = random.Random(seed)
    lines, texts, bad = [b"id,text,date"] * (kind == "csv"), [], []
    number = len(lines)
    for row in range(2000):
        text = "好" + "".join(chance.choices('好,"\n1', k=chance.randrange(30))) + "完"
        if row and chance.random() < (0.003, 0.05)[seed % 2]:
            line = chance.choice(DAMAGE[kind])
            bad.append(number + 1)
        else:
            quoted = text.replace('"', '""')
            post = json.dumps({"id": row, "text": text})
            line = (f'm{row},"{quoted}",' if kind == "csv" else post).encode()
            texts.append(" ".join(text.split()))
        lines.append(line)
        number += line.count(b"\n") + 1
    return b"\n".join(lines), texts, bad


@pytest.mark.parametrize("way", ["whole", "spans", "gzip"])
@pytest.mark.parametrize("kind", ["csv", "jsonl"])
@pytest.mark.parametrize("seed", range(4))
def test_every_row_is_read_or_rejected_at_its_line(seed, kind, way, tmp_path, monkeypatch):
    content, texts, bad = damaged_dump(kind, seed)
    if way != "whole":
        monkeypatch.setattr(ingest_plan, "SPAN_BYTES", 15_000)
        monkeypatch.setattr(limits, "MESSAGE_BYTES", 500)
        monkeypatch.setattr(input_files, "BLOCK", 9001)
        monkeypatch.setattr(ingest_parts, "BLOCK", 9001)
        monkeypatch.setattr(ingest_parts, "PART_ROWS", 700)
        monkeypatch.setattr("weibo_weak.readers.decoding.HEAD", 1000)
    path, out = tmp_path / f"posts.{kind}", tmp_path / "out"
    path.write_bytes(gzip.compress(content) if way == "gzip" else content)
    manifest = ingest(path, out, runtime=Runtime(threads=2))
    assert messages(out)["text"].to_list() == texts
    assert (manifest.rows_in, sum(manifest.dropped.values())) == (2000, len(bad))
    assert (len(manifest.parts) > 1) == (way != "whole")
    rejected = pl.read_ndjson(out / "rejected.jsonl")
    assert rejected.columns == ["source", "position", "reason", "raw"]
    assert rejected["position"].to_list() == [f"line {number}" for number in bad]


def test_parquet_is_split_between_row_groups(tmp_path, monkeypatch):
    monkeypatch.setattr(ingest_plan, "SPAN_BYTES", 2000)
    texts = [f"第{number}条" for number in range(3000)]
    pl.DataFrame({"text": texts}).write_parquet(tmp_path / "a.parquet", row_group_size=100)
    assert len(ingest(tmp_path / "a.parquet", tmp_path / "out").parts) > 1
    assert messages(tmp_path / "out")["text"].to_list() == texts


def test_parts_share_one_schema_and_carry_only_the_columns_asked_for(tmp_path):
    post = {"id": 1, "text": "好 //@甲:对", "user": {"name": "乙"}, "likes": 3, "评分": "4.5星"}
    save_posts(tmp_path / "dump" / "a.jsonl", {**post, "created_at": "2020-01-02 03:04"})
    (tmp_path / "dump" / "b.csv").write_bytes("content,likes\n行,5\n".encode())
    recipe = load_recipe(None, {"ingest.keep": ["likes", "user.name"]})
    ingest(tmp_path / "dump", tmp_path / "out", recipe=recipe)
    found = messages(tmp_path / "out")
    assert found["created_at"].dt.to_string("%F %R %z").to_list() == [
        "2020-01-02 03:04 +0800",
        None,
    ]
    assert found.drop("created_at").to_dict(as_series=False) == {
        "id": ["1", None],
        "text": ["好", "行"],
        "quoted": ["//@甲:对", ""],
        "file": ["dump/a.jsonl", "dump/b.csv"],
        "stars": [4.5, None],
        "scores": [None, None],
        "likes": ["3", "5"],
        "user.name": ["乙", None],
    }
    ingest(tmp_path / "out", tmp_path / "again")
    assert (
        messages(tmp_path / "again").drop("file").equals(found.drop("file", "likes", "user.name"))
    )


@pytest.mark.parametrize(
    ("setting", "value", "message"),
    [
        ("keep", "like", "--keep like: no file has that column"),
        ("id_column", "key", "no column `key`"),
        ("text_column", "txt", "no column `txt`"),
    ],
)
def test_column_that_cannot_be_used_is_an_error(setting, value, message, tmp_path):
    path = save_posts(tmp_path / "a.jsonl", {"id": 1, "text": "好"})
    with pytest.raises(InputError, match=message):
        ingest(path, tmp_path / "out", recipe=load_recipe(None, {f"ingest.{setting}": value}))
    assert not (tmp_path / "out" / "manifest.json").exists()


def test_cloned_corpus_is_read_and_what_lies_beside_it_is_named(tmp_path):
    files = {
        "train.txt": "4230000000000001,1,今天真好\n",
        "rumors.json": '{"rumorCode": "a", "rumorText": "甲"}\n{"rumorText": "乙"}',
        "words.txt": "的\n了\n但是\n",
        "job.json": '{"user_id_list": ["1"], "filter": 1}',
        "README.md": "这份说明不是一条微博消息",
        "weights": "\0\1\2\3" * 50,
    }
    (tmp_path / "clone").mkdir()
    for name, content in files.items():
        (tmp_path / "clone" / name).write_bytes(content.encode())
    manifest = ingest(tmp_path / "clone", tmp_path / "clone" / "out")
    assert messages(tmp_path / "clone" / "out")["text"].to_list() == ["甲", "乙", "今天真好"]
    assert all(name in " ".join(manifest.notes) for name in list(files)[2:])
    assert ingest(tmp_path / "clone", tmp_path / "clone" / "out") == manifest


@pytest.mark.parametrize(("files", "most"), [(3, 1), (900, 600)])
def test_new_file_makes_few_others_be_read_again(files, most, tmp_path, monkeypatch):
    for number in range(files):
        save_posts(tmp_path / "dump" / f"{number:03}.json", {"id": number, "text": "好"})
    assert len(ingest(tmp_path / "dump", tmp_path / "out").parts) < 10
    opened = []

    def watch(file):
        opened.append(file.name)
        return input_files.open_inputs(file)

    monkeypatch.setattr(walk, "open_inputs", watch)
    save_posts(tmp_path / "dump" / "001b.json", {"id": "new", "text": "新"})
    ingest(tmp_path / "dump", tmp_path / "out")
    assert "dump/001b.json" in opened and len(opened) <= most
    assert messages(tmp_path / "out")["id"].to_list() == [
        "0",
        "1",
        "new",
        *map(str, range(2, files)),
    ]


def test_kept_column_with_one_of_our_names_is_stored_under_another(tmp_path):
    path = save_posts(tmp_path / "a.jsonl", {"text": "<b>好</b>", "file": "mine", "input_file": 1})
    recipe = load_recipe(None, {"ingest.keep": ["file", "text", "input_file"]})
    kept = ingest(path, tmp_path / "out", recipe=recipe).details["kept"]
    assert kept == ["input_input_file", "input_text", "input_file"]
    assert messages(tmp_path / "out").select("file", "text", *kept).rows() == [
        ("a.jsonl", "好", "mine", "<b>好</b>", "1")
    ]
