"""Ingest of every kind of file, of awkward text, and of damaged files."""

import json
from functools import partial

import polars as pl

import weibo_weak
from tests.benchmarks.containers import write
from tests.benchmarks.measure import race, size_on_disk
from tests.benchmarks.tables import Table, check, count, duration

_SUFFIXES = (
    *("jsonl", "jsonl.gz", "jsonl.zst", "jsonl.zip", "csv", "csv.gz", "csv.zst", "csv.zip"),
    *("tsv", "parquet", "json", "txt", "xml", "db"),
)
_PICTURE = '<span class="url-icon"><img alt=${0} src="//h5.sinaimg.cn/e.png" style="width:1em" />'
_LINK = '<a href="/n/user" data-hide=""><span class="surl-text">@user</span></a><br />&quot;'
_CLEAN_RUN = 10_000
_TABLE = Table(
    "Ingest on all cores, in a warm process:",
    *("Input", "Messages", "MB on disk", "Time", "Messages/s", "MB/s"),
)


def _time(name, path, rows, repeats):
    out = path.with_name("out")

    def work():
        if (read := weibo_weak.ingest(path, out).rows_out) < 0.99 * rows:
            raise RuntimeError(f"{name}: only {read:,} of {rows:,} messages were read.")

    time, size = race({name: work}, repeats, outputs=[out])[name], size_on_disk(path)
    speeds = count(rows / time), f"{size / 1e6 / time:.1f}"
    _TABLE.row(name, count(rows), f"{size / 1e6:.1f}", duration(time), *speeds)
    return time


def _messages(bench, rows):
    return bench.messages.filter(pl.col("text") != "").head(bench.size(rows, rows // 100))


def readers(bench):
    for suffix, rows in {**dict.fromkeys(_SUFFIXES, 200_000), "xlsx": 50_000}.items():
        messages = _messages(bench, rows)
        with bench.scratch() as folder:
            _time(suffix, write(messages, folder / f"posts.{suffix}"), len(messages), bench.repeats)
    messages = _messages(bench, 200_000)
    with bench.scratch() as folder:
        (folder / "posts.csv").write_text(messages.write_csv(), encoding="gb18030")
        _time("csv in GB18030", folder / "posts.csv", len(messages), bench.repeats)


def tiny_files(bench):
    messages = _messages(bench, 15_000)
    for suffix in ("json", "jsonl", "csv"):
        with bench.scratch() as folder:
            for number, few in enumerate(messages.iter_slices(5)):
                write(few, folder / "posts" / f"{number}.{suffix}")
            _time(f"{number + 1:,} tiny {suffix} files", folder / "posts", len(messages), 1)


def awkward_text(bench):
    messages, text = _messages(bench, 200_000), pl.col("text")
    html = text.str.replace_all(r"\[\w+\]", _PICTURE + "</span>") + _LINK
    joined = messages.group_by(pl.int_range(pl.len()) // 1000).agg(
        pl.col("id").first(), text.str.join("")
    )
    for name, rows in {
        "jsonl, HTML in every message": messages.with_columns(html),
        "jsonl, a thousand posts in each message": joined.select("id", "text"),
    }.items():
        with bench.scratch() as folder:
            _time(name, write(rows, folder / "posts.jsonl"), len(rows), bench.repeats)
    # What json.dumps writes unless told otherwise.
    with bench.scratch() as folder:
        path = folder / "posts.jsonl"
        path.write_text("\n".join(map(json.dumps, messages.iter_rows(named=True))))
        _time("jsonl with `\\u` escapes", path, len(messages), bench.repeats)


def bad_rows(bench):
    """Cut lines, stray bytes, lone surrogates, ragged rows and unclosed quotes take turns."""
    damage = {
        "jsonl": [b'{"id":"0","text":"cut\n', b'{"text":"\xff"}\n', b'{"text":"\\ud83d"}\n'],
        "csv": [b"0,ragged,2012-01-01,a,b\n", b"0,\xff,2012-01-01\n", b'0,"unclosed,2012-01-01\n'],
    }
    ratios = {}
    for suffix, bad in damage.items():
        times = []
        for name, lines in {"clean": [b""], f"one bad row in {_CLEAN_RUN:,}": bad}.items():
            with bench.scratch() as folder:
                path = folder / f"posts.{suffix}"
                rows = _write_large(bench.splicer, path, bench.size(10**9, 5 * 10**6), lines)
                times.append(_time(f"{suffix}, {name}", path, rows, bench.options.repeats or 1))
        ratios[suffix] = times[1] / times[0]
    for suffix, ratio in ratios.items():
        check(f"Time of damaged over clean {suffix}", ratio, "x", most=2)


def _write_large(splicer, path, size, inserted):
    rows = 0
    with path.open("wb") as file:
        while file.tell() < size:
            messages = splicer.frame(rows, _CLEAN_RUN)
            as_csv = partial(messages.write_csv, include_header=not rows)
            file.write((as_csv if path.suffix == ".csv" else messages.write_ndjson)().encode())
            file.write(inserted[rows // _CLEAN_RUN % len(inserted)])
            rows += _CLEAN_RUN
    return rows
