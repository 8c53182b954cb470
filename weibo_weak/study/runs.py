"""The finished stages of a run, as far as they still belong together."""

from pathlib import Path

import msgspec

from weibo_weak.datasets import DISTANT, MESSAGES, SHARDS, STAGES, TOKENS, VOCABULARY
from weibo_weak.errors import StoreError
from weibo_weak.store.folders import write_file
from weibo_weak.store.manifest import MANIFEST, Manifest

_FOLDERS = [place.folder for place in STAGES.values()]


def finished_stages(run: Path) -> dict[str, Manifest]:
    """The manifest of each finished folder, by the folder's name."""
    found = {
        name: Manifest.read(run / name) for name in _FOLDERS if (run / name / MANIFEST).exists()
    }
    if not found:
        state = "no finished stage in it" if run.exists() else "no such folder"
        raise StoreError(f"{run}: {state}. Name the folder that weibo-weak run was given as --out.")
    return found


def current_stages(stages: dict[str, Manifest]) -> dict[str, Manifest]:
    """`stages` up to the first that was made from an earlier state of the one before it."""
    current: dict[str, Manifest] = {}
    before = None
    start = stages.get(STAGES["pretrain"].folder)
    if start and SHARDS.kind not in start.inputs:
        # It was made without distant rows, so any that are there belong to an earlier run.
        unused = {DISTANT.kind, TOKENS.kind, VOCABULARY.kind, SHARDS.kind, MESSAGES.kind} - set(
            start.inputs
        )
        stages = {name: each for name, each in stages.items() if each.kind not in unused}
    for name in _FOLDERS:
        manifest = stages.get(name)
        if manifest and before and manifest.inputs.get(before.kind) != before.fingerprint():
            break
        if manifest:
            current[name] = manifest
        before = manifest
    return current


def write_json(path: Path, value: object) -> None:
    """Write `value` as indented JSON."""
    write_file(path, msgspec.json.format(msgspec.json.encode(value)))
