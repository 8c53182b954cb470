import bz2
import gzip
import lzma
import sqlite3
import zipfile
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import openpyxl
import polars as pl
import pyarrow as pa
import pytest

from weibo_weak.errors import InputError
from weibo_weak.readers import limits

TEXTS = ["今天天气真好", "地铁又坏了,迟到"]
TABLE = 'id,text\n1,今天天气真好\n2,"地铁又坏了,迟到"\n'.encode()
PACKERS = [
    gzip.compress,
    bz2.compress,
    lzma.compress,
    lambda data: pa.compress(data, "zstd", asbytes=True),
]


@pytest.mark.parametrize("pack", PACKERS)
def test_compression_is_told_by_content_and_truncation_is_refused(pack, save, read):
    assert read(save("posts", pack(TABLE[:20]) + pack(TABLE[20:]))).texts == TEXTS
    with pytest.raises(InputError, match=r"cut.gz is cut short"):
        read(save("cut.gz", pack(TABLE)[:-5]))


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet"])
def test_unreadable_data_file_costs_only_itself_unless_it_is_named(name, tmp_path, save, read):
    save("b.csv", TABLE)
    save(name, bytes(range(256)))
    found = read(tmp_path)
    assert found.texts == TEXTS and found.notes[0].startswith(f"Skipped {tmp_path.name}/{name}")
    with pytest.raises(InputError, match=name):
        read(tmp_path / name)


def test_zip_gives_its_members_by_name(tmp_path, save, read):
    pl.DataFrame({"text": ["丙"]}).write_parquet(tmp_path / "c.parquet")
    with zipfile.ZipFile(tmp_path / "dump.zip", "w") as archive:
        archive.write(tmp_path / "c.parquet", "c.parquet")
        archive.writestr("a.csv.gz", gzip.compress(TABLE))
        archive.writestr("__MACOSX/._a.csv", TABLE)
        archive.writestr("README.md", "这份说明不是一条微博消息")
    assert read(tmp_path / "dump.zip").texts == [*TEXTS, "丙"]
    with pytest.raises(InputError, match=r"cut.zip is cut short"):
        read(save("cut.zip", (tmp_path / "dump.zip").read_bytes()[:-30]))


def test_expansion_past_the_limit_is_refused(tmp_path, save, read, monkeypatch):
    monkeypatch.setattr(limits, "EXPANSION_FLOOR", 1 << 20)
    content = b"text\n" + b"a\n" * (4 << 20)
    with zipfile.ZipFile(tmp_path / "posts.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("posts.csv", content)
    for path in (tmp_path / "posts.zip", save("posts.csv.gz", gzip.compress(content))):
        with pytest.raises(InputError, match="expands more than 500 times"):
            read(path)


@pytest.mark.parametrize(
    ("line", "ids", "labels"),
    [
        ("{text}", [None, None], [None, None]),
        ("{n}\t{text}", [None, None], ["0", "1"]),
        ("{text}\t{n}", [None, None], ["0", "1"]),
        ("__label__{n} {text}", [None, None], ["0", "1"]),
        ("490000{n},{n},{text}", ["4900000", "4900001"], ["0", "1"]),
        ("<Doc{n}>{text}</Doc{n}>", ["Doc0", "Doc1"], [None, None]),
        ("490000{n}\t{text}", ["4900000", "4900001"], [None, None]),
    ],
)
def test_lines_without_a_header(line, ids, labels, save, read):
    content = "\r\n\r\n".join(line.format(n=n, text=text) for n, text in enumerate(TEXTS))
    found = read(save("posts.txt", content))
    assert (found.texts, found.ids, found.labels) == (TEXTS, ids, labels)


def test_lines_that_resemble_other_formats_stay_lines(save, read):
    for lines in (
        ["[哈哈]好,很好"] * 5,
        ["<VOGUE>新一期", "{%#话题#%}好"],
        ["<VOGUE> <ELLE>都买了", "好"],
        ["好", "不", "内容", "行"],
    ):
        assert read(save("posts.txt", "\n".join(lines))).texts == lines


def test_weibo_spider_text(save, read):
    details = "\n微博位置：无\n发布时间：2020-01-07 14:59\n点赞数：1\n发布工具：无\n\n"
    content = f"用户信息：\n用户昵称：甲\n\n原创微博内容：\n第一行\n第二行{details}晚安{details}"
    found = read(save("1.txt", content.encode("gb18030")))
    assert (found.texts, found.dates[0]) == (["第一行\n第二行", "晚安"], "2020-01-07 14:59")


@pytest.mark.parametrize(
    "body",
    [
        "<weibo id='1'>甲&amp;</weibo><weibo id='2'>乙</weibo>",
        "<row id='1' text='&#30002;&amp;'/><row id='2' text='乙'/>",
        "<s><id>1</id><text>甲&\x08</text></s><s><id>2</id><text><![CDATA[乙]]></text></s>",
        "<s><id>1</id><text><a>甲</a>&amp;</text><retweeted_status><text>丙</text>"
        "</retweeted_status></s><s><id>2</id><text>乙</text></s>",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_xml_layouts(body, encoding, save, read):
    content = f"<?xml version='1.0' encoding='{encoding}'?><root>{body}</root>".encode(encoding)
    found = read(save("posts.xml", content))
    assert (found.texts, found.ids) == (["甲&", "乙"], ["1", "2"])


def test_cdata_may_cross_a_block(save, read):
    text = "<br>&nbsp;<3" * 50
    content = "<root>" + f"<text><![CDATA[{text}]]></text>" * 8000 + "</root>"
    assert read(save("posts.xml", content)).texts == [text] * 8000


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('<!DOCTYPE r [<!ENTITY e "好">]><r><text>&e;</text></r>', "never expanded"),
        ("<r>" * 101, "nested more than 100 deep"),
        ("<r><text>好</text>\n<text>", "damaged XML.*line 2"),
        ("<r><name>好</name></r>", "no text column among r, name"),
    ],
)
def test_xml_that_is_refused(content, message, save, read):
    with pytest.raises(InputError, match=message):
        read(save("posts.xml", content))


def test_workbook_gives_every_sheet_of_messages(tmp_path, read):
    book = openpyxl.Workbook()
    for row in ([], [None, "ID", "内容"], [None, 1, "甲"], [None, "ID", "内容"], [None, 2, "乙"]):
        book.active.append(row)
    book.create_sheet("empty")
    comments = book.create_sheet("Comments")
    comments.append(["content"])
    comments.append(["丙"])
    book.save(tmp_path / "posts.xlsx")
    found = read(tmp_path / "posts.xlsx")
    assert (found.texts, found.ids) == (["甲", "乙", "丙"], ["1", "2", None])
    assert found.rejected == [(4, "repeated header")]
    comments["XFD1048576"] = "stray"
    book.save(tmp_path / "posts.xlsx")
    with pytest.raises(InputError, match="limit for a workbook"):
        read(tmp_path / "posts.xlsx")


def test_database_is_left_untouched_and_its_names_stay_names(tmp_path, read):
    path = tmp_path / "a #1%.db"
    with closing(sqlite3.connect(path)) as link, link:
        link.execute("PRAGMA journal_mode = WAL")
        link.execute('CREATE TABLE "a""; b" (id, text)')
        link.execute('INSERT INTO "a""; b" VALUES (4900000000000001, ?)', ["甲"])
    before = path.read_bytes()
    assert read(path).ids == ["4900000000000001"]
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == before


def test_parquet_columns_of_any_type(tmp_path, save, read):
    path = tmp_path / "posts.parquet"
    columns = {
        "id": [4900000000000001.0, None, 3.0],
        "text": ["甲".encode(), None, b"\xff"],
        "created_at": [datetime(2020, 1, 1, tzinfo=UTC)] * 3,
    }
    pl.DataFrame(columns).write_parquet(path)
    found = read(path)
    assert (found.texts, found.ids) == (["甲", ""], ["4900000000000001", None])
    assert (found.dates[0], found.rejected) == ("2020-01-01 08:00:00", [(3, "invalid bytes")])
    with pytest.raises(InputError, match=r"cut.parquet is cut short"):
        read(save("cut.parquet", path.read_bytes()[:-9]))


def test_bad_line_of_text_costs_only_itself(save, read):
    good = ["1\t今天天气真好".encode()] * 30
    lines = [*good, b"1\t\xff", b"", b"no label", b"0\t" + b"x" * 1_000_001, *good]
    found = read(save("posts.txt", b"\n".join(lines)))
    assert found.texts == ["今天天气真好"] * 60
    assert found.rejected == [(31, "invalid bytes"), (33, "ragged row"), (34, "too long")]


def test_weibo_spider_text_loses_its_numbers_and_no_words(save, read):
    details = "\n微博位置: 无\n发布时间: 2019-01-07 14:59\n发布工具: 无\n\n"
    content = f"用户信息\n\n微博内容: \n1:新歌\n发布时间：明天{details}2:3:0赢了{details}"
    assert read(save("1.txt", content)).texts == ["新歌\n发布时间：明天", "3:0赢了"]


def test_post_takes_the_label_that_its_sentences_share(save, read):
    def post(*labels):
        sentences = "".join(f"<sentence polarity='{label}'>句</sentence>" for label in labels)
        return f"<weibo>{sentences}<sentence>完</sentence></weibo>"

    found = read(save("gold.xml", f"<r>{post('NEG', 'NEG')}{post('POS', 'NEG')}{post()}</r>"))
    assert (found.texts[0], found.labels) == ("句句完", ["NEG", None, None])


def test_element_may_be_named_by_its_id(save, read):
    found = read(save("coae.xml", "<r><Doc17-1>甲</Doc17-1><Doc17-2>乙</Doc17-2></r>"))
    assert (found.texts, found.ids) == (["甲", "乙"], ["Doc17-1", "Doc17-2"])


def test_element_that_lacks_its_text_is_counted(save, read):
    found = read(save("posts.xml", "<r><s><text>甲</text></s><s><id>2</id></s></r>"))
    assert (found.texts, found.rejected) == (["甲"], [(2, "no text field")])


def test_database_on_a_network_share_is_opened(tmp_path, read, monkeypatch):
    with closing(sqlite3.connect(tmp_path / "posts.db")) as link:
        link.executescript("CREATE TABLE weibo (text); INSERT INTO weibo VALUES ('甲')")
    # Windows puts the server of a share where a URI has its host; here the first folder is there.
    monkeypatch.setattr(Path, "as_uri", lambda path: f"file:/{path.as_posix()}")
    assert read(tmp_path / "posts.db").texts == ["甲"]
