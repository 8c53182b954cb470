"""The table of our times against the peers', and the lead that each row must show."""

from tests.benchmarks.tables import Table, duration, verdict

# The ratio that is required, and the one that is aimed for.
LEADS = {
    "segment": (3, 5),
    "ingest": (0.5, 0.8),
    "shards, stored": (1.6, 2),
    "shards, not stored": (2, 4),
    "model, not stored": (3, 4),
    "predict": (2, 5),
    "predict with ready": (1.5, 3),
    "ready over BERT": (1000, 3000),
    "one": (10, 30),
    "start": (1, 2),
}
_TABLE = Table(
    "Median wall time on the same cores. The ratio is the peer's time over ours.",
    *("Work", "Size", "Ours", "Peer", "Peer's time", "Ratio", "Must", "Goal", "Result"),
)


def compare(work, size, ours, peer, theirs, lead=None):
    """Print a row. Without a `lead`, the peer is only shown."""
    ratio, judged = theirs / ours, ()
    if lead:
        must, goal = LEADS[lead]
        judged = f"{must:g}x", f"{goal:g}x", "goal met" if ratio >= goal else verdict(ratio >= must)
    shown = f"{ratio:.0f}x" if ratio >= 100 else f"{ratio:.3g}x"
    _TABLE.row(work, size, duration(ours), peer, duration(theirs), shown, *judged)
