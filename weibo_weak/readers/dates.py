"""Dates in their common spellings as one type. One without a zone is in Beijing time."""

from collections.abc import Callable
from contextlib import suppress

import polars as pl
import pyarrow as pa

from weibo_weak.recipe import IngestSettings

TIMESTAMP = pl.Datetime("us", "Asia/Shanghai")
SINCE_1970 = r"^\d{9,13}(\d{3}|\d{6})?(\.\d*)?$"
_NO_YEAR = r"^(\d{1,2}[-/月]\d{1,2}(?:日|\s|$))"
_EITHER_ORDER = r"(?P<one>\d{1,2})[-/](?P<other>\d{1,2})[-/](?P<year>\d{4})"
_BEIJING = 8 * 3600
# Seconds from 1970 to 1990 and to 2100: what lies outside is not the date of a post.
_EARLIEST, _LATEST = 631_152_000, 4_102_444_800
_EXCEL_1970 = 25_569
_CLOCK = (
    r"(?:[\sT_,]*(?P<half>上午|下午)?\s*(?P<hour>\d{1,2})[:：时点](?P<minute>\d{1,2})分?"
    r"(?:[:：]?(?P<second>\d{1,2})(?:[.,]\d+)?秒?)?\s*(?P<meridiem>(?i:[ap]m))?"
    r"\s*(?P<utc>Z|UTC|GMT)?(?P<zone>[+-]\d\d(?::?\d\d)?)?)?$"
)

Spelling = Callable[[pl.Series], pl.Series]


def parse_dates(texts: pl.Series, settings: IngestSettings | None = None) -> pl.Series:
    """Null where a date is relative, is ambiguous like 01/02/2024, or has no year to be given."""
    if settings and settings.year:
        texts = texts.str.replace(_NO_YEAR, f"{settings.year}-${{1}}")
    seconds = pl.Series(dtype=pl.Int64).extend_constant(None, len(texts))
    unread = texts.count()
    for guess, spellings in ((True, (_all_iso, *_QUICK)), (False, _QUICK + _WRITTEN)):
        for spelling in spellings:
            if not unread:
                break
            is_first = unread == texts.count()
            left = (texts.is_not_null() & seconds.is_null()).arg_true()
            # In the first round a spelling gets the whole column only if it reads the first date.
            if guess and spelling(texts.slice(left[0], 1)).has_nulls():
                continue
            rest = texts if is_first else texts.gather(left)
            found = spelling(rest if guess else rest.str.strip_chars())
            found = found.set(~found.is_between(_EARLIEST, _LATEST).fill_null(True), None)
            seconds = found if is_first else seconds.scatter(left, found)
            unread -= found.count()
    if settings and settings.number_zone == "beijing":
        seconds -= _BEIJING * texts.str.contains(SINCE_1970).cast(pl.Int64)
    return (seconds * 1_000_000).cast(TIMESTAMP)


def need_company(texts: pl.Series) -> bool:
    """Whether a date is like 01/02/2024, which only the other dates of its column can settle."""
    return texts.str.contains(f"^{_EITHER_ORDER}").any()


def as_clock_times(cells: pl.Series) -> pl.Series:
    """Cells that count thousandths of a second from 1970, as times without a zone."""
    times = cells.str.extract(r"^(\d{12,13})$").cast(pl.Int64).cast(pl.Datetime("ms"))
    return times.dt.to_string("%F %T").fill_null(cells)


def _formatted(pattern: str) -> Spelling:
    def read(texts: pl.Series) -> pl.Series:
        times = texts.str.to_datetime(pattern, time_unit="ms", strict=False, cache=False)
        return times.to_physical() // 1000 - (0 if "z" in pattern else _BEIJING)

    return read


def _all_iso(texts: pl.Series) -> pl.Series:
    """Arrow reads the usual spellings several times faster than Polars, but only all or none."""
    # Only Arrow takes an hour without minutes, and a date must not depend on its neighbours.
    if not (texts.str.len_bytes() == len("2024-01-31 10")).any():
        with suppress(pa.ArrowInvalid):
            return pl.Series(texts.to_arrow().cast(pa.timestamp("s")).cast(pa.int64())) - _BEIJING
    return pl.Series(dtype=pl.Int64).extend_constant(None, len(texts))


def _number(texts: pl.Series) -> pl.Series:
    """Seconds since 1970 or thousandths of them, or Excel's days since 1900."""
    value = pl.first().cast(pl.Float64, strict=False)
    seconds = pl.when(value.is_between(36_000, 60_000)).then(
        ((value - _EXCEL_1970) * 86_400).round() - _BEIJING
    )
    scaled = [
        pl.when((value / scale).is_between(_EARLIEST, _LATEST)).then(value // scale)
        for scale in (1, 1e3, 1e6, 1e9)
    ]
    return texts.to_frame().select(pl.coalesce(seconds, *scaled).cast(pl.Int64)).to_series()


def _written(date: str, month_format: str = "%m") -> Spelling:
    """A spelling with the groups year, month and day, or year, one and other in either order."""

    def read(texts: pl.Series) -> pl.Series:
        groups = texts.str.extract_groups(f"^{date}{_CLOCK}").struct.unnest()
        if not groups["year"].count():
            return groups["year"].cast(pl.Int64)
        number = {name: pl.col(name).cast(pl.Int64, strict=False) for name in groups.columns}
        if "one" in number:
            one, other = number["one"], number["other"]
            # The other dates of the column may show the order.
            day_first = (one > 12).any() & ~(other > 12).any()
            month_first = (other > 12).any() & ~(one > 12).any()
            is_day_first = (one > 12) | (one == other) | day_first
            is_month_first = (other > 12) | month_first
            number["day"] = pl.when(is_day_first).then(one).when(is_month_first).then(other)
            number["month"] = one + other - number["day"]
        elif month_format == "%b":
            number["month"] = pl.col("month").str.head(3)
        half = pl.coalesce("half", pl.col("meridiem").str.to_lowercase())
        hour = (number["hour"] % 12 + 12 * half.is_in(["下午", "pm"])).fill_null(number["hour"])
        clock = [part.fill_null(0) for part in (hour, number["minute"], number["second"])]
        zone = pl.coalesce("zone", pl.col("utc").str.replace(".+", "+00"), pl.lit("+08"))
        day = [number[part] for part in ("year", "month", "day")]
        plain = groups.select(pl.format("{} {} {} {}:{}:{} {}", *day, *clock, zone)).to_series()
        return _formatted(f"%Y {month_format} %d %H:%M:%S %#z")(plain)

    return read


_YEAR_FIRST = _written(r"(?P<year>\d{4})[-/.年] ?(?P<month>\d{1,2})[-/.月] ?(?P<day>\d{1,2})日?")
_QUICK = (
    *map(_formatted, ("%Y-%m-%d %H:%M:%S", "%Y-%m-%d", "%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M:%S")),
    _formatted("%a %b %d %H:%M:%S %z %Y"),
    _number,
)
_WRITTEN = (
    _YEAR_FIRST,
    # Weibo's pages write 24-3-5 12:30. The site opened in 2009.
    lambda texts: _YEAR_FIRST(
        texts.str.replace(r"^((?:09|[123]\d)[-年]\d\d?[-月]\d\d?日? )", "20${1}")
    ),
    _written(r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)"),
    _written(r"(?P<day>\d{1,2})\.(?P<month>\d{1,2})\.(?P<year>\d{4})"),
    _written(_EITHER_ORDER),
    _written(r"(?:\w+, )?(?P<day>\d{1,2})[- ](?P<month>[A-Za-z]+)[- ](?P<year>\d{4})", "%b"),
    _written(r"(?P<month>[A-Za-z]+)\.? (?P<day>\d{1,2}),? (?P<year>\d{4})", "%b"),
)
