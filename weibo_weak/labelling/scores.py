"""Labels from another model's output: its probabilities, or the class that it chose."""

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from weibo_weak.classes import MOST_CLASSES
from weibo_weak.datasets import MessagesDetails
from weibo_weak.errors import InputError
from weibo_weak.labelling.sources import SILENT, Source, Texts, Votes
from weibo_weak.readers.labels import class_names
from weibo_weak.recipe import Recipe
from weibo_weak.text.buffers import Strings
from weibo_weak.text.lexicon import Lexicon
from weibo_weak.text.markup import Flags


class Scores(Source):
    """A text has its likeliest class, and pretraining learns from all its probabilities."""

    name, cue = "scores", "score"
    is_judgement = labels_whole_messages = True

    def __init__(self, recipe: Recipe, lexicon: Lexicon, dump: MessagesDetails) -> None:
        super().__init__(recipe, lexicon, dump)
        if dump.score_error:
            raise InputError(dump.score_error)
        if len(dump.score_labels) > MOST_CLASSES:
            raise InputError(
                f"The dump's scores have more than {MOST_CLASSES} different labels, such as "
                f"{', '.join(dump.score_labels[:3])}. Name the right column with --label-column."
            )
        names = class_names(dump.score_labels, recipe.ingest.positive, "The dump's scores")
        self.classes = tuple(sorted(set(names)))
        self._positions = dict(zip(dump.score_labels, map(self.classes.index, names), strict=True))

    def might_label(self, texts: Strings, messages: pa.Table) -> Flags:
        return (
            np.asarray(messages["scores"].is_valid())
            if self.classes
            else np.zeros(texts.rows, bool)
        )

    def vote(self, texts: Texts) -> Votes:
        if not self.classes:
            return Votes(np.full(texts.plain.rows, SILENT, np.int8))
        scores = texts.messages["scores"].combine_chunks()
        rows, entries = pc.list_parent_indices(scores).to_numpy(), scores.flatten()
        labels = pl.Series(entries.field("label"))
        columns = labels.replace_strict(
            self._positions, default=-1, return_dtype=pl.Int64
        ).to_numpy()
        probabilities = np.zeros((texts.plain.rows, len(self.classes)), np.float32)
        known, values = columns >= 0, entries.field("probability").to_numpy()
        np.add.at(probabilities, (rows[known], columns[known]), values[known])
        totals = probabilities.sum(axis=1, keepdims=True)
        np.divide(probabilities, totals, out=probabilities, where=totals > 0)
        choices = np.where(totals[:, 0] > 0, probabilities.argmax(axis=1), SILENT)
        return Votes(choices.astype(np.int8), probabilities)
