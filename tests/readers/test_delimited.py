import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from weibo_weak.errors import InputError

TEXTS = ["今天, 真好", '他说"不行"', "两行\n文字"]


def table(rows, delimiter=",", end="\r\n"):
    out = io.StringIO()
    csv.writer(out, delimiter=delimiter, lineterminator=end).writerows(rows)
    return out.getvalue()


ROWS = [["id", "text"], *([str(number), text] for number, text in enumerate(TEXTS))]


@pytest.mark.parametrize(
    "content",
    [
        *(table(ROWS, delimiter) for delimiter in ",\t;|"),
        *(table(ROWS).encode(encoding) for encoding in ("utf-8-sig", "gb18030", "utf-16")),
        table([["微博内容"], [], *ROWS]),
        table([[" ID ", "Text"], *ROWS[1:]]),
        table([*ROWS[:2], [], ["", ""], *ROWS[2:], []]),
        table([[*row, ""] for row in ROWS]),
        "sep=;\n" + table(ROWS, ";"),
        table(ROWS).rstrip(),
        table(ROWS, end="\r")
        .replace("两行\n文字", '"两行\r文字"')
        .replace('""两', '"两')
        .replace('字""', '字"'),
    ],
)
def test_table_as_people_save_it_gives_the_same_rows(content, save, read):
    found = read(save("posts.csv", content))
    assert (found.texts, found.ids, found.rejected) == (TEXTS, ["0", "1", "2"], [])


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ('2,"没有结尾,2020'.encode(), "unclosed quote"),
        ("2,多了,一格,2020".encode(), "ragged row"),
        (b"2", "ragged row"),
        (b"2,\xff\xfe,2020", "invalid bytes"),
        (b"\xef\xbb\xbfid,text,date", "repeated header"),
        (b"2," + b"x" * 1_000_001 + b",2020", "too long"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_row_costs_only_itself(line, reason, save, read):
    lines = ["id,text,date", '1,"甲\n甲",2020', line, "3,乙,2020", '4,"丙,丙",2020']
    content = b"\n".join(line if isinstance(line, bytes) else line.encode() for line in lines)
    found = read(save("posts.csv", content))
    assert (found.texts, found.rejected) == (["甲\n甲", "乙", "丙,丙"], [(4, reason)])


def test_two_stray_quotes_do_not_join_their_rows(save, read):
    found = read(save("posts.csv", 'id,text,date\n1,"甲,2020\n2,乙,2020\n3,屏幕5",2020\n'))
    assert (found.texts, found.rejected) == (["乙", '屏幕5"'], [(2, "unclosed quote")])


def test_unquoted_tsv_keeps_its_quotes(save, read):
    found = read(save("posts.tsv", 'label\ttext\n1\t"好"的\n0\t"说好的\n1\t行\n'))
    assert found.texts == ['"好"的', '"说好的', "行"]
    assert "stray quote" in found.notes[0]


def test_short_row_is_read_and_reported(save, read):
    found = read(save("posts.csv", "id,text,date\n1,甲\n2,乙,2020\n"))
    assert found.texts == ["甲", "乙"]
    assert "1 row with fewer cells" in found.notes[0]


def test_single_column_keeps_its_commas(save, read):
    assert read(save("posts.csv", 'text\n甲,乙\n""\n"丙,丁"\n')).texts == ["甲,乙", "", "丙,丁"]


def test_unknown_header_is_refused_until_the_column_is_named(save, read):
    path = save("posts.csv", "编号,标题,txt\n1,甲,今天真好\n")
    with pytest.raises(InputError, match=r"no text column among 编号, 标题, txt.*--text-column"):
        read(path)
    assert read(path, text_column="txt", id_column="编号").ids == ["1"]
    assert read(path, text_column="other,txt").texts == ["今天真好"]
    with pytest.raises(InputError, match="no column `tx`"):
        read(path, text_column="tx")


def test_columns_without_a_header_are_numbered(save, read):
    path = save("posts.csv", "a1,甲,x\na2,乙,y\na3,丙,z\n")
    assert read(path, text_column="2").texts == ["甲", "乙", "丙"]


def test_count_of_comments_is_not_taken_for_the_text(save, read):
    with pytest.raises(InputError, match="no text column"):
        read(save("posts.csv", "字段1,转发,评论\n今天真好,1,20\n"))


def test_wrong_encoding_fails_and_names_the_way_out(save, read):
    path = save("posts.csv", table(ROWS).encode("gb18030"))
    with pytest.raises(InputError, match=r"posts.csv is mostly unreadable.*--encoding"):
        read(path, encoding="utf-8")
    with pytest.raises(InputError, match="No encoding is called `gbx`"):
        read(path, encoding="gbx")


@given(st.lists(st.text('好,"\n\t a1', max_size=8), min_size=1, max_size=8))
def test_well_formed_table_is_read_exactly(tmp_path_factory, read, texts):
    path = tmp_path_factory.getbasetemp() / "well-formed.csv"
    rows = [[f"m{number}", text, "2020"] for number, text in enumerate(texts)]
    path.write_bytes(table([["id", "text", "date"], *rows]).encode())
    found = read(path)
    assert (found.texts, found.rejected) == (texts, [])


def test_rows_above_a_later_and_wider_header_are_read(save, read):
    lines = ["微博id,微博正文,发布工具", "a,甲,无", "微博id,微博正文,发布时间,发布工具", "b,乙,,无"]
    found = read(save("posts.csv", "\n".join(lines)))
    assert (found.texts, found.rejected) == (["甲", "乙"], [(3, "repeated header")])


def test_later_header_that_moves_the_text_is_followed(save, read):
    found = read(save("posts.csv", "id,text,date\n1,甲,2020\nuser,x,id,text\n某人,,2,乙\n"))
    assert (found.texts, found.ids, found.dates) == (["甲", "乙"], ["1", "2"], ["2020", None])


def test_unnamed_live_photo_cell_does_not_cost_the_date(save, read):
    found = read(save("posts.csv", "id,bid,正文,位置,日期\n1,b,甲,,北京,2025-05-01\n"))
    assert found.dates == ["2025-05-01"]


def test_two_stray_quotes_do_not_join_rows_of_a_tsv(save, read):
    found = read(save("posts.tsv", 'label\ttext\n1\t"甲\n0\t乙\n1\t丙"\n'))
    assert found.texts == ['"甲', "乙", '丙"']


def test_comment_beside_its_post_is_the_message(save, read):
    found = read(save("comments.csv", "微博id,微博内容,评论id,评论内容\n1,原帖,7,说得对\n"))
    assert (found.texts, found.ids) == (["说得对"], ["7"])


def test_table_without_a_header_may_have_texts_of_several_lines(save, read):
    texts = [*TEXTS, *["还行"] * 20]
    found = read(save("gold.csv", table([["1", text] for text in texts])))
    assert (found.texts, found.labels) == (texts, ["1"] * 23)


def test_stray_byte_and_euro_sign_leave_gbk_readable(save, read):
    rows = "text\n今天天气真好\n花了五?买咖啡\n坏!\n地铁又坏了\n".encode("gbk")
    found = read(save("posts.csv", rows.replace(b"?", b"\x80").replace(b"!", b"\xff")))
    assert found.texts == ["今天天气真好", "花了五€买咖啡", "地铁又坏了"]
    assert found.rejected == [(4, "invalid bytes")]


@pytest.mark.parametrize(("row_end", "inside"), [("\r", "\n"), ("\n", "\r")])
def test_line_breaks_in_cells_do_not_decide_how_rows_end(row_end, inside, save, read):
    rows = ["id,text", *(f'{number},"{inside.join("甲乙丙丁戊")}"' for number in range(20))]
    found = read(save("posts.csv", row_end.join(rows)))
    assert [text.split() for text in found.texts] == [list("甲乙丙丁戊")] * 20
