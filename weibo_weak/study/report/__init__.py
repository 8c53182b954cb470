"""The report: one self-contained page about a run."""

from pathlib import Path

from weibo_weak.recipe import PathLike
from weibo_weak.store.folders import write_file
from weibo_weak.study.report.facts import gather
from weibo_weak.study.report.language import LANGUAGES, Language

REPORT_FILE = "report.html"


def report(
    folder: PathLike,
    *,
    out: PathLike | None = None,
    experiment: PathLike | None = None,
    figures: PathLike | None = None,
    figure_format: str = "svg",
    language: str | None = None,
) -> Path:
    """Describe whichever stages the run has finished, and return the path of the page.

    Args:
        folder: The folder of a run.
        out: The page's file, if not `report.html` in `folder`.
        experiment: The folder of an experiment, if not `experiment` in `folder`.
        figures: A folder in which to save each chart as a file of its own.
        figure_format: `svg` or `png`.
        language: `en` or `zh`. If None, that of the page that is replaced, or else English.
    """
    # Matplotlib is slow to import, and a run whose report is up to date does not need it.
    from weibo_weak.study.report.charts import draw_charts
    from weibo_weak.study.report.drawing import check_format
    from weibo_weak.study.report.pages import check_page, render_page

    page = Path(out) if out else Path(folder) / REPORT_FILE
    check_page(page)
    check_format(figure_format)
    words = Language(language or language_of(page))
    facts = gather(Path(folder), Path(experiment) if experiment else None)
    charts = draw_charts(facts, "svg", words)
    write_file(page, render_page(__name__, "page.html", words, charts, run=facts).encode())
    if figures:
        saved = charts if figure_format == "svg" else draw_charts(facts, figure_format, words)
        for name, content in saved.items():
            write_file(Path(figures) / f"{name}.{figure_format}", content)
    return page


def language_of(page: Path) -> str:
    """The language of an earlier page, and English if there is none."""
    start = page.read_bytes()[:200] if page.is_file() else b""
    return next(
        (code for code, tag in LANGUAGES.items() if f'lang="{tag}"'.encode() in start), "en"
    )
