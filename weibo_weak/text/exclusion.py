"""The texts of files that nothing may be learnt from, as hashes."""

from collections.abc import Iterable

import numpy as np

from weibo_weak.readers.gold import read_texts
from weibo_weak.recipe import IngestSettings, PathLike, as_paths
from weibo_weak.text.identity import Hashes, gold_identities, identify
from weibo_weak.text.plain import from_raw

Files = PathLike | Iterable[PathLike] | None


def excluded_loose_keys(files: Files, settings: IngestSettings) -> Hashes:
    """What no distant row may match: each message, and each part of its chain."""
    columns = (read_texts(path, settings) for path in as_paths(files))
    return _distinct(
        identify(from_raw(texts, apart=apart).texts).loose_keys
        for texts in columns
        for apart in (False, True)
    )


def excluded_identities(files: Files, settings: IngestSettings) -> Hashes:
    """What no gold row may match."""
    return _distinct(gold_identities(read_texts(path, settings)) for path in as_paths(files))


def _distinct(hashes: Iterable[Hashes]) -> Hashes:
    return np.unique(np.concatenate([np.empty(0, np.uint64), *hashes]))
