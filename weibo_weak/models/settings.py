"""Refusing a setting that would have no effect on the model at hand."""

from collections.abc import Iterable
from typing import Any

from weibo_weak.errors import RecipeError
from weibo_weak.models.kinds import KINDS, kind_for
from weibo_weak.models.network import Network
from weibo_weak.recipe import Recipe

_SHAPE = ("pretrain.hidden", "pretrain.width", "pretrain.emoticons")


def check_settings(kind: type[Network], recipe: Recipe, *tables: str) -> None:
    """Refuse a key of `tables` that is not at its default, and that only other kinds read."""
    for key in sorted({key for each in KINDS.values() for key in each.own_settings}):
        is_changed = _value(recipe, key) != _value(Recipe(), key)
        if key.partition(".")[0] in tables and is_changed and key not in kind.own_settings:
            readers = [each.name for each in KINDS.values() if key in each.own_settings]
            raise RecipeError(
                f"{key} has no effect on a {kind.name} model, only on a {' or '.join(readers)} "
                "one. Leave it out."
            )


def check_same_network(start: Recipe, recipe: Recipe) -> None:
    """Refuse to go on pretraining with a recipe for another network than the start's."""
    had, wanted = (kind_for(each.pretrain) for each in (start, recipe))
    differences = [f"is {had.name}, not {wanted.name}"] if had is not wanted else []
    differences += [
        f"has {key} = {_value(start, key)}"
        for key in _SHAPE
        if _value(start, key) != _value(recipe, key)
    ]
    if differences:
        raise RecipeError(
            f"The model to go on from {differences[0]}. Leave the recipe out to use its own."
        )


def check_not_fixed(start: Recipe, recipe: Recipe, keys: Iterable[str]) -> None:
    """Refuse a change, among the `keys` that a user set, to what was settled in pretraining."""
    for key in keys:
        is_fixed = key.partition(".")[0] in ("label", "segment", "vocab", "pretrain")
        if is_fixed and _value(start, key) != _value(recipe, key):
            raise RecipeError(
                f"{key} cannot change in fine-tuning, because the starting model was pretrained "
                "with it. To change it, use run, which needs no dump, or pretrain again."
            )


def _value(recipe: Recipe, key: str) -> Any:
    table, _, name = key.partition(".")
    return getattr(getattr(recipe, table), name)
