import polars as pl
import pytest

from weibo_weak.readers.dates import TIMESTAMP, parse_dates

SPELLINGS = [
    *("2023-05-21 20:30:00", "2023-05-21 20:30", " 2023/5/21 20:30 ", "2023-05-21T20:30:00"),
    *("2023-05-21 20:30:00+08:00", "2023-05-21T12:30:00.000Z", "2023-05-21T09:00:00-0330"),
    *("Sun May 21 20:30:00 +0800 2023", "Sun, 21 May 2023 12:30:00 GMT", "May 21, 2023 8:30 PM"),
    *("2023年5月21日 20:30", "2023年05月21日 下午8:30", "21.05.2023 20:30", "5/21/2023 20:30"),
    *("1684672200", "1684672200000", "45067.8541667"),
]


def beijing(texts):
    dates = parse_dates(pl.Series(texts, dtype=pl.String))
    assert dates.dtype == TIMESTAMP
    return dates.dt.to_string("%F %R").to_list()


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spelling_gives_beijing_time(spelling):
    assert beijing([spelling]) == ["2023-05-21 20:30"]


def test_one_column_may_mix_spellings():
    assert beijing([None, *SPELLINGS, "20230521"]) == [
        None,
        *["2023-05-21 20:30"] * len(SPELLINGS),
        "2023-05-21 00:00",
    ]


@pytest.mark.parametrize(
    "text",
    ["05月01日 08:30", "5分钟前", "01/02/2024", "23-05-01", "2023-02-30", "2023/5/1 25:00", "7"],
)
def test_date_that_would_be_a_guess_is_null(text):
    assert beijing([text]) == [None]


def test_other_dates_show_whether_the_day_comes_first():
    assert beijing(["01/02/2024", "13/02/2024"])[0] == "2024-02-01 00:00"
    assert beijing(["01/02/2024", "02/13/2024"])[0] == "2024-01-02 00:00"
    assert beijing(["01/02/2024", "02/13/2024", "13/02/2024"])[0] is None


def test_hour_without_minutes_is_read_alike_whatever_its_neighbours_are():
    alone, beside = (pl.Series(["2020-01-02 10", *others]) for others in ([], ["昨天"]))
    assert parse_dates(alone)[0] == parse_dates(beside)[0]
