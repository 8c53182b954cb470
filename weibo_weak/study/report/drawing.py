"""The look of every chart, and its file, with Chinese in whichever font the machine has."""

import io
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

import matplotlib
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.text import Text

from weibo_weak.errors import InputError, SetupError

BLUE, ORANGE, GREEN, GREY, INK = "#2563a8", "#d1682a", "#2a8a6e", "#8a94a0", "#39424e"
# Those of Windows, macOS and Linux, best first.
_CHINESE_FONTS = (
    *("Microsoft YaHei", "PingFang SC", "Hiragino Sans GB", "Noto Sans CJK SC", "Noto Sans SC"),
    *("Source Han Sans SC", "WenQuanYi Micro Hei", "SimHei", "Heiti SC", "Arial Unicode MS"),
)
_STYLE: dict[Any, Any] = {
    "figure.figsize": (4.8, 3.1),
    "font.size": 10,
    # An SVG file keeps its text as text, and names all these for the machine that shows it.
    "font.sans-serif": ["DejaVu Sans", *_CHINESE_FONTS],
    "svg.fonttype": "none",
    "text.parse_math": False,
    "text.usetex": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.axisbelow": True,
    "axes.grid": True,
    "grid.color": "#e8ebef",
    "legend.frameon": False,
    **dict.fromkeys(["text.color", "axes.labelcolor", "xtick.color", "ytick.color"], INK),
}
_NO_DATE = {"svg": {"Date": None, "Creator": None, "Format": None, "Type": None}, "png": {}}


def check_format(file_format: str) -> None:
    """Refuse a format that charts cannot be saved in."""
    if file_format not in _NO_DATE:
        raise InputError(f"Figures cannot be saved as {file_format}. Give --format svg or png.")


def render(name: str, draw: Callable[[Figure], None], file_format: str) -> bytes:
    """The file of a chart."""
    check_format(file_format)
    # The salt keeps the ids of two charts in one page apart, and the same from run to run.
    own: dict[Any, Any] = {"svg.hashsalt": name, "font.family": ["sans-serif", *_chinese_font()]}
    with matplotlib.rc_context(_STYLE | own), warnings.catch_warnings():
        # Whatever shows an SVG file draws its emoji and its Chinese with fonts of its own.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure, file = Figure(layout="constrained"), io.BytesIO()
        draw(figure)
        if file_format == "png" and not _chinese_font() and _has_chinese(figure):
            raise SetupError(
                "This machine has no Chinese font to draw a PNG file with. Install one, such as "
                "Noto Sans CJK (apt install fonts-noto-cjk), or give --format svg."
            )
        figure.savefig(file, format=file_format, dpi=160, metadata=_NO_DATE[file_format])
    return file.getvalue()


def percent(share: float, _: float) -> str:
    """The label of a tick."""
    return f"{100 * share:g}%"


def _has_chinese(figure: Figure) -> bool:
    return any("\u3400" <= c <= "\u9fff" for text in figure.findobj(Text) for c in text.get_text())


@cache
def _chinese_font() -> list[str]:
    """The name of one installed font that has simplified Chinese, if there is any."""
    fonts = font_manager.fontManager
    if not (found := _best_font(fonts.ttflist)):
        # Matplotlib lists the fonts only once, and so misses any that were installed later.
        for path in set(font_manager.findSystemFonts()) - {font.fname for font in fonts.ttflist}:
            with suppress(OSError, RuntimeError, ValueError):
                fonts.addfont(path)
        found = _best_font(fonts.ttflist)
    return found


def _best_font(fonts: list[font_manager.FontEntry]) -> list[str]:
    order = {name: at for at, name in enumerate(_CHINESE_FONTS)}
    for font in sorted(fonts, key=lambda f: (order.get(f.name, len(order)), "CJK" not in f.name)):
        with suppress(OSError, RuntimeError):
            # The font of last resort draws a box for every character.
            is_real = "lastresort" not in font.name.lower().replace(" ", "")
            if is_real and font_manager.get_font(font.fname).get_char_index(ord("负")):
                return [font.name]
    return []
