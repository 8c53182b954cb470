"""The `label` stage: from messages to a balanced, shuffled, distinct sample of distant rows."""

from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np

from weibo_weak.classes import NEGATIVE, POSITIVE
from weibo_weak.datasets import DISTANT, MESSAGES, DistantDetails, MessagesDetails
from weibo_weak.errors import InputError
from weibo_weak.recipe import LabelSettings, PathLike, RecipeLike, load_recipe
from weibo_weak.stages.label.candidates import extract
from weibo_weak.stages.label.sample import (
    PART_ROWS,
    Quota,
    Range,
    lowest_ranks,
    share_out,
    shuffle,
    tally,
)
from weibo_weak.store.buckets import bucket_ranges
from weibo_weak.store.manifest import Manifest, digest
from weibo_weak.store.runtime import Runtime
from weibo_weak.store.tasks import Receipt, Task
from weibo_weak.store.workspace import Workspace, total_counts
from weibo_weak.text.exclusion import Files, excluded_loose_keys
from weibo_weak.text.identity import Hashes
from weibo_weak.text.lexicon import Lexicon
from weibo_weak.text.settings import TextSettings

_MOST_STARS = 5
# Not in the manifest, since other excluded texts need not make later stages out of date.
EXCLUDED_FILE = "excluded.bin"


def label(
    messages: PathLike,
    out: PathLike,
    *,
    exclude: Files = None,
    gists: Hashes | None = None,
    recipe: RecipeLike = None,
    runtime: Runtime | None = None,
) -> Manifest:
    """Label messages by their emoticons or stars, and sample equal classes.

    No text of the files in `exclude`, nor any part of one's chain, reaches the sample. Nor
    does one with any of `gists`, the hashes that an earlier call left in `excluded.bin`.
    """
    loaded = load_recipe(recipe)
    settings, lexicon = loaded.label, Lexicon.load(loaded.label.lexicon)
    opened = MESSAGES.open(messages)
    source, parts = opened.details, opened.parts
    excluded = excluded_loose_keys(exclude, loaded.ingest)
    if gists is not None:
        excluded = np.union1d(excluded, gists)
    inputs = {
        **opened.as_input(),
        "lexicon": digest(lexicon),
        "excluded texts": digest(excluded.tobytes()),
    }
    # The size of the sample has no bearing on which texts are candidates.
    rules = msgspec.structs.replace(
        settings, lexicon="", per_class=1, unlabelled=min(settings.unlabelled, 1)
    )

    def make(space: Workspace) -> Manifest:
        extracted = space.run(
            [Task(extract, (p, rules, lexicon), [p.part.checksum, rules, lexicon]) for p in parts],
            "label: emoticons",
        )
        _check_signal(messages, source, extracted, settings)
        files = [receipt.files[0] for receipt in extracted]
        paths = [file.path for file in files]
        rows = sum(file.part.rows for file in files)
        ranges = [Range(paths, buckets, excluded) for buckets in bucket_ranges(rows, 200_000)]
        pool = digest([[file.part.checksum for file in files], inputs])
        tallied = space.run(
            [Task(tally, (r,), [pool, r.buckets]) for r in ranges], "label: repeats"
        )
        found = [Quota(*receipt.data) for receipt in tallied]
        available = Quota(*np.sum(found, axis=0).tolist())
        dropped = total_counts([*extracted, *tallied])
        _check_classes(messages, source, available, dropped)
        quotas = share_out(found, settings)
        sampled = space.run(
            [
                Task(lowest_ranks, (ranks, quota, lexicon), [pool, ranks.buckets, quota])
                for ranks, quota in zip(ranges, quotas, strict=True)
                if any(quota)
            ],
            "label: sample",
        )
        chosen = [receipt.files[0].path for receipt in sampled]
        kept = sum(receipt.files[0].part.rows for receipt in sampled)
        shuffled = space.run(
            [
                Task(shuffle, (chosen, buckets), [pool, quotas, buckets])
                for buckets in bucket_ranges(kept, PART_ROWS)
            ],
            "label: shuffle",
        )
        per_class = sum(quota.positive for quota in quotas)
        quoted = sum(receipt.data["quoted"] for receipt in extracted)
        classes = {NEGATIVE: per_class, POSITIVE: per_class, "unlabelled": kept - 2 * per_class}
        (space.folder / EXCLUDED_FILE).write_bytes(excluded.tobytes())
        return space.publish(
            [file for receipt in shuffled for file in receipt.files],
            dropped={**dropped, "beyond the sample": sum(available) - kept},
            notes=_notes(settings, available, classes, quoted),
            details=DistantDetails(
                TextSettings(lexicon),
                {NEGATIVE: per_class, POSITIVE: per_class},
                classes["unlabelled"],
            ),
        )

    return DISTANT.workspace(out, settings, inputs, runtime, [Path(messages)]).build(make)


def _advice(source: MessagesDetails) -> str:
    hints = source.emoticon_hints or [
        "The likely cause is a crawler that keeps only page text and drops the emoticon pictures. "
        "weibo-crawler keeps them with `remove_html_tag: 0`; so does nghuyong/WeiboSpider."
    ]
    return " ".join(hints)


def _check_signal(
    folder: PathLike, source: MessagesDetails, extracted: Sequence[Receipt], settings: LabelSettings
) -> None:
    worded, living, known = (
        sum(receipt.data[name] for receipt in extracted) for name in ("worded", "living", "known")
    )
    if worded == 0 and known == 0:
        window = " in the date window" if settings.since or settings.until else ""
        raise InputError(f"{folder}: no message{window} has any text to label.")
    # Retired and traditional names outlive a lost picture, so it takes far more of them.
    if max(living, known / 10) < settings.min_coverage * worded:
        raise InputError(
            f"{folder}: almost no emoticons. Only {known:,} of {worded:,} messages have one of the "
            f"lexicon, and a model trained on such a remnant would mislead. {_advice(source)} "
            "If the messages really were written so, lower label.min_coverage."
        )
    stars = max(receipt.data["stars"] for receipt in extracted)
    if stars > _MOST_STARS and settings.positive_stars == LabelSettings().positive_stars:
        raise InputError(
            f"{folder}: ratings go up to {stars:g}, not {_MOST_STARS}. Give their scale with "
            "label.negative_stars and label.positive_stars."
        )


def _check_classes(
    folder: PathLike, source: MessagesDetails, available: Quota, dropped: dict[str, int]
) -> None:
    if available.negative and available.positive:
        return
    reasons = ", ".join(f"{reason}: {count:,}" for reason, count in dropped.items() if count)
    raise InputError(
        f"{folder}: the {POSITIVE if available.negative else NEGATIVE} class is empty "
        f"({available.positive:,} positive and {available.negative:,} negative messages; dropped "
        f"for {reasons or 'no reason'}). Add messages with such emoticons, or widen the lexicon. "
        + " ".join(source.emoticon_hints)
    )


def _notes(
    settings: LabelSettings, available: Quota, classes: dict[str, int], quoted: int
) -> list[str]:
    per_class = classes[POSITIVE]
    notes = [", ".join(f"{count:,} {name}" for name, count in classes.items() if count) + "."]
    if per_class < settings.per_class:
        notes.append(
            f"Short of label.per_class = {settings.per_class:,}: there are {available.positive:,} "
            f"positive and {available.negative:,} negative texts, so the classes are balanced "
            f"at {per_class:,}."
        )
    if quoted:
        notes.append(f"The rows in include {quoted:,} quoted parts with emoticons of their own.")
    return notes
