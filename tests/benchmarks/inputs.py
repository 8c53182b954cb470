"""What the benchmarks of one run share. Each input is made when it is first needed."""

import shutil
import tempfile
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import polars as pl

from tests.benchmarks import product
from tests.benchmarks.splicing import Splicer


class Bench:
    """The corpora, the options and a scratch folder."""

    def __init__(self, corpora, work, options):
        self.corpora, self.work, self.options = corpora, work, options
        self.quick = options.quick
        self.repeats = options.repeats or (1 if self.quick else 3)
        self.split = corpora.splits()[0]
        self.results, self._made = {}, {}

    def size(self, full, quick):
        return quick if self.quick else full

    def once(self, key, make):
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]

    @contextmanager
    def scratch(self):
        """A folder that is removed afterwards."""
        folder = Path(tempfile.mkdtemp(dir=self.work))
        try:
            yield folder
        finally:
            shutil.rmtree(folder)

    @cached_property
    def messages(self):
        return self.corpora.messages().head(self.size(10**9, 60_000))

    @cached_property
    def splicer(self):
        return Splicer(self.messages)

    @cached_property
    def dump(self):
        """The files of the real dump, or of a sample of it in a quick run."""
        if not self.quick:
            return self.corpora.dump
        self.messages.write_ndjson(self.work / "sample.jsonl")
        return [self.work / "sample.jsonl"]

    def texts(self, rows):
        """Real raw texts, as an Arrow array with buffers of its own."""
        return self.messages["text"].head(rows).to_arrow(compat_level=pl.CompatLevel.oldest())

    def spliced(self, rows):
        """The plain files of a spliced dump."""
        return self.once(rows, lambda: self.splicer.write(self.work / f"spliced-{rows}", rows))

    def finished(self, recipe):
        """The folder of a run on the real dump. Making it also fills the caches of kernels."""

        def make():
            out = self.work / f"run-{recipe}"
            product.run(recipe, dump=self.dump, out=out, until="evaluate", **self.split.files())
            return out

        return self.once(recipe, make)
