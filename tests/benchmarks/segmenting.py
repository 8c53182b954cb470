"""The segmenter against rjieba and jieba."""

import logging

import pyarrow as pa

import weibo_weak
from tests.benchmarks.measure import isolated, race, side_by_side
from tests.benchmarks.ratios import compare
from tests.benchmarks.tables import check, count


def segment(bench, environment=None, remark=""):
    small, large = bench.size(20_000, 2000), bench.size(500_000, 10_000)
    for rows, with_jieba in ((small, True), (large, False)):
        texts = bench.texts(rows)
        times = isolated(_race, texts, with_jieba, bench.repeats, cores=1, environment=environment)
        ours, size = times.pop("ours"), f"{count(rows)} messages, {texts.nbytes / 1e6:.1f} MB"
        for peer, theirs in times.items():
            lead = "segment" if peer == "rjieba" else None
            compare(f"Segmenting, one core{remark}", size, ours, peer, theirs, lead)


def _race(texts, with_jieba, repeats):
    import rjieba

    def through(cut):
        # In slices, so that the token objects stay in the cache and their memory is reused.
        slices = [texts.slice(at, 256) for at in range(0, len(texts), 256)]
        kind = pa.list_(pa.string())
        return lambda: [pa.array(list(map(cut, rows.to_pylist())), kind) for rows in slices]

    segmenter = weibo_weak.Segmenter()
    works = {"ours": lambda: segmenter.cut(texts), "rjieba": through(rjieba.cut)}
    return race(works | ({"jieba": through(_jieba().lcut)} if with_jieba else {}), repeats)


def tokens(bench):
    slices = [rows["text"].to_list() for rows in bench.messages.iter_slices(20_000)]
    name = f"Messages of {bench.messages.height:,} whose tokens differ from `jieba.lcut`"
    check(name, sum(side_by_side(_differences, slices)), "", most=0)


def _differences(texts):
    ours, cut = weibo_weak.Segmenter().cut(texts).to_pylist(), _jieba().lcut
    return sum(tokens != cut(text) for tokens, text in zip(ours, texts, strict=True))


def _jieba():
    import jieba

    jieba.setLogLevel(logging.ERROR)
    return jieba
