"""How much each source labels, how often others contradict it, and how often gold agrees."""

from collections.abc import Iterable

import msgspec
import numpy as np

from weibo_weak.labelling.labeller import Decision, Labeller
from weibo_weak.labelling.sources import SILENT, UNDECIDED
from weibo_weak.text.markup import Flags


class VoteCounts(msgspec.Struct):
    """Votes on some texts, repeats included. The matrices are sources by classes.

    Attributes:
        votes: The texts on which each source chose each class.
        conflicts: Those of them in which another source found a cue against that class.
        undecided: For each source, the texts with cues that did not settle on one class.
        with_text: The messages that have words of their own.
        quoted: The quoted parts that were taken as texts of their own.
        remnants: As in `Votes`.
    """

    votes: list[list[int]]
    conflicts: list[list[int]]
    undecided: list[int]
    with_text: int = 0
    quoted: int = 0
    remnants: int = 0


def count_votes(decision: Decision, counted: Flags, labeller: Labeller) -> VoteCounts:
    """The votes on the `counted` texts."""
    votes, classes = decision.votes[:, counted], len(labeller.classes)
    found = VoteCounts(
        [], [], (votes == UNDECIDED).sum(axis=1).tolist(), remnants=decision.remnants
    )
    for own in votes:
        is_contradicted = ((votes != SILENT) & (votes != own)).any(axis=0)
        found.votes.append(np.bincount(own[own >= 0], minlength=classes).tolist())
        found.conflicts.append(
            np.bincount(own[(own >= 0) & is_contradicted], minlength=classes).tolist()
        )
    return found


def add_up(counts: Iterable[VoteCounts]) -> VoteCounts:
    """The counts of several tables together."""
    fields = zip(*map(msgspec.structs.astuple, counts), strict=True)
    return VoteCounts(*(np.sum(values, axis=0).tolist() for values in fields))
