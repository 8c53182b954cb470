"""Finding the messages in a decoded JSON value: a post, a list, or a page around them."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from weibo_weak.readers import limits
from weibo_weak.readers.batches import NO_TEXT, TOO_DEEP, Reader
from weibo_weak.readers.cells import as_text
from weibo_weak.readers.containers.records import Item, Record
from weibo_weak.readers.content import Sample
from weibo_weak.readers.fields import NOT_MESSAGE_KEYS, choose_fields
from weibo_weak.recipe import IngestSettings

# Unlike the fast readers, this one takes lone surrogates, raw control characters and NaN.
DECODER = json.JSONDecoder(strict=False)
_FILLER = re.compile(r"[\s,\ufeff]*")
_STRING = r'"(?:[^"\\]++|\\.)*+"'
# A key and its value, or the first value of its list.
_MEMBER = re.compile(rf"({_STRING})(?:\s*:\s*\[?\s*({_STRING}|[-\d.]+))?")
# pandas writes no spaces, and either escapes Chinese or has a layout of its own.
_BY_PANDAS = re.compile(r'\{"columns":\["|\{"[^"]*":\{"0":|\{"0":\{|\[?\{"[^"]*":(?! ).*?\\u[4-9]')
# A stamp that is not a whole second was taken by a program, so it is a true instant.
_STAMP = re.compile(r"[:,\[]1\d{9}(?!000)\d{3}[,}\]]")


def is_by_pandas(head: str) -> bool:
    """Whether JSON looks as `DataFrame.to_json` writes it, which takes any clock for UTC."""
    return bool(_BY_PANDAS.match(head, 0, 20_000)) and not _STAMP.search(head, 0, 20_000)


def sample_of(head: str) -> Sample:
    """The first values of each key at any depth. The text may end anywhere."""
    sample: dict[str, list[str]] = {}
    name = ""
    for key, value in _MEMBER.findall(head):
        with suppress(ValueError):
            # In a table saved by column, the numbers of rows stand under the column's name.
            name = name if key[1:-1].isdigit() else DECODER.decode(key)
            if name and value:
                sample.setdefault(name, []).append(as_text(DECODER.decode(value)) or "")
    return sample


def next_value(text: str, at: int) -> int:
    """The first place from `at` on that is not white space, a comma or a byte order mark."""
    filler = _FILLER.match(text, at)
    return filler.end() if filler else at


def items_in(value: Any, number: int, reader: Reader) -> list[Item]:
    """The messages in `value`. If it has none, the value itself is a row without text."""
    try:
        found: list[Item] = [Record(number, post) for post in messages_in(value, reader.settings)]
    except RecursionError:
        return [reader.reject(number, TOO_DEEP, "")]
    if found or value == []:
        return found
    if isinstance(value, dict):
        return [Record(number, value)]
    if isinstance(value, str | list) and reader.format == "JSON":  # A table without a header.
        cells = [value] if isinstance(value, str) else value
        return [Record(number, {str(at): cell for at, cell in enumerate(cells, 1)})]
    return [reader.reject(number, NO_TEXT, json.dumps(value, ensure_ascii=False))]


def messages_in(
    value: Any, settings: IngestSettings, is_row: bool = True, depth: int = 0
) -> Iterator[dict[str, Any]]:
    """The objects that are messages. What a message holds, such as its source post, is not one.

    An object that is not `is_row`, the top of a document or an element of a list, needs more
    than a text: pages are full of buttons and titles that have one.
    """
    if depth > limits.NESTING:
        raise RecursionError
    if isinstance(value, list):
        elements = [list(messages_in(element, settings, True, depth + 1)) for element in value]
        has_posts = any(elements)
        for element, found in zip(value, elements, strict=True):
            # A post that has lost its text is passed on, to be counted among the rejected.
            is_post = has_posts and isinstance(element, dict) and _has(element, "id", settings)
            yield from found or ([element] if is_post else [])
        return
    if not isinstance(value, dict):
        return
    value = _flat_task(value)
    texts = choose_fields(tuple(value), settings).roles["text"]
    has_text = any(not isinstance(value[name], dict | list) for name in texts)
    if has_text and any(_has(value, role, settings) for role in ("id", "date", "label")):
        yield value
        return
    inner = _table_rows(value, next(iter(texts), None)) or [
        post
        for key, member in value.items()
        if isinstance(member, dict | list) and key not in NOT_MESSAGE_KEYS
        for post in messages_in(member, settings, is_id(key), depth + 1)
    ]
    yield from inner or ([value] if has_text and (is_row or settings.text_column) else [])


def is_id(key: str) -> bool:
    """Whether a key names one of many rows, and not a part of a page."""
    return sum(map(str.isdigit, key)) >= min(4, len(key))


def _flat_task(value: dict[str, Any]) -> dict[str, Any]:
    """A task of Label Studio as one row, labelled with a list of all that was chosen for it."""
    annotations = value.get("annotations", value.get("completions"))
    if not isinstance(annotations, list) or not isinstance(value.get("data"), dict):
        return value
    chosen: set[str] = set()
    for annotation in annotations:
        with suppress(AttributeError, LookupError, TypeError):
            for result in () if annotation.get("was_cancelled") else annotation["result"]:
                chosen.update(map(str, result["value"].get("choices", ())))
    return {"id": value.get("id"), **value["data"], "label": sorted(chosen)}


def _has(value: dict[str, Any], role: str, settings: IngestSettings) -> bool:
    return bool(choose_fields(tuple(value), settings).roles[role])


def _table_rows(value: dict[str, Any], text: str | None) -> list[dict[str, Any]]:
    """The rows of a table saved by pandas: column by column, or as `columns` and `data`."""
    names, data = value.get("columns"), value.get("data")
    if isinstance(names, list) and isinstance(data, list):
        return [dict(zip(map(str, names), row, strict=False)) for row in data if type(row) is list]
    if text is None or not all(type(column) is type(value[text]) for column in value.values()):
        return []
    if isinstance(value[text], list):
        value = {name: dict(enumerate(column)) for name, column in value.items()}
    elif not isinstance(value[text], dict) or not all(map(str.isdigit, value[text])):
        return []
    if any(isinstance(cell, dict | list) for cell in value[text].values()):
        return []
    return [{name: column.get(key) for name, column in value.items()} for key in value[text]]
