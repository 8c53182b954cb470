"""Everyday jobs through the command line and Python, on files as a crawler would save them."""

import json
import shutil
from functools import partial

import numpy as np
import polars as pl

import weibo_weak
from tests.benchmarks.measure import isolated, seconds
from tests.benchmarks.product import command
from tests.benchmarks.tables import Table, count, duration

_TABLE = Table(
    "On all cores. A command's time includes its start, and Python's does not.",
    *("Work", "Size", "Command", "Python"),
)
_RULES = (
    '[rules.travel]\nkeywords = ["酒店", "高铁", "旅行"]\n[rules.food]\nkeywords = ["好吃", "火锅"]'
)


def features(bench):
    for rows in (bench.size(5000, 2000), bench.size(300_000, 5000)):
        with bench.scratch() as folder:
            _on_a_crawl(bench.messages.head(rows), folder)
    emotions = pl.read_ndjson(bench.corpora.emotions).select("text", "label")
    for rows in (200, bench.size(8000, 400)):
        with bench.scratch() as folder:
            gold = folder / "gold.csv"
            emotions.sample(rows, seed=0).write_csv(gold, include_bom=True)
            time = partial(_time, f"{count(rows)} labels", folder / "model")
            time("`run` without a dump, six emotions", "run", gold=gold)
            time("`finetune ready`, six emotions", "finetune", "ready", gold=gold)
            _time(f"{count(rows)} labels", folder / "small", "`export`", "export", folder / "model")


def _on_a_crawl(messages, folder):
    crawl, scored, sheet = folder / "crawl.jsonl", folder / "scored.parquet", folder / "sheet.csv"
    _write_as_the_api_does(messages, crawl)
    (rules := folder / "rules.toml").write_text(_RULES, "utf-8")
    time = partial(_time, f"{count(len(messages))} messages")
    for suffix in ("parquet", "jsonl", "csv", "xlsx"):
        time(scored.with_suffix(f".{suffix}"), f"`predict` to {suffix}", "predict", "ready", crawl)
    time(sheet, "`sample`", "sample", crawl)
    rows = pl.read_csv(sheet, infer_schema=False)
    labels = np.random.default_rng(0).choice(["negative", "neutral", "positive"], len(rows))
    rows.with_columns(label=labels).write_csv(sheet)
    page = folder / "page.html"
    time(page, "`summarize` by month", "summarize", "ready", crawl, gold=sheet, by="month")
    for name, dump, settings in (
        ("emoticons and emoji", crawl, {}),
        ("rules", crawl, {"label.sources": "rules", "label.lexicon": rules}),
        ("scores", scored, {"label.sources": "scores"}),
    ):
        how = {"dump": dump, "until": "label", "settings": settings}
        time(folder / "run", f"A distant dataset from {name}", "run", **how)


def _write_as_the_api_does(messages, path):
    """Nested objects, escapes, numbers as ids, and dates in English."""
    days = messages["created_at"].str.head(10).str.to_date(strict=False)
    dates = days.dt.to_string("%a %b %d 12:00:00 +0800 %Y")
    with path.open("w") as file:
        for number, (text, date) in enumerate(zip(messages["text"], dates, strict=True)):
            user = {"id": number % 5000, "screen_name": f"用户{number % 5000}", "verified": False}
            post = {"created_at": date, "id": 4 * 10**15 + number, "text": text, "user": user}
            print(json.dumps({**post, "pic_ids": [], "reposts_count": number % 7}), file=file)


def _time(size, out, name, verb, *words, **options):
    """Python goes first, and leaves the kernels compiled. The command leaves its output."""
    in_python = isolated(_call_twice, verb, words, out, options)
    flags = [f"--set={key}={value}" for key, value in options.pop("settings", {}).items()]
    flags += [f"--{key}={value}" for key, value in options.items()]
    whole = seconds(partial(command, verb, *words, "--out", out, *flags))
    _TABLE.row(name, size, duration(whole), duration(in_python))


def _call_twice(verb, words, out, options):
    for _ in range(2):
        _remove(out)
        taken = seconds(partial(getattr(weibo_weak, verb), *words, out=out, **options))
    _remove(out)
    return taken


def _remove(path):
    shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
