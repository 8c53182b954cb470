"""Beyond which rank a candidate can no longer make the sample, so that only its keys are kept.

Later files only add texts, and so lower these ranks. But they can also spoil a text by giving it
another label, and the user can exclude texts or ask for more. The limits leave a margin for that,
and `label` notices if it was not enough.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from weibo_weak.labelling.labeller import Labeller
from weibo_weak.labelling.sample import KEY_COLUMNS, count_classes, distinct_texts
from weibo_weak.store.buckets import BUCKETS, bucket_pieces
from weibo_weak.text.markup import Flags

# A share of all ranks for each class, and then one for the texts without a label.
Limits: TypeAlias = Sequence[float] | None

_MARGIN = 1.25
# Room for so many texts of a class is always left. A count of fewer would be too rough.
_LEAST_TEXTS = 100_000


def rank_limits(candidates: Sequence[Path], labeller: Labeller) -> Limits:
    """The limits that follow from some files of candidates, judged by their first bucket."""
    if not candidates:
        return None
    pieces = bucket_pieces(candidates, (0, 1), len(KEY_COLUMNS))
    first = count_classes(distinct_texts(pieces, np.empty(0, np.uint64))[0], len(labeller.classes))
    settings = labeller.settings

    def share(wanted: int, in_first: int) -> float:
        return min(1, _MARGIN * max(wanted, _LEAST_TEXTS) / max(1, BUCKETS * in_first))

    # A text that its class has no room for may still fill the unlabelled rows.
    labelled = sum(min(settings.per_class, BUCKETS * texts) for texts in first.classes)
    rest = share(labelled + settings.unlabelled, first.total) if settings.unlabelled else 0
    classes = [max(rest, share(settings.per_class, texts)) for texts in first.classes]
    # A copy without a label adds its emoticons to the row of a copy that has one.
    return [*classes, max(classes, default=rest)]


def are_within(candidates: pa.Table, limits: Limits) -> Flags:
    """Which candidates may still make the sample."""
    if limits is None:
        return np.ones(candidates.num_rows, np.bool_)
    shares = np.take(limits, candidates["label"].fill_null(-1).to_numpy())
    return np.asarray(candidates["rank"].to_numpy() / 2.0**64 <= shares)
