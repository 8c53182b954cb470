"""Recipes: every setting of every stage, typed. The defaults are the default recipe."""

import difflib
import re
import tomllib
from collections.abc import Iterable, Mapping
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias

import msgspec
from msgspec import Meta

from weibo_weak.errors import RecipeError

Count = Annotated[int, Meta(ge=1, le=10**15)]
Rate = Annotated[float, Meta(gt=0, le=1e12)]
Penalty = Annotated[float, Meta(ge=0, le=1e12)]
Share = Annotated[float, Meta(ge=0, lt=1)]
Seed = Annotated[int, Meta(ge=0, lt=2**32)]
Feature = Literal["word", "word_pair", "character", "character_pair"]
Shares: TypeAlias = Literal["auto", "gold", "even"] | dict[str, Rate]
PathLike: TypeAlias = str | Path


class Settings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A table of a recipe. docs/recipes.md describes each key."""


class IngestSettings(Settings, frozen=True):
    """How raw files are read: dumps, gold files and files to score."""

    text_column: str | None = None
    label_column: str | None = None
    id_column: str | None = None
    encoding: str | None = None
    positive: str | None = None
    keep: tuple[str, ...] = ()
    year: Annotated[int, Meta(ge=1990, le=2099)] | None = None
    number_zone: Literal["utc", "always_utc", "beijing"] = "utc"
    store: bool = True


class LabelSettings(Settings, frozen=True):
    """Which messages become distant rows, and with which label."""

    sources: Annotated[tuple[str, ...], Meta(min_length=1)] = ("emoticons", "emoji", "stars")
    priority: tuple[str, ...] = ("stars",)
    lexicon: str = "default"
    chains: bool = True
    adverts: bool = False
    per_class: Count = 800_000
    balance: bool = True
    unlabelled: Annotated[int, Meta(ge=0, le=10**15)] = 1_600_000
    min_length: Count = 3
    min_coverage: Share = 0.01
    since: date | None = None
    until: date | None = None
    lowest_stars: float = 1
    negative_stars: float = 2
    positive_stars: float = 4
    seed: Seed = 0

    def __post_init__(self) -> None:
        if self.negative_stars >= self.positive_stars:
            raise ValueError("negative_stars must be below positive_stars")


class SegmentSettings(Settings, frozen=True):
    """What is added to jieba's dictionary."""

    dictionaries: tuple[str, ...] = ()


class VocabSettings(Settings, frozen=True):
    """Which features are counted, and how many are kept."""

    features: Annotated[tuple[Feature, ...], Meta(min_length=1)] = (
        "word",
        "character",
        "character_pair",
    )
    size: Count = 500_000
    min_count: Count = 1
    count_gold: bool = False


class PretrainSettings(Settings, frozen=True):
    """The network, and its training on distant rows."""

    network: str = "bag"
    ready: bool = True
    hidden: Annotated[tuple[Annotated[int, Meta(ge=1, le=4096)], ...], Meta(min_length=1)] = (64,)
    width: Annotated[int, Meta(ge=16, le=128, multiple_of=16)] = 32
    activation: Literal["linear", "relu"] = "linear"
    emoticons: Annotated[int, Meta(ge=0)] = 256
    dropout: Share = 0.0
    input_dropout: Share = 0.625
    optimizer: Literal["adagrad", "sgd"] = "adagrad"
    batch: Count = 1
    rate: Rate = 0.05
    slowdown: Annotated[float, Meta(gt=0, le=1)] = 0.8
    decay: Penalty = 0.0
    epochs: Count = 4
    check_every: Count = 200_000
    validate_on: Literal["distant", "dev"] = "distant"
    seed: Seed = 0

    def __post_init__(self) -> None:
        if self.activation == "linear" and len(self.hidden) > 1:
            raise ValueError("Several hidden layers need activation = relu")


class FinetuneSettings(Settings, frozen=True):
    """Training on gold rows. Every combination of the listed values is tried on dev."""

    refit: bool = True
    shares: Shares = "auto"
    dev_share: Annotated[float, Meta(gt=0, lt=1)] = 0.25
    seed: Seed = 0
    # For a linear hidden layer.
    freedom: Rate = 1.0
    # For ReLU layers.
    rates: Annotated[tuple[Rate, ...], Meta(min_length=1)] = (0.015, 0.03)
    decays: Annotated[tuple[Penalty, ...], Meta(min_length=1)] = (1e-4, 2e-3)
    pulls: Annotated[tuple[Penalty, ...], Meta(min_length=1)] = (1e-4, 3e-3)
    epochs: Count = 30
    batch: Count = 10
    dropout: Share = 0.5
    slowdown: Annotated[float, Meta(gt=0, le=1)] = 0.8


class Recipe(Settings, frozen=True):
    """The settings of a whole run, one table a stage."""

    ingest: IngestSettings = IngestSettings()
    label: LabelSettings = LabelSettings()
    segment: SegmentSettings = SegmentSettings()
    vocab: VocabSettings = VocabSettings()
    pretrain: PretrainSettings = PretrainSettings()
    finetune: FinetuneSettings = FinetuneSettings()


RecipeLike: TypeAlias = Recipe | PathLike | None


def bundled(folder: Literal["pipelines", "data"]) -> Path:
    """A folder that ships with the package: inside it in a wheel, beside it in a checkout."""
    package = Path(__file__).parent
    return package / folder if (package / folder).is_dir() else package.parent / folder


def load_recipe(recipe: RecipeLike = None, settings: Mapping[str, Any] | None = None) -> Recipe:
    """Read a recipe by name or path, and apply `settings` such as `{"label.per_class": 100}`.

    >>> load_recipe("paper", {"vocab.size": 200}).vocab.size
    200
    """
    tables = msgspec.to_builtins(recipe if isinstance(recipe, Recipe) else Recipe())
    from_file = _read(recipe) if isinstance(recipe, str | Path) else {}
    known = {f"{stage}.{key}": (stage, key) for stage in tables for key in tables[stage]}
    for name, value in {**from_file, **(settings or {})}.items():
        if name not in known:
            nearest = max(known, key=lambda key: difflib.SequenceMatcher(None, name, key).ratio())
            place = f"{recipe}: " if name in from_file else ""
            raise RecipeError(f"{place}unknown setting `{name}`. Did you mean `{nearest}`?")
        stage, key = known[name]
        if isinstance(tables[stage][key], tuple | list) and not isinstance(value, tuple | list):
            value = [value]
        tables[stage][key] = value
    try:
        return msgspec.convert(msgspec.to_builtins(tables, enc_hook=str), Recipe, strict=False)
    except msgspec.ValidationError as error:
        raise RecipeError(f"Bad setting: {str(error).replace('`$.', '`')}.") from None


def _read(recipe: PathLike) -> dict[str, Any]:
    named = {path.stem: path for path in sorted(bundled("pipelines").glob("*.toml"))}
    path = named.get(str(recipe), Path(recipe))
    if not path.is_file():
        raise RecipeError(f"{recipe}: no such recipe. Give a TOML file or: {', '.join(named)}.")
    settings: dict[str, Any] = {}
    for stage, table in read_toml(path).items():
        if isinstance(table, dict):
            settings |= {f"{stage}.{key}": value for key, value in table.items()}
        else:
            settings[stage] = table
    return {name: _beside(path, name, value) for name, value in settings.items()}


def _beside(recipe: Path, name: str, value: Any) -> Any:
    """A file named in a recipe is looked for beside the recipe first."""
    if name not in ("label.lexicon", "segment.dictionaries"):
        return value
    if isinstance(value, list):
        return [_beside(recipe, name, item) for item in value]
    file = recipe.parent / str(value)
    return str(file) if file.is_file() else value


def read_toml(path: Path) -> dict[str, Any]:
    """The tables of a recipe or lexicon file."""
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise RecipeError(f"{path}: not TOML in UTF-8 ({error}).") from None


def as_paths(paths: PathLike | Iterable[PathLike] | None) -> list[Path | str]:
    """No path, one or several, as a list. An address such as s3://bucket/key stays a string."""
    given = [paths] if isinstance(paths, str | Path) else paths or ()
    return [str(path) if is_address(path) else Path(path) for path in given]


def is_address(path: object) -> bool:
    """Whether `path` is a string that names a store, and not a local file."""
    return isinstance(path, str) and re.match(r"[a-z][a-z0-9]+://", path) is not None
