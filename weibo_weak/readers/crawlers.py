"""Crawlers known by their columns, and what each does to emoticons."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

_USE_ANOTHER = "no setting keeps them. nghuyong/WeiboSpider does"


class Crawler(NamedTuple):
    """A crawler that loses emoticons. Its files have every column of one of `signatures`."""

    name: str
    signatures: tuple[str, ...]
    remedy: str
    writes_ragged_rows: bool = False

    @property
    def hint(self) -> str:
        """A sentence for a dump with almost no emoticons."""
        return f"The columns are those of {self.name}, which removes emoticons: {self.remedy}."


_CRAWLERS = (
    Crawler(
        "dataabc/weibo-search", ("bid 微博正文 用户昵称", "bid text retweet_id ip"), _USE_ANOTHER
    ),
    Crawler(
        "dataabc/weibo-crawler",
        ("bid 正文", "bid text screen_name at_users"),
        "set `remove_html_tag` to 0 in its config.json and crawl again",
        writes_ragged_rows=True,
    ),
    Crawler(
        "dataabc/weiboSpider",
        ("微博id 微博正文 发布工具", "content publish_time up_num", "微博内容 微博位置 发布工具"),
        _USE_ANOTHER,
        writes_ragged_rows=True,
    ),
    Crawler("NanmiCoder/MediaCrawler", ("note_id content last_modify_ts",), _USE_ANOTHER),
)


def likely_crawler(columns: Iterable[str]) -> Crawler | None:
    """The emoticon-losing crawler that writes these columns, if there is one.

    >>> likely_crawler(["id", "bid", "正文"]).name
    'dataabc/weibo-crawler'
    """
    present = set(columns)
    for crawler in _CRAWLERS:
        if any(present.issuperset(signature.split()) for signature in crawler.signatures):
            return crawler
    return None


def mended_header(header: Sequence[str], row: Sequence[str]) -> list[str]:
    """`header` with the Live Photo column, if `row` has the cell that weibo-crawler left unnamed.

    >>> mended_header(["bid", "正文", "位置", "日期"], ["b", "好", "", "北京", "2025-05-01"])
    ['bid', '正文', 'Live Photo视频url', '位置', '日期']
    """
    names = list(header)
    if {"bid", "正文", "位置", "日期"} <= set(names):
        cells = row[names.index("日期") :][:2]
        if [bool(re.match(r"\d{4}[-/]\d", cell)) for cell in cells] == [False, True]:
            for prefix in ("", "源微博"):
                if prefix + "位置" in names:
                    names.insert(names.index(prefix + "位置"), prefix + "Live Photo视频url")
    return names
