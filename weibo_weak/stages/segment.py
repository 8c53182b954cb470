"""The `segment` stage: the same rows, with their `tokens`."""

from pathlib import Path

import msgspec

from weibo_weak.recipe import PathLike, RecipeLike, load_recipe
from weibo_weak.store.manifest import Manifest, digest
from weibo_weak.store.parts import open_folder, read_part, write_part
from weibo_weak.store.runtime import Runtime
from weibo_weak.store.tasks import Outcome, Stored, Task
from weibo_weak.store.workspace import Workspace
from weibo_weak.text.buffers import Strings
from weibo_weak.text.dictionary import read_user_words
from weibo_weak.text.segmenter import tokenize
from weibo_weak.text.vocabulary import TextSettings


def segment(
    rows: PathLike, out: PathLike, *, recipe: RecipeLike = None, runtime: Runtime | None = None
) -> Manifest:
    """Cut the `text` of distant rows, or of messages, into words."""
    source, parts = open_folder(rows, "distant", "messages")
    user_words = read_user_words(load_recipe(recipe).segment.dictionaries, source.kind == "distant")
    details = {}
    if source.kind == "distant":
        text = msgspec.structs.replace(TextSettings.of(source), user_words=user_words)
        details = {**source.details, "text": text}
    inputs = {source.kind: source.fingerprint(), "dictionaries": digest(user_words)}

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

    kind = "tokens" if source.kind == "distant" else "message tokens"
    return Workspace(out, kind, {}, inputs, runtime, [Path(rows)]).build(make)


def _segment(folder: Path, part: Stored, user_words: str) -> Outcome:
    table = read_part(part)
    tokens = tokenize(Strings.of(table["text"]), user_words)
    rows = write_part(table.append_column("tokens", tokens.to_arrow()), folder / "rows", ["label"])
    return Outcome({"rows": rows}, {"tokens": tokens.items.rows})
