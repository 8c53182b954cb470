"""The report: one self-contained page about a run."""

from pathlib import Path

import jinja2

from weibo_weak.errors import InputError
from weibo_weak.recipe import PathLike
from weibo_weak.store.folders import write_file
from weibo_weak.study.report.charts import FORMATS, draw_charts
from weibo_weak.study.report.facts import gather

REPORT_FILE = "report.html"


def report(
    folder: PathLike,
    *,
    out: PathLike | None = None,
    experiment: PathLike | None = None,
    figures: PathLike | None = None,
    figure_format: str = "svg",
) -> Path:
    """Describe whichever stages the run has finished, and return the path of the page.

    Args:
        folder: The folder of a run.
        out: The page's file, if not `report.html` in `folder`.
        experiment: The folder of an experiment, if not `experiment` in `folder`.
        figures: A folder in which to save each chart as a file of its own.
        figure_format: `svg` or `png`.
    """
    page = Path(out) if out else Path(folder) / REPORT_FILE
    if page.suffix.lower() not in (".html", ".htm") or page.is_dir():
        raise InputError(f"{page}: give --out a file that ends in .html.")
    if figure_format not in FORMATS:
        raise InputError(f"Figures cannot be saved as {figure_format}. Give --format svg or png.")
    facts = gather(Path(folder), Path(experiment) if experiment else None)
    charts = draw_charts(facts, "svg")
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {"number": "{:,}".format, "percent": "{:.1%}".format}
    inline = {name: svg[svg.index(b"<svg") :].decode() for name, svg in charts.items()}
    write_file(page, pages.get_template("page.html").render(run=facts, charts=inline).encode())
    if figures:
        saved = charts if figure_format == "svg" else draw_charts(facts, figure_format)
        for name, content in saved.items():
            write_file(Path(figures) / f"{name}.{figure_format}", content)
    return page
