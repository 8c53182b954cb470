"""How many model-labelled messages the default sources label, and how often they are right."""

import polars as pl

import weibo_weak
from tests.benchmarks.tables import Table
from weibo_weak.text.emoji import split_emoji
from weibo_weak.text.plain import from_raw

# Every message is a row of its own, so that each can be compared with its label.
_KEEP_ALL = {"label.balance": False, "label.chains": False, "label.min_length": 1}
_LEXICONS = {"`paper`": "paper", "Default": None}


def distant_labels(bench):
    folder = bench.corpora.folder / "labelled"
    rows = pl.concat([pl.read_ndjson(folder / f"{name}.jsonl") for name in ("dev", "test")])
    names = split_emoji(*from_raw(rows["text"])[:2])[1]
    rows = rows.filter(pl.Series(names.to_arrow()).list.len() > 0).with_row_index("id")
    title = "Model-labelled dev and test messages with an emoticon or emoji, without their dates:"
    table = Table(
        title, "Years", "Messages", "Recipe", "Labelled", "Negative right", "Positive right"
    )
    for (years,), group in rows.sort("years").group_by("years", maintain_order=True):
        for name, recipe in _LEXICONS.items():
            with bench.scratch() as out:
                group.select("id", "text").write_parquet(out / "dump.parquet")
                how = {"dump": out / "dump.parquet", "until": "label", "settings": _KEEP_ALL}
                weibo_weak.run(recipe, out=out / "run", **how)
                found = pl.read_parquet(out / "run/distant/*.parquet").drop_nulls("label")
            both = found.select(pl.col("id").cast(pl.UInt32), given="label").join(group, on="id")
            right = [both.filter(given=side)["label"] == side for side in ("negative", "positive")]
            shares = (f"{each.mean():.0%} of {len(each)}" for each in right)
            table.row(years, group.height, name, f"{both.height / group.height:.0%}", *shares)
