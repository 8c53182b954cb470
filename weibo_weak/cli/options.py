"""Options that several commands share, and their translation to a recipe and a runtime."""

import os
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any

import typer

from weibo_weak.errors import RecipeError
from weibo_weak.recipe import Recipe, RecipeLike, load_recipe
from weibo_weak.store.runtime import Runtime, available_cores


def _option(name: str, metavar: str, text: str, **more: Any) -> Any:
    return typer.Option(name, metavar=metavar, help=text, show_default=False, **more)


Out = Annotated[Path, _option("--out", "DIR", "A new or empty folder, or an earlier result.")]
RecipeName = Annotated[str | None, _option("--recipe", "RECIPE", "A TOML file, `fast` or `paper`.")]
Set = Annotated[
    list[str] | None, _option("--set", "KEY=VALUE", "Change a setting, e.g. label.per_class=1000.")
]
Threads = Annotated[int | None, _option("--threads", "N", "All cores if not given.", min=1)]
Scheduler = Annotated[str | None, _option("--scheduler", "ADDRESS", "Run on a Dask cluster.")]
# Inputs are strings, since a Path would turn s3://bucket into s3:/bucket.
Gold = Annotated[str | None, _option("--gold", "FILE", "Labelled texts to train on.")]
Dev = Annotated[str | None, _option("--dev", "FILE", "Labelled texts to choose settings on.")]
Test = Annotated[str | None, _option("--test", "FILE", "Labelled texts to evaluate on.")]
Exclude = Annotated[
    list[str] | None, _option("--exclude", "FILE", "Texts that nothing may be learnt from.")
]
TextColumn = Annotated[
    str | None,
    _option(
        "--text-column",
        "NAME",
        "The column of texts. Give several, as in txt,text, if files differ, "
        "or a number if there is no header.",
    ),
]
LabelColumn = Annotated[str | None, _option("--label-column", "NAME", "The column of labels.")]
IdColumn = Annotated[str | None, _option("--id-column", "NAME", "The column of ids.")]
Encoding = Annotated[str | None, _option("--encoding", "NAME", "E.g. gb18030, if misread.")]
Positive = Annotated[str | None, _option("--positive", "VALUE", "The label that means positive.")]
Keep = Annotated[list[str] | None, _option("--keep", "COLUMN", "Carry a column into datasets.")]
Language = Annotated[str | None, _option("--language", "en|zh", "The language of the page.")]
Figures = Annotated[
    Path | None, _option("--figures", "DIR", "Also save each chart as a file here.")
]
FigureFormat = Annotated[str, _option("--format", "svg|png", "The format of those files.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
ModelFolder = Annotated[Path, typer.Argument(metavar="MODEL", help="A model folder, or ready.")]
RunFolder = Annotated[Path, typer.Argument(metavar="DIR", help="The folder of a run.")]


def recipe_of(recipe: RecipeLike, changes: list[str] | None = None, /, **reading: Any) -> Recipe:
    """The recipe after `--set` and the options that say how files are read."""
    settings = {f"ingest.{key}": value for key, value in reading.items() if value}
    for change in changes or []:
        key, equals, value = change.partition("=")
        if not equals:
            raise RecipeError(f"--set {change}: expected KEY=VALUE, such as label.per_class=1000.")
        settings[key.strip()] = _value(key, value.strip())
    return load_recipe(recipe, settings)


def names_in(text: str) -> list[str]:
    """The names in a list such as `negative,positive`, which may have Chinese commas."""
    return [name.strip() for name in re.split("[,，]", text)]


def _value(key: str, text: str) -> Any:
    """A TOML list or table, or else the text, which the recipe converts to the key's type."""
    if not text.startswith(("[", "{")):
        return text
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        raise RecipeError(
            f'--set {key}: write it as in TOML: [1, 2], ["a", "b"] or {{a = 1}}.'
        ) from None


def start(threads: int | None = None, scheduler: str | None = None) -> Runtime:
    """Prepare the process for work. Call it before importing Polars, which sizes its pool once."""
    if threads:
        os.environ["POLARS_MAX_THREADS"] = os.environ["OMP_NUM_THREADS"] = str(threads)
    from weibo_weak.jit import on_first_compile

    message = (
        "Compiling kernels for this CPU. That takes up to half a minute, and happens only once "
        "for each kind of work."
    )
    on_first_compile(lambda: typer.echo(message, err=True))
    return Runtime(threads or available_cores(), scheduler, progress=True)
