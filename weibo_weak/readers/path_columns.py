"""What a file's path says about its rows: Hive's partitions, and a label such as `pos`."""

import re
from collections.abc import Sequence
from itertools import takewhile
from urllib.parse import unquote

from weibo_weak.readers.labels import LABEL_WORDS, POLARITY_OF

_PARTITION = re.compile(r"(\w+)=(.*)")
_KIND_OF_TEXT = r"[\W_\d]|语料|評論|评论|样本|文本|数据|微博|情感|情绪|reviews?|data|texts?"
# An emotion inside a longer name, such as 开心麻花, is no label. Nor is 非负面 or not_happy.
_LABELS = [w if w in POLARITY_OF else rf"{w}(?={_KIND_OF_TEXT}|$)" for w in LABEL_WORDS if w[1:]]
_WORD = re.compile(rf"(?:(?:no[nt]?)[\W_])?[a-z]+|[非不无]?(?:{'|'.join(sorted(_LABELS))})")


def partitions(parts: Sequence[str]) -> dict[str, str | None]:
    """The columns that the folders around a file stand for.

    >>> partitions(["posts", "date=2023-06-01", "topic=%23a", "0.parquet"])
    {'date': '2023-06-01', 'topic': '#a'}
    """
    found = takewhile(bool, map(_PARTITION.fullmatch, reversed(parts[:-1])))
    pairs = [(match[1], unquote(match[2])) for match in found if match]
    return {
        key: None if value == "__HIVE_DEFAULT_PARTITION__" else value for key, value in pairs[::-1]
    }


def folder_label(parts: Sequence[str]) -> str | None:
    """The label after which a file's folder is named."""
    word = re.sub(_KIND_OF_TEXT, "", "".join(parts[-2:-1]).lower())
    return word if word in LABEL_WORDS else None


def path_label(parts: Sequence[str]) -> str | None:
    """The label in the name of a file's folder, or else the only one in its own name.

    >>> [path_label([name]) for name in ("neg_60k.txt", "正向语料.txt", "posts.txt", "pos_neg.txt")]
    ['neg', '正向', None, None]
    """
    name = parts[-1].lower()
    words = LABEL_WORDS.intersection([name.partition(".")[0], *_WORD.findall(name)])
    is_one_class = len({POLARITY_OF.get(word, word) for word in words}) == 1
    return folder_label(parts) or (min(words) if is_one_class else None)
