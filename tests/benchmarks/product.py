"""The product as its users call it, with time and memory by stage."""

import time
from typing import NamedTuple

import weibo_weak
from tests.benchmarks.measure import isolated, python, take_peak

DATA_STAGES = ("ingest", "label", "segment", "vocab", "encode")


class Cost(NamedTuple):
    """One stage. The first also bears the start of the process and the imports."""

    seconds: float
    cpu_seconds: float
    peak: int
    rows: int


class Costs(dict):
    """The cost of each stage of a run."""

    def seconds(self, stages=None):
        return sum(self[name].seconds for name in stages or self)

    def cpu_seconds(self):
        return sum(cost.cpu_seconds for cost in self.values())

    def peak(self):
        return max(cost.peak for cost in self.values())


def run(recipe, *, cores=None, until="finetune", **arguments):
    """`weibo_weak.run` in a process of its own."""
    return isolated(_run, time.monotonic(), recipe, cores=cores, until=until, **arguments)


def _run(start, recipe, **arguments):
    costs = Costs()

    def record(stage):
        wall = time.monotonic() - start - costs.seconds()
        cpu = time.process_time() - costs.cpu_seconds()
        costs[stage.name] = Cost(wall, cpu, take_peak(), stage.manifest.rows_out)

    weibo_weak.run(recipe, on_stage=record, **arguments)
    return costs


def command(*words, **how):
    """Run the command line, and return its standard error."""
    return python("-m", "weibo_weak", *words, **how)
