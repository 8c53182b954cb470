"""Findings as a page, as tables and as charts."""

from html import escape
from pathlib import Path

import msgspec
import polars as pl
from msgspec.structs import asdict

from weibo_weak.errors import StoreError
from weibo_weak.findings import charts
from weibo_weak.findings.results import TABLES, Figures
from weibo_weak.findings.shares import FEWEST_IN_A_GROUP
from weibo_weak.recipe import PathLike
from weibo_weak.store.export import export_file
from weibo_weak.store.folders import write_file
from weibo_weak.study.report.drawing import check_format
from weibo_weak.study.report.language import LANGUAGES, Language
from weibo_weak.study.report.pages import check_page, render_page

# Characters from the start of a page.
_TITLE_WITHIN = 5000


class Findings(Figures, kw_only=True):
    """What `summarize` found. In a notebook it shows itself as the page."""

    language: str = "en"

    def to_dict(self) -> dict[str, object]:
        """What `--json` prints."""
        return dict(msgspec.to_builtins(self))

    def to_html(self) -> str:
        """One page that needs no network."""
        language = Language(self.language)
        return render_page(
            __package__,
            "findings.html",
            language,
            charts.draw_charts(self, language, "svg", for_page=True),
            found=self,
            colours=charts.colours(self),
            fewest_labels=FEWEST_IN_A_GROUP,
            few_messages=charts.FEW_MESSAGES,
            largest_groups=charts.LARGEST_GROUPS,
        )

    def tables(self) -> dict[str, pl.DataFrame]:
        """`shares`, `groups`, `markers`, `days` and `typical`."""
        rows = {
            "shares": [
                (name, *asdict(share).values(), self.predicted.get(name))
                for name, share in self.shares.items()
            ],
            "groups": [
                (group.name, group.messages, group.labels, group.basis, name, *asdict(s).values())
                for group in self.groups
                for name, s in group.shares.items()
            ],
            "markers": [
                (name, kind, *asdict(marker).values())
                for name, portrait in self.classes.items()
                for kind, markers in [("word", portrait.words), ("hashtag", portrait.hashtags)]
                for marker in markers
            ],
            "days": [
                (d.day, d.messages, d.volume, d.rose, d.rise, " ".join(d.words)) for d in self.days
            ],
            "typical": [
                (name, text) for name, each in self.classes.items() for text in each.typical
            ],
        }
        return {
            name: pl.DataFrame(rows[name], columns, orient="row", infer_schema_length=None)
            for name, columns in TABLES.items()
        }

    def save_page(self, path: PathLike) -> None:
        """Write the page to an .html file."""
        _check_page(Path(path))
        write_file(Path(path), self.to_html().encode())

    def save_tables(self, folder: PathLike) -> None:
        """Write each table as CSV that is safe to open in a spreadsheet."""
        _check_tables(Path(folder))
        for name, table in self.tables().items():
            with export_file(Path(folder) / f"{name}.csv") as write:
                write(table.to_arrow())

    def save_charts(self, folder: PathLike, file_format: str = "svg") -> None:
        """Write each chart as `svg` or `png`."""
        for name, content in charts.draw_charts(self, Language(self.language), file_format).items():
            write_file(Path(folder) / f"{name}.{file_format}", content)

    def _repr_html_(self) -> str:
        # In a frame, the page's styles and the notebook's leave each other alone.
        looks = 'style="width: 100%; height: 720px; border: 0"'
        return f'<iframe sandbox {looks} srcdoc="{escape(self.to_html())}"></iframe>'

    def __repr__(self) -> str:
        return (
            f"Findings(messages={self.messages}, corrected={self.corrected}, shares={self.shares})"
        )


def check_outputs(
    page: PathLike | None,
    tables: PathLike | None,
    figures: PathLike | None,
    figure_format: str,
    language: str,
) -> None:
    """Refuse now what could not be written after a long pass."""
    Language(language)
    check_format(figure_format)
    if page:
        _check_page(Path(page))
    for option, folder in {"--tables": tables, "--figures": figures}.items():
        if folder and Path(folder).is_file():
            raise StoreError(f"{folder} is a file. Give {option} a folder.")
    if tables:
        _check_tables(Path(tables))


def _check_page(page: Path) -> None:
    check_page(page)
    if page.exists():
        with page.open(encoding="utf-8", errors="replace") as file:
            start = file.read(_TITLE_WITHIN)
        titles = (Language(code)("weibo-weak findings") for code in LANGUAGES)
        if start and not any(f"{title}</title>" in start for title in titles):
            raise StoreError(
                f"{page} exists, and is not an earlier page of findings. Give --out another file."
            )


def _check_tables(folder: Path) -> None:
    for name, columns in TABLES.items():
        if (path := folder / f"{name}.csv").exists():
            with path.open(encoding="utf-8-sig", errors="replace") as file:
                if file.readline(1000).strip() != ",".join(columns):
                    raise StoreError(
                        f"{path} is not an earlier table. Give --tables another folder."
                    )
