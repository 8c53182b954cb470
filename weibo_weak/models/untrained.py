"""A model that has seen no distant rows: the start of training on gold alone."""

import msgspec
import numpy as np

from weibo_weak.classes import POLARITIES
from weibo_weak.errors import InputError
from weibo_weak.history import History
from weibo_weak.labelling.labeller import Labeller
from weibo_weak.models.joint import Joint
from weibo_weak.models.kinds import kind_for
from weibo_weak.models.model import Model
from weibo_weak.recipe import Recipe, load_recipe
from weibo_weak.text.dictionary import read_user_words
from weibo_weak.text.privacy import without_long_numbers
from weibo_weak.text.settings import TextSettings
from weibo_weak.text.vocabulary import Vocabulary, count_features, with_kind_names
from weibo_weak.training.gold import GoldRows


def starts_from_ready(recipe: Recipe) -> bool:
    """Whether the recipe gives a usable model even with no distant rows and no gold."""
    return kind_for(recipe.pretrain) is Joint


def text_settings(recipe: Recipe) -> TextSettings:
    """What the recipe's data stages would have recorded."""
    user_words = read_user_words(recipe.segment.dictionaries, lower=True)
    return msgspec.structs.replace(
        Labeller(recipe).text, user_words=user_words, features=recipe.vocab.features
    )


def untrained_model(recipe: Recipe, gold: GoldRows | None = None) -> Model:
    """The ready model, or else a network of the recipe's kind over the features of `gold`."""
    text = text_settings(recipe)
    counted = Vocabulary.empty(text)
    if gold and not starts_from_ready(recipe):
        counted = _commonest(gold, text, recipe.vocab.size)
    vocabulary, network, temperature, history = kind_for(recipe.pretrain).untrained(
        counted, recipe.pretrain
    )
    usual = load_recipe(network.usual_recipe).finetune
    recipe = msgspec.structs.replace(recipe, finetune=usual)
    return Model(vocabulary, network, POLARITIES, recipe, temperature, history=History(history))


def _commonest(gold: GoldRows, text: TextSettings, size: int) -> Vocabulary:
    rows = text.segment(gold.anonymous_texts)
    counted = without_long_numbers(count_features(rows, text.features, np.zeros(len(gold))))
    if not counted.num_rows:
        raise InputError(
            "The gold texts have no words. Only a pretrained model can go by emoticons alone."
        )
    common = counted.sort_by([("documents", "descending"), ("token", "ascending")])
    return Vocabulary(with_kind_names(common[:size]), text)
