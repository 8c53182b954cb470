"""The TXT output of dataabc/weiboSpider: each post, then labelled lines about it."""

import io
import re
from collections.abc import Iterator

from weibo_weak.readers import limits
from weibo_weak.readers.batches import RAGGED, TextReader
from weibo_weak.readers.containers.records import Item, Record, RecordReader
from weibo_weak.readers.decoding import TextFile

_START = re.compile(r"(原创)?微博内容[:：]\s*")
_DETAIL = re.compile(r"(微博位置|发布时间|点赞数|转发数|评论数|发布工具)[:：] ?(.*)")
_TOOL = re.compile(r"(发布工具)[:：] ?(.*)")
_COUNTS = re.compile(r"点赞数[:：] ?\d+\s+转发数[:：] ?\d+\s+评论数[:：] ?\d+\s*")


def is_spider_text(file: TextFile) -> bool:
    """Whether the file opens with the crawler's block about the user."""
    lines = file.lines
    return bool(lines) and lines[0].startswith("用户信息") and any(map(_START.fullmatch, lines))


class SpiderText(TextReader, RecordReader):
    """A post ends at its `发布工具` line or, in the earliest files, at its line of counts."""

    format = "weiboSpider TXT"

    def records(self) -> Iterator[Item]:
        text: list[str] = []
        number = size = posts = 0
        ending = _TOOL if "发布工具" in self.file.head else _COUNTS
        lines = (line for block in self.file.blocks() for line in io.BytesIO(block))
        for number, raw in enumerate(lines, 1):
            line = raw.decode(errors="surrogateescape").rstrip("\r\n")
            if _START.fullmatch(line):  # What came before it is about the user.
                text, size, posts = [], 0, 0
            elif ending.fullmatch(line):
                details, posts = dict(_TOOL.findall(line)), posts + 1
                # From the end, since a post may itself have a line such as `发布时间：明天`.
                while text and (detail := _DETAIL.fullmatch(text[-1])) and detail[1] not in details:
                    details[detail[1]] = detail[2]
                    text.pop()
                post = "\n".join(text).strip()
                if not line.startswith("发布工具："):  # The old layout, which numbers its posts.
                    post = post.removeprefix(f"{posts}:")
                yield Record(number, {"微博内容": post, **details})
                text, size = [], 0
            elif size <= limits.MESSAGE_BYTES:
                text.append(line)
                size += len(line) + 1
        if rest := "\n".join(text).strip():
            yield self.reject(number, RAGGED, rest)
