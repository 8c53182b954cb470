"""What the `label` stage says: why it refuses a dump, and the notes of its summary."""

from collections.abc import Mapping

from weibo_weak.datasets import Folder, MessagesDetails
from weibo_weak.errors import InputError, NoWeakLabels
from weibo_weak.labelling.labeller import Labeller
from weibo_weak.labelling.statistics import VoteCounts

# A remnant is so much weaker a sign that the dump still has its emoticons.
_REMNANT_WEIGHT = 0.1
_LIKELY_CRAWLER = (
    "The likely cause is a crawler that keeps only page text and drops the emoticon pictures. "
    "weibo-crawler keeps them with `remove_html_tag: 0`; so does nghuyong/WeiboSpider."
)


def check_votes(dump: Folder[MessagesDetails], counts: VoteCounts, labeller: Labeller) -> None:
    """Refuse a dump without texts, or one whose only cues are the few that a crawler left."""
    settings = labeller.settings
    cued = [sum(votes) + n for votes, n in zip(counts.votes, counts.undecided, strict=True)]
    if not counts.with_text and not any(cued):
        window = " in the date window" if settings.since or settings.until else ""
        raise InputError(f"{dump.path}: no message{window} has any text to label.")
    for source, votes in zip(labeller.sources, counts.votes, strict=True):
        source.check(dict(zip(labeller.classes, votes, strict=True)))
    pictures = [n for source, n in zip(labeller.sources, cued, strict=True) if source.uses_pictures]
    found = sum(pictures)
    is_enough = (
        found - (1 - _REMNANT_WEIGHT) * counts.remnants >= settings.min_coverage * counts.with_text
    )
    if pictures and found == sum(cued) and not is_enough:
        advice = " ".join(dump.details.emoticon_hints) or _LIKELY_CRAWLER
        raise NoWeakLabels(
            f"{dump.path}: almost no emoticons or emoji. Only {found:,} of {counts.with_text:,} "
            "messages have one of the lexicon, and a model trained on such a remnant would "
            f"mislead. {advice} If the messages really were written so, lower label.min_coverage. "
            + _other_sources(dump)
        )


def check_classes(
    dump: Folder[MessagesDetails], available: Mapping[str, int], dropped: Mapping[str, int]
) -> None:
    """Refuse a sample of fewer than two classes."""
    if sum(map(bool, available.values())) >= 2:
        return
    empty = [name for name, rows in available.items() if not rows]
    reasons = ", ".join(f"{reason}: {count:,}" for reason, count in dropped.items() if count)
    problem = f"the {empty[0]} class is empty" if empty else "fewer than two classes"
    raise NoWeakLabels(
        f"{dump.path}: {problem} (texts: {_listed(available) or 'none'}; dropped for "
        f"{reasons or 'no reason'}). Add messages with such cues, or widen the lexicon. "
        + " ".join([*dump.details.emoticon_hints, _other_sources(dump)])
    )


def _other_sources(dump: Folder[MessagesDetails]) -> str:
    if dump.details.score_labels:
        return "To learn from the dump's own labels or scores, set label.sources=scores."
    return "label.sources can also take labels from your own rules, or from another model's scores."


def sample_notes(
    available: Mapping[str, int],
    classes: Mapping[str, int],
    unlabelled: int,
    quoted: int,
    asked: int,
) -> list[str]:
    """The sizes of the classes, and why they are what they are."""
    notes = [_listed(classes) + (f", {unlabelled:,} unlabelled." if unlabelled else ".")]
    largest = max(classes.values())
    if largest < min(asked, max(available.values())):
        notes.append(
            f"Short of label.per_class = {asked:,}: there are {_listed(available)} texts, so the "
            f"classes are balanced at {largest:,}."
        )
    if empty := [name for name, rows in classes.items() if not rows]:
        notes.append(f"No text was labelled {', '.join(empty)}.")
    if quoted:
        notes.append(f"The rows in include {quoted:,} quoted posts with cues of their own.")
    return notes


def _listed(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)
