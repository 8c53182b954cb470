"""From distant rows to a model of the kind that the recipe names."""

import msgspec
import numpy as np

from weibo_weak.errors import TrainingError
from weibo_weak.history import History
from weibo_weak.models.kinds import kind_for
from weibo_weak.models.model import Model
from weibo_weak.models.network import Pretraining
from weibo_weak.models.settings import check_same_network, check_settings
from weibo_weak.models.untrained import starts_from_ready
from weibo_weak.recipe import Recipe, load_recipe


def pretrain_model(job: Pretraining, recipe: Recipe) -> Model:
    """The model with the best check. It records `recipe`."""
    shards, start = job.shards, job.start
    kind = kind_for(job.settings)
    check_settings(kind, recipe, "pretrain")
    if start:
        start.check_trainable()
        check_same_network(start.recipe, recipe)
    if start and start.classes != shards.classes:
        raise TrainingError(
            f"The model has the classes {', '.join(start.classes)}, and {shards.folder} has "
            f"{', '.join(shards.classes)}. Pretraining can go on only with the same classes. "
            "The default recipe starts from ready by itself, without --from."
        )
    if start and start.history.finetune and starts_from_ready(start.recipe):
        raise TrainingError(
            "Pretraining would lose what this model has learnt from gold. Go on from the "
            "pretrained model, and fine-tune again."
        )
    if start and not start.network.was_pretrained_on(shards.vocabulary, start.vocabulary):
        raise TrainingError(shards.other_vocabulary())
    vocabulary, network, temperature, history = kind.pretrain(job)
    # This run's fine-tuning settings are no input of this stage, so they could go stale here.
    usual = load_recipe(kind.usual_recipe).finetune
    recipe = msgspec.structs.replace(recipe, pretrain=job.settings, finetune=usual)
    learnt = start.seen if start else np.empty(0, np.uint64)
    return Model(
        vocabulary.shareable(),
        network,
        shards.classes,
        recipe,
        temperature,
        learnt,
        History(history),
    )
