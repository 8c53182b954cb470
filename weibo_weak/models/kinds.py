"""The kinds of model. A new kind is one more line here."""

from weibo_weak.errors import RecipeError
from weibo_weak.models.joint import Joint
from weibo_weak.models.linear import Linear
from weibo_weak.models.network import Network
from weibo_weak.models.relu import Relu
from weibo_weak.models.word_order import WordOrder
from weibo_weak.recipe import PretrainSettings

_NETWORKS: list[type[Network]] = [
    Joint,
    Linear,
    Relu,
    WordOrder,
]
KINDS = {kind.name: kind for kind in _NETWORKS}
_BAG = "bag"


def kind_for(settings: PretrainSettings) -> type[Network]:
    """The kind that a recipe asks for. A `bag` network is named by its activation.

    A linear one is joined to the ready model, unless `pretrain.ready` is off.
    """
    name = settings.activation if settings.network == _BAG else settings.network
    if name == Linear.name and settings.ready:
        name = Joint.name
    if name not in KINDS:
        raise RecipeError(f"pretrain.network: there is no `{name}`. Give {', '.join(KINDS)}.")
    return KINDS[name]
