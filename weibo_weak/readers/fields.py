"""The one table of field names, and the choice of a file's columns by it."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from weibo_weak.errors import InputError
from weibo_weak.recipe import IngestSettings

# These name a text in some files and a count or a link in others.
_TEXT_OR_COUNT = "评论 comment 微博 weibo post message"
# These name a sentiment in some files and a topic in others.
_LABEL_OR_TOPIC = "标签 class category 类别 target"
# These are filled only for long posts. Other rows take their text from the next best column.
_LONG = ("longTextContent", "longText", "full_text")
_COMMENT = ("评论内容", "comment_text")
# Best first. Letter case, spaces, hyphens and underscores do not matter. A table that has both
# a comment and its post has one row a comment.
_NAMES = {
    "text": (
        f"{' '.join(_LONG)} text_raw text 评论内容 微博正文 正文 微博中文内容 微博内容 博文内容 "
        "微博文本 博文 content weibo_content weibo_text weibo_cont review review_text rumorText "
        f"article sentence text_a comment_text 内容 文本 文本内容 body tweet {_TEXT_OR_COUNT}"
    ),
    "id": "idstr comment_id 评论id note_id id mid 微博id weibo_id bid mblogid rumorCode",
    "date": (
        "完整日期 full_created_at created_at create_date_time create_time 评论时间 发布时间 "
        "微博发布时间 publish_time 发表时间 日期 时间 date datetime time timestamp dt"
    ),
    "label": (
        "label labels sentiment polarity 情感倾向 情感标签 情感极性 情感 情绪标签 情绪 "
        f"emotion-type1 emotion-type emotion 标注 {_LABEL_OR_TOPIC} choices"
    ),
    # A role of its own, so that a model's answers are never taken for gold labels.
    "prediction": (
        "prediction predictions predicted_label pred_label predict_label label_pred predicted "
        "predicted_class predicted_sentiment pred y_pred predict 预测标签 预测结果 预测类别 预测"
    ),
    "stars": "stars star star_rating rating 评分 星级 打分",
}
_FLAGS = {"text": "--text-column", "id": "--id-column", "label": "--label-column"}
ROLES = tuple(_NAMES)
# For a reader that names the columns itself: the names that the user gave are for other files.
OWN_NAMES = IngestSettings()
NO_ROWS = "it has no rows."
# What lies under these keys is another post or a person, never a message of the file.
NOT_MESSAGE_KEYS = frozenset({"retweeted_status", "retweet", "user", "page_info"})


class NoMessages(InputError):
    """The file is readable but holds no messages. Among other files, it is skipped."""


@dataclass(frozen=True)
class Fields:
    """A file's columns, and those that play each role. Of several, the first filled one counts."""

    columns: tuple[str, ...]
    roles: dict[str, tuple[str, ...]]

    @property
    def text(self) -> str | None:
        """The column of the message."""
        return next(iter(self.roles["text"]), None)

    @property
    def used(self) -> list[str]:
        """The columns that have a role."""
        return list(dict.fromkeys(name for names in self.roles.values() for name in names))


def plain_name(name: str) -> str:
    """A column's name without what differs from one spelling to the next."""
    return re.sub(r"[\s_\-\ufeff]", "", unicodedata.normalize("NFKC", name)).casefold()


@lru_cache(maxsize=1024)
def choose_fields(columns: tuple[str, ...], settings: IngestSettings) -> Fields:
    """Give each role its columns: the ones named in `settings`, or else the best known ones.

    >>> choose_fields(("微博ID", "Text", "content"), IngestSettings()).used
    ['Text', 'content', '微博ID']
    """
    named = {"text": settings.text_column, "id": settings.id_column, "label": settings.label_column}
    spellings: dict[str, list[str]] = {}
    for column in sorted(columns, key=len):
        spellings.setdefault(plain_name(column), []).append(column)
    roles = {}
    for role, known in _NAMES.items():
        name = named.get(role)
        if name in columns:
            found = [name]
        else:
            names = (name, *name.split(",")) if name else tuple(known.split())
            found = [column for key in _plain_names(names) for column in spellings.get(key, ())]
        if role == "text" and not name:
            found = _same_message(found)
        roles[role] = tuple(dict.fromkeys(found))[: None if role in ("text", "id", "date") else 1]
    roles["quoted"] = ()
    if "quoted" in columns and roles["text"][:1] == ("text",):  # Messages that ingest stored.
        roles |= {"text": ("text",), "quoted": ("quoted",)}
    probabilities = tuple(filter(is_probability_name, columns))
    roles["probability"] = probabilities if len(probabilities) > 1 else ()
    return Fields(columns, roles)


def _same_message(texts: list[str]) -> list[str]:
    """The best text column, and those that can stand in for it in a row where it is empty.

    A post cannot stand in for a comment on it, nor a column that may be a count for anything.
    """
    long = [name for name in texts if plain_name(name) in _plain_names(_LONG)]
    others = texts[len(long) :]
    is_comment = [plain_name(name) in _plain_names(_COMMENT) for name in others]
    return long + [
        name
        for at, name in enumerate(others)
        if at == 0 or (is_comment[at] == is_comment[0] and not is_vague_name(name))
    ]


def is_vague_name(name: str) -> bool:
    """Whether a known name is often that of something else, so that the content must be checked."""
    return plain_name(name) in f"{_TEXT_OR_COUNT} {_LABEL_OR_TOPIC}".split()


def may_have_role(name: str, settings: IngestSettings) -> bool:
    """Whether a column of this name could play a role, beside the right others."""
    named = (settings.text_column, settings.id_column, settings.label_column, "quoted")
    is_known = name in named or plain_name(name) in _known_names(named)
    return is_known or is_probability_name(name)


@lru_cache(maxsize=64)
def _known_names(named: tuple[str | None, ...]) -> set[str]:
    names = [*" ".join(_NAMES.values()).split(), *",".join(filter(None, named)).split(",")]
    return set(map(plain_name, names))


def is_probability_name(name: str) -> bool:
    """Whether a column is named `p_<class>`, as `predict` names them."""
    return re.match(r"[pP][_ -].", name) is not None


def missing_column(place: str, role: str, columns: Sequence[str], named: str | None) -> str:
    """The message for a file in which no column plays `role`."""
    shown = ", ".join(name[:20] for name in columns[:12]) + (", ..." if columns[12:] else "")
    among = f" among {shown}" if columns else ""
    if named:
        return (
            f"{place}: no column `{named}`{among}. Correct {_FLAGS[role]}; where files differ, "
            "give it several names with commas between them."
        )
    return f"{place}: no {role} column{among}. Name it with {_FLAGS[role]}."


def no_text(place: str, columns: Sequence[str], settings: IngestSettings) -> NoMessages:
    """The error for a file without a text column."""
    return NoMessages(missing_column(place, "text", columns, settings.text_column))


@lru_cache(maxsize=64)
def _plain_names(names: tuple[str, ...]) -> list[str]:
    return [plain_name(name) for name in names]
