"""Writing the candidates of a table of messages, for whichever stage has that table at hand."""

from pathlib import Path

import msgspec
import pyarrow as pa

from weibo_weak.datasets import DISTANT, MESSAGES, MessagesDetails
from weibo_weak.labelling.candidates import find_candidates
from weibo_weak.labelling.labeller import Labeller
from weibo_weak.labelling.limits import Limits, are_within
from weibo_weak.labelling.sample import KEY_COLUMNS
from weibo_weak.recipe import Recipe
from weibo_weak.store.buckets import write_buckets
from weibo_weak.store.columns import stored_names
from weibo_weak.store.manifest import digest
from weibo_weak.store.tasks import Outcome, Stored

# How the name of a file ends if it has only the keys of candidates that are beyond the limits.
SURPLUS = "-keys"


def is_surplus(file: Stored) -> bool:
    """Whether a file of candidates has only their keys."""
    return file.path.stem.endswith(SURPLUS)


class Extraction:
    """How a recipe takes candidates from a dump. `dump` is None until all of it has been read.

    Attributes:
        is_ready: False if the classes are those of the dump's scores, and are not known yet.
        identity: Changes whenever the candidates of the same messages would.
    """

    def __init__(self, recipe: Recipe, dump: MessagesDetails | None = None) -> None:
        self.labeller = Labeller(recipe, dump)
        self.kept = (
            dump.kept
            if dump
            else stored_names(list(dict.fromkeys(recipe.ingest.keep)), MESSAGES.columns)
        )
        has_scores = "scores" in recipe.label.sources
        self.is_ready = dump is not None or not has_scores
        # The size of the sample has no bearing on which texts are candidates.
        unsized = msgspec.structs.replace(
            recipe.label,
            lexicon="",
            per_class=1,
            balance=True,
            unlabelled=min(recipe.label.unlabelled, 1),
            min_coverage=0,
        )
        coding = [dump and dump.score_labels, recipe.ingest.positive] if has_scores else None
        lexicon = digest(self.labeller.lexicon)
        self.identity = digest([DISTANT.revision, unsized, lexicon, coding, self.kept])

    def write(
        self, messages: pa.Table, path: Path, limits: Limits = None, sifted: int = 0
    ) -> Outcome:
        """Write the candidates by bucket of rank, and count the rest by reason.

        Those beyond `limits` go into a second file, without their texts.
        `messages` must be exactly one part, since undated emoticons are dated by their part.
        """
        rows, chosen, dropped, votes = find_candidates(
            messages.drop_columns("file"), self.kept, self.labeller, sifted
        )
        within = are_within(rows, limits)
        files = {path.name: write_buckets(rows, "rank", path, chosen & within)}
        if (beyond := chosen & ~within).any():
            keys = path.with_name(path.name + SURPLUS)
            files[keys.name] = write_buckets(rows.select(KEY_COLUMNS), "rank", keys, beyond)
        return Outcome(files, dropped, votes)
