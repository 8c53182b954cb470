"""Finding the messages in a decoded JSON value: a post, a list, or a page around them."""

import json
import re
from collections.abc import Iterator
from typing import Any

from weibo_weak.readers import limits
from weibo_weak.readers.batches import NO_TEXT, TOO_DEEP, Reader
from weibo_weak.readers.containers.records import Item, Record
from weibo_weak.readers.fields import NOT_MESSAGE_KEYS, choose_fields
from weibo_weak.recipe import IngestSettings

# Unlike the fast readers, this one takes lone surrogates, raw control characters and NaN.
DECODER = json.JSONDecoder(strict=False)
_FILLER = re.compile(r"[\s,\ufeff]*")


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
    text = choose_fields(tuple(value), settings).text
    has_text = text is not None and not isinstance(value[text], dict | list)
    if has_text and any(_has(value, role, settings) for role in ("id", "date", "label")):
        yield value
        return
    inner = _table_rows(value, text, settings) or [
        post
        for key, member in value.items()
        if isinstance(member, dict | list) and key not in NOT_MESSAGE_KEYS
        for post in messages_in(member, settings, False, depth + 1)
    ]
    yield from inner or ([value] if has_text and (is_row or settings.text_column) else [])


def _has(value: dict[str, Any], role: str, settings: IngestSettings) -> bool:
    return bool(choose_fields(tuple(value), settings).roles[role])


def _table_rows(
    value: dict[str, Any], text: str | None, settings: IngestSettings
) -> list[dict[str, Any]]:
    """The rows of a table saved by pandas: column by column, or as `columns` and `data`."""
    names, data = value.get("columns"), value.get("data")
    if isinstance(names, list) and isinstance(data, list):
        rows = [dict(zip(map(str, names), row, strict=False)) for row in data if type(row) is list]
        return rows if rows and _has(rows[0], "text", settings) else []
    if text is None or not all(type(column) is type(value[text]) for column in value.values()):
        return []
    if isinstance(value[text], list):
        value = {name: dict(enumerate(column)) for name, column in value.items()}
    elif not isinstance(value[text], dict) or not all(map(str.isdigit, value[text])):
        return []
    if any(isinstance(cell, dict | list) for cell in value[text].values()):
        return []
    return [{name: column.get(key) for name, column in value.items()} for key in value[text]]
