"""How much each source labels, how often others contradict it, and how often gold agrees."""

from collections.abc import Iterable

import msgspec
import numpy as np

from weibo_weak.datasets import SourceLine
from weibo_weak.labelling.labeller import Decision, Labeller
from weibo_weak.labelling.sources import SILENT, UNDECIDED
from weibo_weak.labelling.texts import split
from weibo_weak.readers.gold import Gold
from weibo_weak.text.buffers import Strings
from weibo_weak.text.markup import Flags, clean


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


def source_lines(counts: VoteCounts, labeller: Labeller, gold: Gold | None) -> list[SourceLine]:
    """A line for each class of each source that found a cue, in the dump or in `gold`."""
    labels, gold_votes = np.array([], np.str_), np.empty((len(labeller.sources), 0), np.int8)
    if gold:
        own, quoted = (texts.to_arrow() for texts in clean(Strings.of(gold.texts)))
        messages = gold.signals.append_column("text", own).append_column("quoted", quoted)
        texts = split(messages, labeller).texts
        labels, gold_votes = (
            np.array(gold.labels),
            labeller.decide(texts).votes[:, ~texts.is_quoted],
        )
    lines = []
    for number, source in enumerate(labeller.sources):
        if not any(counts.votes[number]) and not (gold_votes[number] >= 0).any():
            continue
        for name in source.classes:
            at = labeller.classes.index(name)
            votes, judged = counts.votes[number][at], labels[gold_votes[number] == at]
            coverage = votes / max(1, counts.with_text + counts.quoted)
            line = SourceLine(source.name, name, votes, coverage, counts.conflicts[number][at])
            if name in labels:  # Gold of other classes says nothing about this one.
                line.gold_rows, line.gold_agrees = len(judged), int((judged == name).sum())
            lines.append(line)
    return lines


def add_up(counts: Iterable[VoteCounts]) -> VoteCounts:
    """The counts of several tables together."""
    fields = zip(*map(msgspec.structs.astuple, counts), strict=True)
    return VoteCounts(*(np.sum(values, axis=0).tolist() for values in fields))
