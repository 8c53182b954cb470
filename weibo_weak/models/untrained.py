"""A model that has seen no distant rows: the start of training on gold alone."""

import msgspec
import numpy as np

from weibo_weak.classes import POLARITIES
from weibo_weak.errors import InputError
from weibo_weak.labelling.labeller import Labeller
from weibo_weak.models.kinds import kind_for
from weibo_weak.models.model import Model
from weibo_weak.recipe import Recipe
from weibo_weak.text.dictionary import read_user_words
from weibo_weak.text.privacy import without_long_numbers
from weibo_weak.text.vocabulary import Vocabulary, count_features, with_kind_names
from weibo_weak.training.gold import GoldRows


def untrained_model(recipe: Recipe, gold: GoldRows) -> Model:
    """A network of the recipe's kind over the commonest features of `gold`."""
    user_words = read_user_words(recipe.segment.dictionaries, lower=True)
    text = msgspec.structs.replace(
        Labeller(recipe).text, user_words=user_words, features=recipe.vocab.features
    )
    counted = count_features(text.segment(gold.anonymous_texts), text.features, np.zeros(len(gold)))
    counted = without_long_numbers(counted)
    if not counted.num_rows:
        raise InputError(
            "The gold texts have no words. Only a pretrained model can go by emoticons alone."
        )
    common = counted.sort_by([("documents", "descending"), ("token", "ascending")])
    vocabulary = Vocabulary(with_kind_names(common[: recipe.vocab.size]), text)
    return Model(
        *kind_for(recipe.pretrain).untrained(vocabulary, recipe.pretrain), POLARITIES, recipe
    )
