"""Making an offline HTML page from templates. Every value is escaped."""

from pathlib import Path

import jinja2

from weibo_weak.errors import InputError
from weibo_weak.store.folders import check_local
from weibo_weak.study.report.language import Language


def check_page(page: Path) -> None:
    """Refuse a path that may be something other than a page."""
    check_local(page)
    if page.suffix.lower() not in (".html", ".htm") or page.is_dir():
        raise InputError(f"{page}: give --out a file that ends in .html.")


def render_page(
    package: str, name: str, language: Language, charts: dict[str, bytes], **values: object
) -> str:
    """The template `name` of `package`, which may use the report's templates too."""
    pages = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(each) for each in (package, __package__)]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {"number": "{:,}".format, "percent": "{:.1%}".format, "note": language.note}
    pages.globals["_"] = language
    inline = {name: svg[svg.index(b"<svg") :].decode() for name, svg in charts.items()}
    return pages.get_template(name).render(charts=inline, **values)
