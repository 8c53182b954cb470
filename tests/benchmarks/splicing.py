"""Dumps of any size, for timing only: each message is the head of one and the tail of another."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pyarrow as pa
from scipy.optimize import brentq

from tests.benchmarks.measure import CORES

FILE_ROWS = 250_000
_EMOTICON = r"\[[^\[\]]*\]"
_UNFINISHED = r"(?:\[[^\[\]]*|@[\w-]*|[!-Z^-~]+)$"
_POOL_ROWS = 1 << 21


def _wordy(text):
    return text.str.replace_all(_EMOTICON, "").str.contains(r"(?s)\p{Han}.*\p{Han}")


class Splicer:
    """Makes messages that are nearly all distinct, and as long as the real ones on average.

    Cuts fall within the author's own words, which decide what counts as a repeat, and never
    inside an emoticon, a mention or a link.
    """

    def __init__(self, messages):
        own, head = pl.col("own"), pl.col("head")
        middle = own.str.replace_all(_EMOTICON, "").str.len_chars() // 2
        halves = (
            messages.lazy()
            .with_columns(own=pl.col("text").str.replace(r"(?s)//\s*@.*", ""))
            .unique("own", keep="first", maintain_order=True)
            .with_columns(head=own.str.slice(0, middle).str.replace(_UNFINISHED, ""))
            .filter(_wordy(head), _wordy(own.str.slice(head.str.len_chars())))
            .with_columns(tail=pl.col("text").str.slice(head.str.len_chars()))
            .collect()
        )
        # Empty and very short posts cannot be cut, so shorter ones are drawn more often instead.
        sizes = halves["text"].str.len_bytes().to_numpy().astype(float)
        wanted = messages["text"].str.len_bytes().mean()
        tilt = brentq(lambda power: np.average(sizes, weights=sizes**power) - wanted, -8, 8)
        weights = sizes**tilt
        self._pool = np.random.default_rng(0).choice(
            len(sizes), _POOL_ROWS, p=weights / weights.sum()
        )
        self._heads = halves["head"].rechunk()
        self._tails = halves.select("tail", "created_at").rechunk()

    def frame(self, start, rows):
        """Messages `start` up to `start + rows`."""
        first, second = np.random.default_rng([1, start]).choice(self._pool, (2, rows))
        tails = self._tails[second]
        return pl.DataFrame(
            {
                "id": pl.int_range(start, start + rows, eager=True).cast(pl.String),
                "text": self._heads.gather(first) + tails["tail"],
                "created_at": tails["created_at"],
            }
        )

    def write(self, folder, rows, *, compressed=False):
        """JSONL files with `rows` messages in all, of which a file for each core is in memory."""
        folder.mkdir(exist_ok=True)

        def write_file(start):
            path = folder / f"{start:010}.jsonl{'.zst' if compressed else ''}"
            with pa.output_stream(path) as file:
                self.frame(start, min(FILE_ROWS, rows - start)).write_ndjson(file)
            return path

        with ThreadPoolExecutor(len(CORES)) as threads:
            return list(threads.map(write_file, range(0, rows, FILE_ROWS)))
