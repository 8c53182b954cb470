"""Choosing the text and the label by what columns hold, where their names do not say."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import Any

from msgspec.structs import replace

from weibo_weak.readers.cells import as_text
from weibo_weak.readers.fields import NoMessages, choose_fields, is_vague_name
from weibo_weak.readers.labels import LABEL_WORDS, plain_label
from weibo_weak.recipe import IngestSettings

# The first cells of each column, as text.
Sample = Mapping[str, Sequence[str]]
SAMPLE_ROWS = 200
CHINESE = re.compile("[\u4e00-\u9fff]")
PUNCTUATED = re.compile(r"[，。！？…～,!?~]|\[\w+\]|\w \w+ \w")
_NESTED = ("['", '["', "[{", "[[", "{'", '{"')
_NO_WORDS = re.compile(r"\s*([-\d.万+eE]+|评论|https?://\S*)\s*")
# Columns that may hold sentences, but about a person or a request.
_NOT_TEXT = re.compile(
    r"(?i)简介|签名|认证|昵称|用户名|地址|位置|经历|公司|来源$|name$|nick|descri|signature|verif"
    r"|^bio$|location|address|^source$|educat|company|^err"
)


def choose_by_content(
    sample: Sample, settings: IngestSettings, place: str, notes: set[str]
) -> IngestSettings:
    """Settings that name the column of sentences and that of labels. `notes` learn the choice."""
    cells = {name: [cell[:500] for cell in sample[name] if cell.strip()] for name in sample}
    fields = choose_fields(tuple(sample), settings)
    if not settings.text_column and not _is_settled(fields.text, cells):
        texts = _text_columns({n: cells[n] for n in cells if not _NOT_TEXT.search(n)})
        if len(texts) > 1 and fields.text not in texts:
            raise NoMessages(
                f"{place}: the columns {_listed(texts)} each hold sentences. Name the one with the "
                "messages with --text-column."
            )
        if len(texts) == 1 and fields.text != texts[0]:
            settings = replace(settings, text_column=texts[0])
            notes.add(f"took column `{texts[0]}` for the text, since it alone holds sentences")
        elif fields.text and holds_no_words(cells[fields.text]):
            raise NoMessages(
                f"{place}: no text column, since `{fields.text}` holds only numbers or links. Name "
                "it with --text-column."
            )
    named = fields.roles["label"]
    if not settings.label_column and all(map(is_vague_name, named)):
        free = [name for name in cells if name in named or name not in fields.used]
        labels = [name for name in free if _holds_labels(name, cells[name])]
        if len(labels) == 1 and labels[0] not in named:
            settings = replace(settings, label_column=labels[0])
            notes.add(f"took column `{labels[0]}` for the label, since it alone holds labels")
        elif len(labels) > 1 and not named:
            notes.add(f"the columns {_listed(labels)} could each be the label, so none was taken")
    return settings


def sample_of_rows(rows: Iterable[Mapping[str, Any]]) -> Sample:
    """The first rows, column by column."""
    sample: dict[str, list[str]] = {}
    for row in islice(rows, SAMPLE_ROWS):
        for name, cell in row.items():
            sample.setdefault(name, []).append(as_text(cell) or "")
    return sample


def is_sentence(cell: str) -> bool:
    """Whether a cell reads like a message, and not like a name or a place."""
    characters = len(CHINESE.findall(cell))
    return characters >= 10 or (characters >= 4 and bool(PUNCTUATED.search(cell)))


def holds_no_words(cells: Sequence[str]) -> bool:
    """Whether there are cells, and all are counts, ids or links."""
    return bool(cells) and all(map(_NO_WORDS.fullmatch, cells))


def _is_settled(name: str | None, cells: Sample) -> bool:
    if name is None or is_vague_name(name):
        return False
    return len(set(cells[name])) < 5 or not holds_no_words(cells[name])


def _text_columns(cells: Sample) -> list[str]:
    """The columns of sentences or, if there is none, those of short phrases that differ."""
    # One sentence alone, under a name, is more often an API's error than a message.
    columns = {n: c for n, c in cells.items() if len(c) > (0 if n.isdigit() else 1)}
    columns = {n: c for n, c in columns.items() if not c[0].startswith(_NESTED)}
    return [
        name for name, column in columns.items() if 3 * sum(map(is_sentence, column)) >= len(column)
    ] or [
        name
        for name, column in columns.items()
        if 2 * sum(len(CHINESE.findall(cell)) >= 5 for cell in set(column)) >= len(column)
    ]


def _holds_labels(name: str, cells: Sequence[str]) -> bool:
    """Under a name, 1 and 0 may be any flag or count. Without a header they are labels."""
    if len(set(cells)) > 20:
        return False
    labels = [label for cell in cells if (label := plain_label(cell))]
    known = [label for label in labels if label in LABEL_WORDS]
    if name.isdigit() and set(labels) in ({"1", "0"}, {"1", "-1"}, {"1", "0", "-1"}):
        return True
    return bool(known) and len(known) >= 0.8 * len(labels)


def _listed(names: Sequence[str]) -> str:
    return " and ".join(f"`{name[:40]}`" for name in names[:5])
