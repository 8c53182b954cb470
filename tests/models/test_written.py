"""The generator of the ready model's model-written rows."""

import runpy

import polars as pl

from weibo_weak.recipe import bundled

MODULE = runpy.run_path(str(bundled("pipelines") / "ready/written.py"))
SCORED = pl.DataFrame(
    [("真让人难过", 0.9, 0.1, 0.0), ("明天开会", 0.0, 1.0, 0.0), ("太高兴了", 0.0, 0.1, 0.9)],
    ["text", *MODULE["COLUMNS"]],
    orient="row",
)


def test_a_seed_gives_the_same_rows_with_every_frame_filled():
    rows = MODULE["written"](SCORED)
    assert rows.equals(MODULE["written"](SCORED))
    assert not rows["text"].str.contains("[{}_]").any()
    assert rows.filter(text="不好看啊")["p_negative"].item() > 0.9


def test_no_word_is_on_both_sides():
    negative, positive = (
        {word for words in MODULE["TABLES"][side].values() for word in words.split()}
        for side in ("negative", "positive")
    )
    assert negative & positive == set()
