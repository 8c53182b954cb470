"""Crawlers known by their columns, and what each does to emoticons."""

from collections.abc import Iterable
from typing import NamedTuple

_ELSEWHERE = "no setting keeps them. nghuyong/WeiboSpider does"


class Crawler(NamedTuple):
    """A crawler that loses emoticons. Its files have every column of one of `signatures`."""

    name: str
    signatures: tuple[str, ...]
    remedy: str
    is_ragged: bool = False

    @property
    def hint(self) -> str:
        """A sentence for a dump with almost no emoticons."""
        return f"The columns are those of {self.name}, which removes emoticons: {self.remedy}."


_CRAWLERS = (
    Crawler("dataabc/weibo-search", ("bid 微博正文 用户昵称",), _ELSEWHERE),
    Crawler(
        "dataabc/weibo-crawler",
        ("bid 正文", "bid text screen_name at_users"),
        "set `remove_html_tag` to 0 in its config.json and crawl again",
        is_ragged=True,
    ),
    Crawler(
        "dataabc/weiboSpider",
        ("微博id 微博正文 发布工具", "content publish_time up_num", "微博内容 微博位置 发布工具"),
        _ELSEWHERE,
    ),
    Crawler("NanmiCoder/MediaCrawler", ("note_id content last_modify_ts",), _ELSEWHERE),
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
