"""A simple random sample of a crawl, as a sheet for people to label."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from html import escape
from pathlib import Path

import polars as pl

from weibo_weak.classes import NEGATIVE, NEUTRAL, POSITIVE
from weibo_weak.counts import counted
from weibo_weak.errors import InputError, StoreError
from weibo_weak.findings.messages import Crawl, RandomRows
from weibo_weak.findings.sheets import Sheet
from weibo_weak.readers.cells import column_text
from weibo_weak.recipe import PathLike, RecipeLike, load_recipe
from weibo_weak.text.buffers import Strings
from weibo_weak.text.identity import identify

MOST_ROWS = 100_000
# A spreadsheet may change a few texts, such as one that looks like a date.
_MOST_CHANGED = 0.1
_SHOWN = 10


@dataclass(frozen=True)
class Sample:
    """What `sample` did.

    Attributes:
        rows: The rows now in the sheet.
        messages: The messages that they were drawn from.
        added: The `row` and `text` of those that are new.
        dropped: The crawl's rows that have no message, by reason.
    """

    path: Path
    rows: int
    messages: int
    added: pl.DataFrame = field(repr=False)
    dropped: dict[str, int]
    notes: list[str]

    def __str__(self) -> str:
        new = f"{self.added.height:,} new"
        return f"{self.rows:,} of {counted(self.messages, 'message')} ({new}) -> {self.path}"

    def _repr_html_(self) -> str:
        rows = self.added.head(_SHOWN).iter_rows()
        lines = "".join(f"<tr><td>{row}</td><td>{escape(text)}</td></tr>" for row, text in rows)
        table = f"<table><tr><th>row</th><th>text</th></tr>{lines}</table>"
        return f'<div class="tex2jax_ignore mathjax_ignore"><p>{escape(str(self))}</p>{table}</div>'


def sample(
    source: PathLike,
    out: PathLike,
    *,
    rows: int = 200,
    classes: Iterable[str] = (POSITIVE, NEUTRAL, NEGATIVE),
    seed: int = 0,
    recipe: RecipeLike = None,
) -> Sample:
    """Draw messages at random into a sheet, in random order, so that its top is a sample too.

    Args:
        source: A file, folder or glob.
        out: An .xlsx, .csv or .jsonl file. An earlier sheet keeps all that it holds.
        rows: The rows that the sheet should have in all.
        classes: What the drop-down of a new workbook offers.
        seed: Another seed gives another sample.
        recipe: Only its `ingest` table matters.
    """
    if not 1 <= rows <= MOST_ROWS:
        raise InputError(f"Give --rows a number from 1 to {MOST_ROWS:,}.")
    crawl = Crawl(source, load_recipe(recipe).ingest, out)
    if Path(out).resolve() in crawl.files:
        raise StoreError(f"{out} is the input. Give --out another file.")
    sheet = Sheet.open(Path(out), list(classes))
    earlier = _earlier_rows(sheet)
    random, messages = RandomRows(max(rows, earlier.height)), 0
    for batch in crawl.batches(seed=seed):
        random.add(batch.select("row", "text", "rank"))
        messages += batch.height
    drawn = random.rows().drop("rank")
    if not _is_part_of(earlier, drawn):
        raise InputError(
            f"{out} was drawn from other rows than {source} has now, or with another --seed, so "
            "adding to it would not give a random sample. Give --out another file."
        )
    added = drawn.join(earlier, on="row", how="anti", maintain_order="left")
    if added.height:
        sheet.add(added)
    notes = crawl.notes
    if rows < earlier.height:
        notes.append("--rows is the total, and the sheet has more already. None was removed.")
    total = earlier.height + added.height
    return Sample(sheet.path, total, messages, added, dict(crawl.dropped), notes)


def _earlier_rows(sheet: Sheet) -> pl.DataFrame:
    """The `row` and `text` that a sheet has. Other programs may save 1265 as 1,265 or 1265.0."""
    cells = pl.DataFrame({name: column_text(sheet.rows[name]) for name in ("row", "text")})
    cells = cells.filter(pl.any_horizontal(pl.all().str.strip_chars() != ""))
    numbers = cells["row"].str.replace_all(r"[\s,]|\.0$", "").cast(pl.Int64, strict=False)
    if numbers.has_nulls():
        row, text = (cell or "" for cell in cells.filter(numbers.is_null()).row(0))
        raise InputError(
            f"{sheet.path}: beside {text[:20]!r}, the column `row` has {row[:20]!r} and not a row "
            "number. Put the number back, or delete that row."
        )
    return cells.with_columns(row=numbers)


def _is_part_of(earlier: pl.DataFrame, drawn: pl.DataFrame) -> bool:
    both = earlier.join(drawn, on="row")
    then, now = (identify(Strings.of(both[name])).ranks for name in ("text", "text_right"))
    return both.height == earlier.height and (then != now).sum() <= _MOST_CHANGED * both.height
