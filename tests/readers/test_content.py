"""Further files of the kinds that people write themselves."""

import gzip
import json
import pickle
import sqlite3
import zipfile
from contextlib import closing

import datasets
import pandas as pd
import polars as pl
import pytest

import weibo_weak
from weibo_weak.errors import InputError
from weibo_weak.readers.gold import read_gold
from weibo_weak.readers.rows import read_rows
from weibo_weak.recipe import IngestSettings, load_recipe
from weibo_weak.stages import ingest_plan
from weibo_weak.text.plain import from_raw

TEXTS = ["这家的面很筋道，下次还来", "等了一个小时，菜都凉了", "新耳机戴着很舒服，音质也好", "不好"]
CLASSES = ["positive", "negative"] * 2
FRAME = pd.DataFrame(
    {
        "用户": ["爱吃火锅的小仙女", "阿明", "路人甲", "今天也要早睡"],
        "comment": [3, 0, 12, 1],
        "说了啥": TEXTS,
        "判断": ["积极", "消极"] * 2,
    }
)


def to_sqlite(frame, path):
    with closing(sqlite3.connect(path)) as link:
        frame.to_sql("t", link)


WRITERS = {
    "a.csv": lambda frame, path: frame.to_csv(path),
    "gbk.csv": lambda frame, path: frame.to_csv(path, index=False, encoding="gbk", sep=";"),
    "bare.csv": lambda frame, path: frame.to_csv(path, header=False, index=False),
    "bare.txt": lambda frame, path: frame.to_csv(path, header=False, sep="\t"),
    "hive": lambda frame, path: frame.to_csv(path, header=False, sep="\x01"),
    "numbered.csv": lambda frame, path: frame.set_axis(range(4), axis=1).to_csv(path),
    "a.xlsx": lambda frame, path: frame.to_excel(path, startrow=2),
    "bare.xlsx": lambda frame, path: frame.to_excel(path, header=False, index=False),
    "a.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "a.json": lambda frame, path: frame.to_json(path, orient="records", indent=2),
    "index.json": lambda frame, path: frame.to_json(path, orient="index"),
    "values.json": lambda frame, path: frame.to_json(path, orient="values"),
    "columns.json": lambda frame, path: frame.to_json(path),
    "split.json": lambda frame, path: frame.to_json(path, orient="split"),
    "a.xml": lambda frame, path: frame.to_xml(path, parser="etree"),
    "a.parquet": lambda frame, path: frame.to_parquet(path),
    "a.feather": lambda frame, path: frame.to_feather(path),
    "a.db": to_sqlite,
}


def gold_of(path):
    gold = read_gold(path, IngestSettings())
    return gold.texts.to_pylist(), gold.labels


@pytest.mark.parametrize("copies", [1, 300])
@pytest.mark.parametrize("name", WRITERS)
def test_content_decides_in_every_container(name, copies, tmp_path):
    WRITERS[name](pd.concat([FRAME] * copies, ignore_index=True), tmp_path / name)
    assert gold_of(tmp_path / name) == (TEXTS * copies, CLASSES * copies)
    notes = " ".join(read_gold(tmp_path / name, IngestSettings()).notes)
    assert "for the text" in notes and "for the label" in notes
    rows = read_rows(tmp_path / name, IngestSettings())
    assert sum(batch.table.num_rows for batch in rows) == 4 * copies


def test_two_columns_of_labels_are_named_and_refused(tmp_path):
    FRAME.assign(复核=FRAME["判断"]).to_csv(tmp_path / "a.csv")
    with pytest.raises(InputError, match="`判断` and `复核` could each be the label"):
        gold_of(tmp_path / "a.csv")


def test_topic_is_not_the_label_beside_a_column_of_sentiments(tmp_path):
    FRAME.assign(类别=["书", "酒店"] * 2).to_csv(tmp_path / "a.csv")
    assert gold_of(tmp_path / "a.csv")[1] == CLASSES


@pytest.mark.parametrize("top", ["", "weibo_texts\n", "用户评价\n"])
def test_one_column_loses_only_a_header(top, save, read):
    assert read(save("a.csv", top + "\n".join(TEXTS[::-1]))).texts == TEXTS[::-1]


@pytest.mark.parametrize(
    "names",
    [
        ("正向语料.txt", "负向语料.txt"),
        ("a_pos.csv", "b_neg60000.csv"),
        ("好评/all.txt", "差评/all.txt"),
        ("rt.pos", "ru.neg"),
    ],
)
def test_name_is_the_label(names, tmp_path, save):
    for name, texts in zip(names, (TEXTS[::2], TEXTS[1::2]), strict=True):
        save(f"gold/{name}", "\n".join(texts))
    assert dict(zip(*gold_of(tmp_path / "gold"), strict=True)) == dict(
        zip(TEXTS, CLASSES, strict=True)
    )


def test_zip_may_have_a_folder_for_each_label(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for number, text in enumerate(TEXTS):
            archive.writestr(f"{CLASSES[number]}/{number}.txt", f"{text}\n内容\n".encode("gbk"))
    assert gold_of(tmp_path / "a.zip")[0] == [f"{TEXTS[at]}\n内容" for at in (1, 3, 0, 2)]


@pytest.mark.parametrize("copies", [1, 300])
def test_row_with_no_label_or_several_is_no_class(copies, write_jsonl):
    labels = [["pos"], ["neg"], [], ["pos", "neg"]]
    rows = [{"text": text, "label": label} for text, label in zip(TEXTS, labels, strict=True)]
    gold = read_gold(write_jsonl("a.jsonl", rows * copies), IngestSettings())
    assert gold.labels == CLASSES[:2] * copies
    assert gold.dropped == {"several labels": copies, "no label": copies}


@pytest.mark.parametrize("form", ["save_to_disk", "to_parquet"])
def test_hugging_face_labels_go_by_their_names(form, tmp_path):
    table = datasets.Dataset.from_dict({"text": TEXTS, "label": [0, 1, 0, -1]})
    table = table.cast_column("label", datasets.ClassLabel(names=["pos", "neg"]))
    getattr(table, form)(str(tmp_path / "gold"))
    assert gold_of(tmp_path / "gold") == (TEXTS[:3], CLASSES[:3])


@pytest.mark.parametrize(
    ("content", "name"),
    [
        *((pickle.dumps(TEXTS, protocol), "pickle") for protocol in (0, 1, 2, 5)),
        (pickle.dumps(FRAME), "pickle"),
        (repr(TEXTS), "repr"),
        (repr(dict(enumerate(TEXTS))), "repr"),
        (f"OrderedDict([('text', '{TEXTS[0]}')])", "repr"),
        (f"--\nCOPY public.weibo (id, text) FROM stdin;\n1\t{TEXTS[0]}\n", "SQL dump"),
        ("\n".join(map(repr, enumerate(TEXTS))), "repr"),
        (f"-- dump\nINSERT INTO t (id, content, n) VALUES\n(1, '{TEXTS[0]}', 2);", "SQL dump"),
    ],
    ids=lambda value: value if len(value) < 9 else "",
)
def test_what_is_not_messages_is_refused_by_name(content, name, save, read):
    with pytest.raises(InputError, match=name):
        read(save("data.txt", content))


def test_jsonl_columns_may_first_appear_anywhere(write_jsonl, tmp_path):
    late = {
        "text": "晚",
        "评分": 5,
        "p_negative": 0.25,
        "p_positive": 0.75,
        "发布时间": "2020-01-02",
    }
    weibo_weak.ingest(write_jsonl("a.jsonl", [*TEXTS * 500, late, *TEXTS]), tmp_path / "out")
    row = pl.read_parquet(tmp_path / "out" / "*.parquet").row(2000, named=True)
    assert (row["stars"], row["scores"][1]["probability"], row["created_at"].day) == (5, 0.75, 2)


@pytest.mark.parametrize("copies", [1, 300])
def test_wrapped_long_text_replaces_the_cut_one(copies, write_jsonl, read):
    rows = [{"text": "短"}, {"text": "长...", "longText": {"longTextContent": "长文"}}]
    assert read(write_jsonl("a.jsonl", rows * copies)).texts == ["短", "长文"] * copies


def test_header_that_grows_is_followed_in_a_file_that_would_be_split(save, tmp_path, monkeypatch):
    monkeypatch.setattr(ingest_plan, "SPAN_BYTES", 3_000_000)
    text = "好" * 300
    path = save("a.csv", f"id,text\n1,{text}\nid,user,text\n" + f"2,甲,{text}\n" * 12_000)
    weibo_weak.ingest(path, tmp_path / "out")
    assert pl.read_parquet(tmp_path / "out" / "*.parquet")["text"].to_list() == [text] * 12_001
    assert next(read_rows(path, IngestSettings())).table.column_names == ["id", "text", "user"]


def test_bad_files_do_not_cost_the_crawl(save, tmp_path):
    save("crawl/good.csv", "text\n甲\n")
    save("crawl/cut.gz", gzip.compress(b"text\na\n")[:-5])
    save("crawl/cut.zip", b"PK\x03\x04")
    save("crawl/cut.xml", "<r><text>好")
    manifest = weibo_weak.ingest(tmp_path / "crawl", tmp_path / "out")
    assert (manifest.rows_out, len(manifest.details["skipped"]), len(manifest.notes)) == (1, 3, 3)


@pytest.mark.parametrize(
    ("date", "setting", "advice"),
    [
        ("03月05日 12:30", {"ingest.year": 2024}, "ingest.year"),
        ("3-5 12:30", {"ingest.year": 2024}, "ingest.year"),
        ("24-3-5 12:30", {}, ""),
        (1709641800000, {"ingest.number_zone": "beijing"}, "in UTC"),
    ],
)
def test_summary_says_how_to_complete_a_date(date, setting, advice, write_jsonl, tmp_path):
    path = write_jsonl("a.jsonl", [{"text": "好", "date": date}])
    assert advice in " ".join(weibo_weak.ingest(path, tmp_path / "out").notes)
    weibo_weak.ingest(path, tmp_path / "out", recipe=load_recipe(None, setting))
    found = pl.read_parquet(tmp_path / "out" / "*.parquet")["created_at"][0]
    assert str(found) == "2024-03-05 12:30:00+08:00"


def test_escape_far_into_a_csv_is_read(save, read):
    found = read(save("a.csv", "id,text\n" + "1,好\n" * 60_000 + '2,"说\\"好\\",对"\n3,\\N\n'))
    assert (found.texts[-2:], found.rejected) == (['说"好",对', ""], [])


def test_json_in_a_well_formed_csv_keeps_its_backslashes(tmp_path, read):
    texts = [json.dumps({"a": 'say "hi"'}), "\\(^o^)/", "结尾\\"]
    pd.DataFrame({"text": texts, "n": 1}).to_csv(tmp_path / "a.csv")
    assert read(tmp_path / "a.csv").texts == texts


def test_link_stubs_are_not_learnt(write_jsonl, tmp_path):
    posts = ["报名入口在这里O网页链接[哈哈]", "快递又压坏了[泪]L某人的微博视频"]
    weibo_weak.run("fast", dump=write_jsonl("a.jsonl", posts), out=tmp_path / "run", until="label")
    texts = sorted(pl.read_parquet(tmp_path / "run" / "distant" / "part*.parquet")["text"])
    assert texts == sorted(from_raw(posts).texts.to_list()) == ["快递又压坏了", "报名入口在这里"]


@pytest.mark.parametrize(
    ("rows", "labels", "error"),
    [
        ([{"p_neg": 0.25, "p_pos": 0.75, "p_value": 0.03}], ["neg", "pos"], ""),
        ([{"p_positive": 0.75}], [], "only p_positive"),
        ([{"label": n} for n in [1, 0] * 50 + [-1]], ["-1", "0", "1"], "every 0 neutral"),
        ([{"label": n} for n in ["pos", "neg"] * 300 + ["无法判断"]], ["neg", "pos"], ""),
    ],
)
def test_accident_among_scores_is_no_class(rows, labels, error, write_jsonl, tmp_path):
    path = write_jsonl("a.jsonl", [{"text": "好", **row} for row in rows])
    details = weibo_weak.ingest(path, tmp_path / "out").details
    assert details["score_labels"] == labels
    assert error in details["score_error"] and bool(error) == bool(details["score_error"])


@pytest.mark.parametrize("labels", [[1, 0] * 98 + [-1] * 4, ["正面", "负面"] * 98 + ["正而"] * 3])
def test_a_few_mistakes_in_gold_are_refused(labels, write_jsonl):
    with pytest.raises(InputError, match="row 197"):
        gold_of(write_jsonl("a.jsonl", [{"text": "好", "label": label} for label in labels]))


def test_lines_of_metadata_do_not_hide_a_table(save, read):
    content = "# Exported: 2024-03-01\n# Rows: 4\n" + FRAME.to_csv(index=False)
    assert read(save("a.csv", content)).texts == TEXTS


def test_one_text_is_a_table_but_one_error_is_not(save, read):
    assert read(save("a.csv", TEXTS[0])).texts == TEXTS[:1]
    with pytest.raises(InputError, match="no text column"):
        read(save("a.json", '{"ok": 0, "msg": "请求过于频繁，请稍后再试"}'))


@pytest.mark.parametrize("name", ["a.csv", "a.txt", "a.xlsx"])
@pytest.mark.parametrize(("first", "kept"), [("微博情感数据", 0), ("还没标，先放着", 1)])
def test_title_above_a_table_without_a_header_is_no_row(name, first, kept, tmp_path, read):
    frame = pd.DataFrame([[first, None], *zip(TEXTS * 2, CLASSES * 2, strict=True)])
    write = frame.to_excel if name == "a.xlsx" else frame.to_csv
    write(tmp_path / name, header=False, index=False)
    found = read(tmp_path / name)
    assert (found.texts, found.labels[kept:]) == ([first] * kept + TEXTS * 2, CLASSES * 2)
    assert any("for a title" in note for note in found.notes) != kept


def test_header_of_unknown_names_may_come_again(save, read):
    found = read(save("a.csv", FRAME[["comment", "说了啥"]].to_csv(index=False) * 2))
    assert (found.texts, found.rejected) == (TEXTS * 2, [(6, "repeated header")])


@pytest.mark.parametrize("line", ["{1}：{0}", "{1}，{0}", "7_!_{1}_!_{0}", "4900000 {1} {0}"])
def test_label_does_not_stay_in_the_text(line, save):
    content = "\n".join(map(line.format, TEXTS, CLASSES))
    assert gold_of(save("a.txt", content)) == (TEXTS, CLASSES)


def test_commas_in_english_lines_make_no_table(save, read):
    texts = ["hello there, my friend", "bad day, really, bad", "nice one, ok", "no, no, no, no"]
    assert read(save("a.txt", "\n".join(f"1,{text}" for text in texts))).texts == texts


@pytest.mark.parametrize("name", ["非负面.txt", "不开心.txt", "not_happy.txt", "开心麻花.txt"])
def test_name_that_only_contains_a_label_is_none(name, save, read):
    assert read(save(name, "\n".join(TEXTS))).labels == [None] * 4


def first_time(path, out, **settings):
    manifest = weibo_weak.ingest(path, out, recipe=load_recipe(None, settings))
    return f"{pl.read_parquet(out / '*.parquet')['created_at'][0]:%R}", " ".join(manifest.notes)


@pytest.mark.filterwarnings("ignore:The default formatting of datetime")
@pytest.mark.parametrize("orient", ["columns", "split", "index", "records", "lines"])
def test_dates_that_pandas_wrote_keep_their_clock(orient, tmp_path):
    frame = pd.DataFrame({"text": TEXTS * 99, "date": pd.Timestamp("2023-06-01 12:00")})
    path, out, is_lines = tmp_path / "a.json", tmp_path / "out", orient == "lines"
    frame.to_json(path, orient="records" if is_lines else orient, lines=is_lines)
    time, notes = first_time(path, out)
    assert time == "12:00" and "for Beijing time" in notes
    assert first_time(path, out, **{"ingest.number_zone": "always_utc"})[0] == "20:00"


@pytest.mark.parametrize(
    ("stamp", "style"),
    [
        (1685592000000, {}),
        (1685592000000, {"separators": ",:", "ensure_ascii": False}),
        (1685592000123, {"separators": ",:"}),
        (1685592000, {"separators": ",:"}),
    ],
)
def test_stamps_of_crawlers_are_instants(stamp, style, save, tmp_path):
    path = save("a.jsonl", json.dumps({"text": TEXTS[0], "date": stamp}, **style))
    assert first_time(path, tmp_path / "out")[0] == "12:00"


def test_many_blank_lines_may_come_first(save, read):
    assert read(save("a.txt", "\n" * 300 + "今天很好,真的\n")).texts == ["今天很好,真的"]
