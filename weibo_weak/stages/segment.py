"""The `segment` stage: the same rows, with their `tokens`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from weibo_weak.datasets import DISTANT, ENCODED, MESSAGE_TOKENS, MESSAGES, TOKENS, Folder
from weibo_weak.models.kinds import kind_for
from weibo_weak.recipe import PathLike, RecipeLike, load_recipe
from weibo_weak.store.columns import stored_names
from weibo_weak.store.manifest import Manifest, digest
from weibo_weak.store.parts import take_part, write_part
from weibo_weak.store.recent import RecentParts
from weibo_weak.store.runtime import Runtime
from weibo_weak.store.tasks import Outcome, Stored, Task
from weibo_weak.store.workspace import Workspace
from weibo_weak.text.buffers import StringLists, Strings
from weibo_weak.text.dictionary import read_user_words
from weibo_weak.text.segmenter import tokenize


def segment(
    rows: PathLike, out: PathLike, *, recipe: RecipeLike = None, runtime: Runtime | None = None
) -> Manifest:
    """Cut the `text` of distant rows, or of messages, into words.

    Distant rows are folded first, if the recipe's network reads word order.
    """
    is_distant = Manifest.read(Path(rows), DISTANT.kind, MESSAGES.kind).kind == DISTANT.kind
    loaded = load_recipe(recipe)
    user_words = read_user_words(loaded.segment.dictionaries, is_distant)
    source: Folder[Any] = DISTANT.open(rows) if is_distant else MESSAGES.open(rows)
    details, parts = None, source.parts
    cut: Callable[[Strings], StringLists] = partial(tokenize, user_words=user_words)
    inputs = {**source.as_input(), "dictionaries": digest(user_words)}
    if is_distant:
        text = msgspec.structs.replace(source.details.text, user_words=user_words)
        if kind_for(loaded.pretrain).reads_order:
            text = text.for_word_order()
            inputs["folding and grammar"] = digest([text.folding, text.grammar])
        details, cut = msgspec.structs.replace(source.details, text=text), text.cut
    how = [inputs["dictionaries"], inputs.get("folding and grammar")]

    def make(space: Workspace) -> Manifest:
        recent = space.runtime.recent
        tasks = [Task(_segment, (part, cut, recent), [part.part.checksum, how]) for part in parts]
        receipts = space.run(tasks, "segment")
        return space.publish(
            [receipt.files[0] for receipt in receipts],
            notes=[f"{sum(receipt.counts['tokens'] for receipt in receipts):,} tokens."],
            details=details,
        )

    made = TOKENS if is_distant else MESSAGE_TOKENS
    return made.workspace(out, {}, inputs, runtime, [Path(rows)]).build(make)


def _segment(
    folder: Path, part: Stored, cut: Callable[[Strings], StringLists], recent: RecentParts
) -> Outcome:
    table = take_part(part, recent)
    tokens = cut(Strings.of(table["text"]))
    table = table.rename_columns(stored_names(table.column_names, ["tokens"]))
    table = table.append_column("tokens", tokens.to_arrow())
    written = write_part(table, folder / "rows", ["label", "labelled_by"])
    recent.add(written.checksum, table.select([n for n in ENCODED if n in table.column_names]))
    return Outcome({"rows": written}, {"tokens": tokens.items.rows})
