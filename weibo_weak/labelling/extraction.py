"""Writing the candidates of a table of messages, for whichever stage has that table at hand."""

from pathlib import Path

import msgspec
import pyarrow as pa

from weibo_weak.datasets import DISTANT, MESSAGES, MessagesDetails
from weibo_weak.labelling.candidates import find_candidates
from weibo_weak.labelling.labeller import Labeller
from weibo_weak.recipe import Recipe
from weibo_weak.store.buckets import write_buckets
from weibo_weak.store.columns import stored_names
from weibo_weak.store.manifest import digest
from weibo_weak.store.tasks import Outcome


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

    def write(self, messages: pa.Table, path: Path) -> Outcome:
        """Write the candidates by bucket of rank, and count the rest by reason.

        `messages` must be exactly one part, since undated emoticons are dated by their part.
        """
        rows, dropped, votes = find_candidates(
            messages.drop_columns("file"), self.kept, self.labeller
        )
        return Outcome({path.name: write_buckets(rows, "rank", path)}, dropped, votes)
