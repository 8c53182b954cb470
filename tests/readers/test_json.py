import json

import pytest

from weibo_weak.errors import InputError
from weibo_weak.readers import input_files
from weibo_weak.readers.containers import json_documents

POSTS = [{"id": 4900000000000001 + number, "text": f"第{number}条"} for number in range(3)]
TEXTS = [post["text"] for post in POSTS]


def many(count):
    return [json.dumps({"id": number, "text": f"第{number}条"}).encode() for number in range(count)]


@pytest.mark.parametrize(
    "value",
    [
        POSTS,
        [POSTS[:1], POSTS[1:]],
        {"user": {"id": 1, "text": "简介"}, "weibo": POSTS},
        {"message": "success", "data": {"title": {"text": "全部微博"}, "list": POSTS}},
        {str(post["id"]): post for post in POSTS},
        [{**post, "retweeted_status": {"id": 1, "text": "原文"}} for post in POSTS],
        {key: [post[key] for post in POSTS] for key in ("id", "text")},
        {key: {n: post[key] for n, post in enumerate(POSTS)} for key in ("id", "text")},
        {"columns": ["id", "text"], "data": [list(post.values()) for post in POSTS]},
    ],
)
@pytest.mark.parametrize("indent", [None, 2])
def test_messages_are_found_wherever_a_document_holds_them(value, indent, save, read):
    found = read(save("posts.json", json.dumps(value, indent=indent)))
    assert (found.texts, found.rejected) == (TEXTS, [])
    assert found.ids == [str(post["id"]) for post in POSTS]


def test_lines_may_be_pages(save, read):
    page = json.dumps({"statuses": POSTS}) + "\n"
    assert read(save("pages.jsonl", page * 200)).texts == TEXTS * 200


@pytest.mark.parametrize("count", [5, 5000])
@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (b'{"id": 1, "text": "cut', "damaged JSON"),
        (b'{"id": 1, "text": "\xff"}', "invalid bytes"),
        (b'{"error": "rate limit"}', "no text field"),
        (b'{"id": 1, "text": {"a": 1}}', "no text field"),
        (b"17", "no text field"),
        (b'{"a": ' + b"[" * 5000 + b"]" * 5000 + b"}", "nested too deeply"),
        (b'{"text": "' + b"x" * 1_000_001 + b'"}', "too long"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_line_costs_only_itself(line, reason, count, save, read):
    lines = many(count)
    found = read(save("posts.jsonl", b"\n".join([*lines[:-2], b" ", line, *lines[-2:]])))
    assert found.texts == [f"第{number}条" for number in range(count)]
    assert found.rejected == [(count, reason)]


@pytest.mark.parametrize("half", [rb"\ud83d", rb"\ude04"])
def test_lone_surrogate_is_removed_and_reported(half, save, read):
    found = read(save("posts.jsonl", b"\n".join([*many(999), b'{"text": "a' + half + b'"}'])))
    assert found.texts[-1] == "a"
    assert "broken character from 1 row" in found.notes[0]


def test_fields_may_change_far_into_a_file(save, read):
    late = [b'{"id": 7, "text": "a", "created_at": "2020-01-02"}', b'{"_id": "x", "content": "b"}']
    found = read(save("posts.jsonl", b"\n".join([*many(20_000), *late])))
    assert (found.texts[-2:], found.ids[-1], found.dates[-2]) == (["a", "b"], "x", "2020-01-02")


def test_damaged_element_and_cut_end_cost_only_themselves(save, read):
    elements = many(6)
    elements[2] = b'{"id": 2, "text": "a"b", "retweeted_status": {"id": 9, "text": "source"}}'
    found = read(save("posts.json", (b'{"weibo": [' + b", ".join(elements))[:-5]))
    assert found.ids == ["0", "1", "3", "4"]
    assert found.rejected == [(3, "damaged JSON"), (6, "damaged JSON")]


def test_document_larger_than_the_window_is_streamed(save, read, monkeypatch):
    monkeypatch.setattr(json_documents, "_WINDOW", 5000)
    posts = [{"id": number, "text": "长" * 500} for number in range(3000)]
    found = read(save("posts.json", json.dumps([{"ok": 1, "data": {"list": posts}}])))
    assert (found.ids, found.rejected) == (list(map(str, range(3000))), [])


@pytest.mark.parametrize("content", ["[" * 100_000, '{"a":' * 100_000])
def test_nesting_past_the_limit_is_refused(content, save, read):
    with pytest.raises(InputError, match="nested more than 100 deep"):
        read(save("posts.json", content))


def test_line_past_the_limit_is_refused(save, read):
    with pytest.raises(InputError, match="line of more than 16 MB"):
        read(save("posts.jsonl", b"\n".join([*many(3), b"x" * (21 << 20)])))


def test_mostly_damaged_file_fails(save, read):
    with pytest.raises(InputError, match=r"posts.jsonl is mostly unreadable: 3 of 5"):
        read(save("posts.jsonl", b"\n".join([*many(2), b"{x", b"{y", b"{z"])))


@pytest.mark.parametrize("count", [1, 500])
@pytest.mark.parametrize("none", [None, ""])
def test_short_post_has_its_text_where_the_long_text_is_empty(none, count, save, read):
    posts = [{"text": "短", "longTextContent": long} for long in (none, "长")] * count
    assert (
        read(save("posts.jsonl", "\n".join(map(json.dumps, posts)))).texts == ["短", "长"] * count
    )


@pytest.mark.parametrize(("content", "message"), [("[]", "no rows"), ("1\n2\n", "no text column")])
def test_file_without_objects_is_refused(content, message, save, read):
    with pytest.raises(InputError, match=message):
        read(save("posts.jsonl", content))


@pytest.mark.parametrize("column", [list, lambda cells: dict(enumerate(cells))])
def test_table_by_column_past_the_window_is_refused_by_name(column, save, read, monkeypatch):
    monkeypatch.setattr(json_documents, "_WINDOW", 5000)
    monkeypatch.setattr(input_files, "BLOCK", 5000)
    table = {"id": column(range(20_000)), "text": column(["好"] * 20_000)}
    with pytest.raises(InputError, match="a table saved by column"):
        read(save("posts.json", json.dumps(table)))
