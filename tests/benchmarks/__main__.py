"""Run one suite and print its Markdown tables."""

import argparse
import sys
import tempfile
import traceback
from importlib import import_module
from pathlib import Path

from tests.benchmarks.corpora import LAYOUT, SETS, SPLITS, Corpora
from tests.benchmarks.inputs import Bench
from tests.benchmarks.tables import hardware


def parser():
    options = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
    add = options.add_argument
    suites = ["speed", "breadth", "scale", "accuracy", "ready", "findings"]
    add("suite", nargs="?", default="speed", choices=suites)
    add("--corpora", default="", metavar="DIR", help=f"a folder with {LAYOUT}")
    add("--only", nargs="+", metavar="NAME", help="benchmarks to run; a wrong name lists them")
    add("--work", type=Path, default=Path("bench-work"), metavar="DIR", help="scratch space")
    add("--repeats", type=int, metavar="N", help="timings behind a median (3; 1 with --quick)")
    add("--quick", action="store_true", help="tiny sizes, only to see that everything runs")
    add("--bert", action="store_true", help="accuracy: also fine-tune BERT, minutes a split")
    add("--teacher", type=Path, metavar="DIR", help="ready: also score this trained teacher")
    add("--sets", nargs="+", choices=SETS, help="accuracy: only these gold sets")
    add("--splits", nargs="+", choices=SPLITS, help="accuracy: only these splits")
    add("--bert-sets", nargs="+", choices=SETS, help="accuracy: BERT only on these gold sets")
    add("--bert-splits", nargs="+", choices=SPLITS, help="accuracy: BERT only on these splits")
    return options


def main():
    options = parser()
    given = options.parse_args()
    corpora = Corpora(Path(given.corpora).expanduser().resolve())
    if missing := corpora.missing() if given.corpora else "--corpora DIR":
        options.error(f"{missing} is missing. The corpora folder must hold {LAYOUT}.")
    if given.repeats is not None and given.repeats < 1:
        options.error("--repeats must be at least 1.")
    suite = import_module(f"tests.benchmarks.{given.suite}")
    known = suite.BENCHMARKS
    names = given.only or [name for name in known if name not in suite.ON_REQUEST]
    if given.bert or given.bert_sets or given.bert_splits:
        names.append("bert")
    if unknown := [name for name in names if name not in known]:
        options.error(f"{given.suite} has no {unknown[0]}. It has: {', '.join(known)}.")

    warning = " Quick sizes: these figures mean nothing." if given.quick else ""
    print(f"## {given.suite.capitalize()}\n\n{hardware()}{warning}", flush=True)
    given.work.mkdir(parents=True, exist_ok=True)
    failed = []
    with tempfile.TemporaryDirectory(dir=given.work) as scratch:
        bench = Bench(corpora, Path(scratch).resolve(), given)
        for name in (name for name in known if name in names):
            try:
                known[name](bench)
            except Exception:  # One broken benchmark should not cost the rest of a long run.
                traceback.print_exc()
                failed.append(name)
    if failed:
        sys.exit(f"Failed to run: {', '.join(failed)}.")


if __name__ == "__main__":
    main()
