"""Reading JSON lines by columns, checked against Python's decoder."""

import json
import random

import polars as pl
import pytest

from weibo_weak.readers.cells import as_text
from weibo_weak.readers.containers import jsonl
from weibo_weak.readers.containers.json_cells import column_of
from weibo_weak.readers.containers.json_framing import Keys, find_cells
from weibo_weak.readers.rows import read_rows
from weibo_weak.readers.walk import PathWalk
from weibo_weak.recipe import IngestSettings

NAMES = ["text", "正文", "a/b", ""]
LETTERS = '好😀é/\\"\n\t\0\x7f\u2028 ,:{}[]u1'


def any_value(dice, depth=0):
    text = "".join(dice.choices(LETTERS, k=dice.choice([0, 1, 4, 5, 40, 90])))
    values = [text, text, None, True, False, 0, -12, 10**20, 0.25, -1.5e-7]
    if depth == 0:
        values += [100.0, 0.0]
    if depth < 3 and dice.random() < 0.3:
        inner = [any_value(dice, depth + 1) for _ in range(dice.randrange(4))]
        return dice.choice([inner, dict(zip([*NAMES, text], inner, strict=False))])
    return dice.choice(values)


def any_line(dice):
    row = {name: any_value(dice) for name in dice.sample([*NAMES, "other"], dice.randrange(6))}
    separators = dice.choice([(",", ":"), (", ", ": "), (" ,\t", " : ")])
    line = json.dumps(row, ensure_ascii=dice.random() < 0.5, separators=separators)
    return line.replace("/", dice.choice(["/", "\\/"])) + dice.choice(["", "\r", " "])


def read(lines):
    """The cells of each line, or None if it is odd."""
    block, keys = "".join(line + "\n" for line in lines).encode(), Keys()
    find_cells(block, keys, NAMES)
    cells = find_cells(block, keys, NAMES)
    rows = zip(*(column_of(block, cells, at).to_list() for at in range(len(NAMES))), strict=True)
    return [None if is_odd else list(row) for row, is_odd in zip(rows, cells.is_odd, strict=True)]


def decoded(line):
    row = json.loads(line, strict=False)
    return [as_text(row.get(name)) for name in NAMES]


def test_every_sound_line_is_read_as_the_decoder_reads_it():
    dice = random.Random(0)
    lines = [any_line(dice) for _ in range(3000)]
    assert read(lines) == list(map(decoded, lines))


def test_damaged_line_is_odd_exactly_if_the_decoder_refuses_it():
    dice, lines = random.Random(1), []
    for _ in range(6000):
        line = any_line(dice).replace("\\ud83d\\ude00", "").replace("e-07", "")
        at = dice.randrange(len(line))
        lines.append(line[:at] + dice.choice(["", *'"\\,:{}[] x']) + line[at + dice.randrange(3) :])
    refused = 0
    for line, row in zip(lines, read(lines), strict=True):
        try:
            json.loads(line, strict=False)
        except ValueError:
            refused += 1
            assert row is None, line
        else:
            assert row is not None, line
    assert 1000 < refused < 5000


@pytest.mark.parametrize(
    "line",
    [
        '{"text": "a", "text": "b"}',
        '{"text": "\\ud83d"}',
        '{"text": ["\\ude00\\ud83d"]}',
        '{"text": 1.7e9}',
        '{"text": NaN}',
        '{"text": 01}',
        '{"text": "a"} {"text": "b"}',
        '{"other": ' + "[" * 99 + "]" * 99 + "}",
        "",
    ],
)
def test_what_needs_judgement_is_left_to_the_decoder_and_costs_only_its_line(line):
    assert read([line, '{"text": "好"}']) == [None, ["好", None, None, None]]


def test_lines_with_ever_new_keys_become_odd_and_known_keys_are_still_read():
    rows = read(['{"text": "好"}', *(f'{{"{n}": 1}}' for n in range(2000)), '{"text": "好"}'])
    assert rows[-2:] == [None, ["好", None, None, None]]


def texts_of(path):
    return [text for rows in read_rows(path, IngestSettings()) for text in rows.texts.to_pylist()]


def test_texts_that_are_numbers_are_read_by_columns(write_jsonl, monkeypatch):
    path = write_jsonl("a.jsonl", [{"id": 1, "text": text} for text in ["真好", 666] * 500])
    monkeypatch.setattr(jsonl, "gather", None)
    assert texts_of(path) == ["真好", "666"] * 500


def test_long_text_that_is_a_flag_is_not_the_message(write_jsonl):
    path = write_jsonl("a.jsonl", [{"id": 1, "text": "真好", "longText": False}] * 1000)
    assert texts_of(path) == ["真好"] * 1000


def test_short_cells_of_long_lines_do_not_keep_the_lines_in_memory(write_jsonl):
    row = {"id": 1, "text": "a text too long to lie inside its view", "user": {"bio": "x" * 2000}}
    path = write_jsonl("a.jsonl", [row] * 500)
    [(_, batch)] = PathWalk(path, IngestSettings()).batches()
    texts = batch.rows["text"].to_arrow(compat_level=pl.CompatLevel.newest())
    assert texts.to_pylist() == [row["text"]] * 500
    assert texts.get_total_buffer_size() < path.stat().st_size / 10
