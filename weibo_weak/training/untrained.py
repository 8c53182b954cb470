"""A model that has seen no distant rows: the start of training on gold alone."""

import numpy as np

from weibo_weak.classes import POLARITIES
from weibo_weak.errors import InputError
from weibo_weak.model.model import Model
from weibo_weak.network.networks import Deep, Shallow
from weibo_weak.recipe import Recipe
from weibo_weak.text.dictionary import read_user_words
from weibo_weak.text.lexicon import Lexicon
from weibo_weak.text.vocabulary import TextSettings, Vocabulary, count_features, with_kind_names
from weibo_weak.training.emoticons import with_emoticons
from weibo_weak.training.gold import GoldRows
from weibo_weak.training.pretrain import new_layers


def untrained_model(recipe: Recipe, gold: GoldRows) -> Model:
    """Random ReLU layers over the commonest features of `gold`, or a skip path of zeros."""
    user_words = read_user_words(recipe.segment.dictionaries, lower=True)
    text = TextSettings(Lexicon.load(recipe.label.lexicon), user_words, recipe.vocab.features)
    counted = count_features(text.segment(gold.texts), text.features, np.zeros(len(gold)))
    if not counted.num_rows:
        raise InputError(
            "The gold texts have no words. Only a pretrained model can go by emoticons alone."
        )
    common = counted.sort_by([("documents", "descending"), ("token", "ascending")])
    vocabulary = Vocabulary(with_kind_names(common[: recipe.vocab.size]), text)
    if recipe.pretrain.activation == "relu":
        network = Deep(new_layers(recipe.pretrain, len(vocabulary)).tensors())
        return Model(vocabulary, network, POLARITIES, recipe)
    zeros = Shallow({"skip.weight": np.zeros((len(vocabulary), 2)), "skip.bias": np.zeros(2)})
    return Model(*with_emoticons(vocabulary, zeros), POLARITIES, recipe)
