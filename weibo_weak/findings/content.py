"""What the messages say: marking words and hashtags, typical messages, and unusual days."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from weibo_weak.findings.census import PROBABILITIES
from weibo_weak.findings.results import Day, Marker, Portrait, Repeated
from weibo_weak.text.buffers import Strings
from weibo_weak.text.markup import clean
from weibo_weak.text.settings import TextSettings

_HASHTAG = r"#[^#\s，。][^#，。]{0,39}#"
_WORD = r"^[\p{Han}a-z][\p{Han}a-z0-9]{1,19}$"
_FUNCTION_WORDS = (
    "不是 没有 现在 不能 为什么 怎么 这种 什么 这个 那个 这么 那么 这样 就是 还是 一个 "
    "我们 你们 他们 自己 因为 所以 但是 如果 已经 可以 还有 进行 目前 表示 知道"
)
# How many of each are shown.
_WORDS, _EMOTICONS, _HASHTAGS, _TYPICAL, _REPEATED = 12, 3, 6, 4, 5
_DAYS_A_KIND, _WORDS_A_DAY = 5, 5
_LONGEST_TEXT = 200
# A marker must be in so many messages, with odds so much higher, so many standard errors from 1.
_FEWEST_MESSAGES, _LEAST_ODDS, _LEAST_Z = 3, 2.0, 2.5
# A day stands out by so many standard deviations, and by so much.
_DEVIATIONS, _LEAST_RISE, _LEAST_VOLUME, _SMALLEST_DAY, _FEWEST_DAYS = 3.5, 0.05, 2.0, 20, 4


class Content:
    """A random sample of messages, each counted once however often it was posted."""

    def __init__(self, sample: pl.DataFrame, text: TextSettings) -> None:
        self._sample = sample
        rows = sample.unique("repeat_key", keep="first", maintain_order=True)
        own, quoted = (pl.Series(part.to_arrow()) for part in clean(Strings.of(rows["text"])))
        whole = own + quoted
        tokens, emoticons = text.segment(whole.str.replace_all(_HASHTAG, " "))
        self.rows = rows.with_columns(own=own, whole=whole)

        def items(lists: pl.Series) -> pl.DataFrame:
            return (
                rows.select("row", "day", "predicted", item=lists)
                .explode("item")
                .drop_nulls("item")
            )

        item = pl.col("item")
        is_word = item.str.contains(_WORD) & ~item.is_in(_FUNCTION_WORDS.split())
        self._words = items(pl.Series(tokens.to_arrow())).unique().filter(is_word)
        written = pl.when(item.str.contains(r"^[\p{Han}a-zA-Z]")).then("[" + item + "]")
        faces = items(pl.Series(emoticons.to_arrow())).unique()
        self._emoticons = faces.with_columns(item=written.otherwise(item))
        self._hashtags = items(whole.str.extract_all(_HASHTAG)).unique()

    def portrait(self, position: int) -> Portrait:
        """The messages whose likeliest class is the one at `position`."""
        within = pl.col("predicted") == position
        # The surest messages are extreme and not typical, so any of the surer half may be shown.
        probability = pl.col(f"p{position}")
        surer = self.rows.filter(within).filter(probability >= probability.median())
        is_readable = pl.col("own").str.len_chars().is_between(10, _LONGEST_TEXT)
        typical = surer.sort(~is_readable, "rank").head(_TYPICAL)["whole"]
        words = self._markers(self._words, within)
        words += self._markers(self._emoticons, within)[:_EMOTICONS]
        hashtags = self._markers(self._hashtags, within)[:_HASHTAGS]
        return Portrait(words, hashtags, list(map(_shortened, typical)))

    def most_repeated(self) -> list[Repeated]:
        """The texts that have the most copies."""
        counts = self._sample.group_by("repeat_key").agg(pl.len(), pl.col("text").first())
        top = counts.filter(pl.col("len") >= _FEWEST_MESSAGES).sort(
            -pl.col("len").cast(int), "text"
        )
        return [
            Repeated(_shortened(text), copies / self._sample.height)
            for _, copies, text in top.head(_REPEATED).iter_rows()
        ]

    def unusual_days(self, days: pl.DataFrame, classes: Sequence[str]) -> list[Day]:
        """The days furthest from the median day, beyond both chance and the usual swing."""
        days = days.drop_nulls("day")
        sizes = days["rows"].to_numpy().astype(float)
        is_large = sizes >= _SMALLEST_DAY
        if len(sizes) < _FEWEST_DAYS or not is_large.any():
            return []
        shares = days.select(PROBABILITIES).to_numpy() / sizes[:, None]
        usual, usual_size = np.median(shares[is_large], axis=0), np.median(sizes)
        rises, volumes = shares - usual, sizes / usual_size
        # 1.48 times the median deviation is the standard deviation, were there no unusual days.
        swing = 1.48 * np.median(np.abs(rises[is_large]), axis=0)
        chance = np.sqrt(usual * (1 - usual) / sizes[:, None] + 1e-12)
        by_share = (rises >= _LEAST_RISE) * rises / np.maximum(swing, chance)
        swing = max(1.48 * np.median(np.abs(sizes - usual_size)), usual_size**0.5)
        by_volume = (volumes >= _LEAST_VOLUME) * (sizes - usual_size) / swing
        # The strongest of each kind, since a surge in volume outscores any change of share.
        chosen = {
            at
            for scores in (is_large * by_share.max(axis=1), is_large * by_volume)
            for at in np.argsort(-scores, kind="stable")[:_DAYS_A_KIND].tolist()
            if scores[at] >= _DEVIATIONS
        }
        found = []
        for at in sorted(chosen):
            day, top = days["day"][at], int(by_share[at].argmax())
            has_risen = by_share[at, top] >= _DEVIATIONS
            rose, rise = (classes[top], float(rises[at, top])) if has_risen else (None, None)
            words = self._words_of(pl.col("day").eq_missing(day))
            found.append(Day(str(day), int(sizes[at]), float(volumes[at]), rose, rise, words))
        return found

    def _words_of(self, within: pl.Expr) -> list[str]:
        markers = self._markers(self._hashtags, within)[:2] + self._markers(self._words, within)
        return [marker.text for marker in markers[:_WORDS_A_DAY]]

    def _markers(self, items: pl.DataFrame, within: pl.Expr) -> list[Marker]:
        """The items that are commoner `within` some messages, surely and by far."""
        size = self.rows.filter(within).height
        counts = items.group_by("item").agg(all=pl.len().cast(float), own=within.sum().cast(float))
        own, other = pl.col("own"), pl.col("all") - pl.col("own")
        cells = [x + 0.5 for x in (own, size - own, other, self.rows.height - size - other)]
        odds = cells[0] / cells[1] / (cells[2] / cells[3])
        score = odds.log() / pl.sum_horizontal(1 / cell for cell in cells).sqrt()
        best = counts.filter(own >= _FEWEST_MESSAGES, odds >= _LEAST_ODDS, score >= _LEAST_Z)
        # The z-score alone would favour the commonest words, which say the least.
        best = best.sort(-score * odds.log(), "item").head(_WORDS)
        return [Marker(item, int(every), own / every) for item, every, own in best.iter_rows()]


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT] + "…"
