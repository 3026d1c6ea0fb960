"""What the plots share: axes, words and fonts. Matplotlib's global settings are left alone."""

from functools import cache
from pathlib import Path

from matplotlib import font_manager, rcParams
from matplotlib.axes import Axes
from matplotlib.text import Text

from kentroid.wording import Wording

#: The usual Chinese fonts of Linux, macOS and Windows. Matplotlib ships none.
CHINESE_FONTS = (
    "Noto Sans CJK SC",
    "Noto Sans CJK JP",
    "Noto Sans SC",
    "Source Han Sans SC",
    "WenQuanYi Micro Hei",
    "WenQuanYi Zen Hei",
    "PingFang SC",
    "Hiragino Sans GB",
    "Arial Unicode MS",
    "Microsoft YaHei",
    "SimHei",
)
FAINT = "#dde2e8"


def words(lang: str) -> Wording:
    return Wording(lang, Path(__file__).with_name("labels.toml"))


def prepared(ax: Axes | None, size: tuple[float, float] = (7.2, 4.8)) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=size, layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def labelled(ax: Axes, title: str, x: str = "", y: str = "") -> Axes:
    """Call this last. A column named "$ per m$" is not mathematics."""
    ax.set_title(title, loc="left", fontsize="medium", fontweight="bold")
    ax.set_xlabel(x, parse_math=False, usetex=False)
    ax.set_ylabel(y, parse_math=False, usetex=False)
    for text in ax.findobj(Text):
        if any(ord(character) >= 0x2E80 for character in text.get_text()):
            text.set_fontfamily([*rcParams["font.family"], *_chinese_font()])
    return ax


@cache
def _chinese_font() -> list[str]:
    installed = set(font_manager.get_font_names())
    return [name for name in CHINESE_FONTS if name in installed][:1]
