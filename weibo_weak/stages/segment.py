"""The `segment` stage: the same rows, with their `tokens`."""

from pathlib import Path
from typing import Any

import msgspec

from weibo_weak.datasets import DISTANT, MESSAGE_TOKENS, MESSAGES, TOKENS, Folder
from weibo_weak.recipe import PathLike, RecipeLike, load_recipe
from weibo_weak.store.manifest import Manifest, digest
from weibo_weak.store.parts import read_part, write_part
from weibo_weak.store.runtime import Runtime
from weibo_weak.store.tasks import Outcome, Stored, Task
from weibo_weak.store.workspace import Workspace
from weibo_weak.text.buffers import Strings
from weibo_weak.text.dictionary import read_user_words
from weibo_weak.text.segmenter import tokenize


def segment(
    rows: PathLike, out: PathLike, *, recipe: RecipeLike = None, runtime: Runtime | None = None
) -> Manifest:
    """Cut the `text` of distant rows, or of messages, into words."""
    is_distant = Manifest.read(Path(rows), DISTANT.kind, MESSAGES.kind).kind == DISTANT.kind
    user_words = read_user_words(load_recipe(recipe).segment.dictionaries, is_distant)
    source: Folder[Any] = DISTANT.open(rows) if is_distant else MESSAGES.open(rows)
    details, parts = None, source.parts
    if is_distant:
        text = msgspec.structs.replace(source.details.text, user_words=user_words)
        details = msgspec.structs.replace(source.details, text=text)
    inputs = {**source.as_input(), "dictionaries": digest(user_words)}

    def make(space: Workspace) -> Manifest:
        tasks = [
            Task(_segment, (part, user_words), [part.part.checksum, inputs["dictionaries"]])
            for part in parts
        ]
        receipts = space.run(tasks, "segment")
        return space.publish(
            [receipt.files[0] for receipt in receipts],
            notes=[f"{sum(receipt.counts['tokens'] for receipt in receipts):,} tokens."],
            details=details,
        )

    made = TOKENS if is_distant else MESSAGE_TOKENS
    return made.workspace(out, {}, inputs, runtime, [Path(rows)]).build(make)


def _segment(folder: Path, part: Stored, user_words: str) -> Outcome:
    table = read_part(part)
    tokens = tokenize(Strings.of(table["text"]), user_words)
    rows = write_part(table.append_column("tokens", tokens.to_arrow()), folder / "rows", ["label"])
    return Outcome({"rows": rows}, {"tokens": tokens.items.rows})
