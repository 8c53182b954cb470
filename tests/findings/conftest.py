import polars as pl
import pytest

import weibo_weak
from weibo_weak.recipe import bundled


@pytest.fixture(scope="session")
def crawl():
    return bundled("data") / "crawl.csv"


@pytest.fixture(scope="session")
def sheet():
    return bundled("data") / "crawl-labelled.csv"


@pytest.fixture(scope="session")
def found(crawl, sheet):
    return weibo_weak.summarize("ready", crawl, gold=sheet)


@pytest.fixture(scope="session")
def known(crawl):
    """The invented crawl, with a label for each row that a rule gives."""
    text = pl.col("text")
    negative = text.str.contains("差|失望|烂|坏|糟|气死|不如|省心|修了")
    neutral = text.str.contains("型号|哪|参数|检测|说明书|供应商|转发微博")
    label = pl.when(negative).then(pl.lit("negative")).when(neutral).then(pl.lit("neutral"))
    return pl.read_csv(crawl).with_columns(label=label.otherwise(pl.lit("positive")))


@pytest.fixture
def save(tmp_path):
    """Writes a table to a CSV file of the test's own."""

    def write(rows, name="gold.csv"):
        pl.DataFrame(rows).write_csv(tmp_path / name)
        return tmp_path / name

    return write
