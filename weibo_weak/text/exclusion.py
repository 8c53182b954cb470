"""The texts of files that nothing may be learnt from, as hashes."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from weibo_weak.readers.gold import read_texts
from weibo_weak.recipe import IngestSettings, PathLike, as_paths
from weibo_weak.text.identity import Hashes, gold_identities, identify
from weibo_weak.text.plain import from_raw

Files = PathLike | Iterable[PathLike] | None


def excluded_loose_keys(files: Files, settings: IngestSettings, gold: Files = None) -> Hashes:
    """What no distant row may match: each message, and each part of its chain."""
    return _distinct(
        identify(from_raw(texts, apart=apart).texts).loose_keys
        for texts in _texts(files, gold, settings)
        for apart in (False, True)
    )


def excluded_identities(files: Files, settings: IngestSettings, gold: Files = None) -> Hashes:
    """What no gold row may match."""
    return _distinct(map(gold_identities, _texts(files, gold, settings)))


def _texts(files: Files, gold: Files, settings: IngestSettings) -> Iterator[pa.LargeStringArray]:
    """Every row of `files` must be readable. `gold` may lose rows, as it does in fine-tuning."""
    yield from (read_texts(path, settings) for path in as_paths(files))
    yield from (read_texts(path, settings, is_gold=True) for path in as_paths(gold))


def _distinct(hashes: Iterable[Hashes]) -> Hashes:
    return np.unique(np.concatenate([np.empty(0, np.uint64), *hashes]))
