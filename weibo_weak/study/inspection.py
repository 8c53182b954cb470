"""How a raw file would be read, and whether it still has its emoticons."""

import numpy as np

from weibo_weak.readers.preview import preview
from weibo_weak.recipe import IngestSettings, PathLike
from weibo_weak.text.buffers import Strings
from weibo_weak.text.emoji import split_emoji
from weibo_weak.text.lexicon import Lexicon
from weibo_weak.text.markup import clean
from weibo_weak.text.plain import make_plain

_SHOWN, _WIDTH = 5, 60


def inspect_raw(path: PathLike, settings: IngestSettings) -> list[tuple[str, str]]:
    """Headings and findings, from the first thousand rows under `path`."""
    seen = preview(path, settings)
    own, _ = clean(Strings.of(seen.texts))
    _, emoticons = split_emoji(*make_plain(own)[:2])
    known = emoticons.has_any(Lexicon.load().signs()).sum()
    columns = (f"{name} ({role})" if role else name for name, role in seen.columns.items())
    facts = [
        ("source", seen.source),
        ("format", ", ".join(filter(None, [seen.format, seen.compression, seen.encoding]))),
        ("columns", ", ".join(columns)),
        (
            "emoticons or emoji",
            f"{np.count_nonzero(np.diff(emoticons.offsets)):,} of the first {own.rows:,} messages "
            f"have one, and {known:,} have one of the lexicon",
        ),
    ]
    if seen.crawler:
        facts.append(("crawler", seen.crawler.hint))
    facts += [
        ("rejected", f"{row.unit} {row.number}: {row.reason}") for row in seen.rejected[:_SHOWN]
    ]
    shortened = (text[:_WIDTH] + "…" * (len(text) > _WIDTH) for text in own.to_list()[:_SHOWN])
    # repr keeps a message's control characters away from the terminal.
    return facts + [(f"message {n}", repr(text)) for n, text in enumerate(shortened, 1)]
