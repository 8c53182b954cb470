"""Rebuild the package's ready model: `make ready CORPORA=DIR`. docs/ready.md describes DIR."""

import shutil
from pathlib import Path

import numpy as np
import polars as pl
import typer
from written import CLASSES, COLUMNS, negates_a_listed_word, written

import weibo_weak
from weibo_weak.models.folder import READY
from weibo_weak.network.softmax import softmax
from weibo_weak.text.identity import identify
from weibo_weak.text.plain import from_raw

RECIPE = Path(__file__).with_name("recipe.toml")
CASES = Path(__file__).parents[2] / "tests/cases"
# The linear model has learnt from emoticons, which the teacher never saw, and errs elsewhere.
LINEAR_SHARE = 1 / 3
SURE_CLAUSE = 0.7
CONTACT = r"(?:[微薇威v]信|公众号|扣扣|vx|wx|qq)[^a-z@]{0,5}([a-z][a-z0-9]{5,})"
LETTERS_THEN_DIGITS = r"(?:^|[^@a-z0-9/._])[a-z]{4,}[0-9]{3}"


def blended(scored, linear):
    """The teacher's log-probabilities, mixed with those of the model in the folder `linear`."""
    second = weibo_weak.SentimentClassifier.load(linear).predict_proba(scored["text"])
    logs = np.log(np.stack([scored.select(COLUMNS).to_numpy(), second]) + 0.001)
    mixed = softmax(np.average(logs, axis=0, weights=[1 - LINEAR_SHARE, LINEAR_SHARE]))
    return scored.select("text").hstack(pl.DataFrame(mixed, COLUMNS, orient="row"))


def scored_rows(corpora, linear):
    """Every text with probabilities. Of repeats, the one from the surer source stays."""
    messages, clauses = (
        pl.read_ndjson(corpora / f"teacher/{name}.jsonl.zst") for name in ("messages", "clauses")
    )
    labelled = pl.read_ndjson(corpora / "labelled/train.jsonl").select(
        "text", **{f"p_{name}": (pl.col("label") == name).cast(float) for name in CLASSES}
    )
    composed = written(pl.concat([messages, clauses]))
    # Clauses that the teacher is unsure of would only teach doubt about every short negation.
    is_sure = pl.max_horizontal(COLUMNS) > SURE_CLAUSE
    clauses = clauses.filter(is_sure, ~pl.col("text").str.contains(negates_a_listed_word()))
    rows = pl.concat([labelled, composed, blended(messages, linear), clauses])
    return rows.filter(pl.Series(identify(from_raw(rows["text"]).texts).ranks).is_first_distinct())


def with_account_names(texts):
    """Adverts repeat a contact so often that it would become a word of the model."""
    text = pl.col("text").str.to_lowercase()
    names = texts.select(text.str.extract(CONTACT)).drop_nulls().unique().collect()["text"]
    has_name = text.str.contains_any(names.to_list()) | text.str.contains(LETTERS_THEN_DIGITS)
    return texts.filter(has_name).unique().collect()


def main(corpora: Path, work: Path = Path("ready-work"), out: Path = READY, threads: int = 0):
    dumps, dev = [corpora / "dump", corpora / "more"], corpora / "labelled/dev.jsonl"
    tests = [corpora / "labelled/test.jsonl", corpora / "gold/smp_virus_emotions.jsonl"]
    tests += sorted([*corpora.glob("gold/*/*/*.csv"), *CASES.glob("*.jsonl")])
    shared = {"threads": threads or None, "progress": True}

    gold = {"gold": corpora / "labelled/train.jsonl", "exclude": [dev, *tests]}
    linear = weibo_weak.run(
        "fast", dump=dumps, out=work / "linear", until="finetune", **gold, **shared
    )
    scored = work / "scored.parquet"
    scored_rows(corpora, linear.model).write_parquet(scored)
    private = work / "private.parquet"
    messages = pl.scan_parquet(linear.folder / "messages/**/*.parquet").select("text")
    scored_texts = pl.scan_parquet(scored).select("text")
    with_account_names(pl.concat([messages, scored_texts])).write_parquet(private)

    how = {"dump": [scored, *dumps], "exclude": [dev, private, *tests], "until": "encode"}
    run = weibo_weak.run(RECIPE, out=work / "run", **how, **shared)
    runtime = weibo_weak.Runtime(threads, progress=True) if threads else None
    model = run.folder / "pretrained"
    made = weibo_weak.pretrain(
        run.folder / "shards", model, dev=dev, recipe=RECIPE, runtime=runtime
    )
    out.mkdir(parents=True, exist_ok=True)
    for name in ("manifest.json", *(file.name for file in made.files)):
        shutil.copyfile(model / name, out / name)
    print(*made.notes, f"The model is in {out}.")


if __name__ == "__main__":
    typer.run(main)
