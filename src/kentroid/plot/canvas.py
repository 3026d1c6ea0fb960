"""What the plots share: axes, words and fonts. Matplotlib's global settings are left alone."""

from functools import cache
from pathlib import Path

from matplotlib import font_manager, rcParams
from matplotlib.axes import Axes
from matplotlib.text import Text

from kentroid.support.wording import Wording

#: How the files of the usual Chinese fonts on Linux, Windows and macOS begin. Matplotlib ships none.
CHINESE_FONTS = ("notosanscjk", "notosanssc", "sourcehansans", "wqy-", "msyh", "simhei", "hiragino sans gb")
FAINT = "#dde2e8"


def words(lang: str) -> Wording:
    return Wording(lang, Path(__file__).with_name("labels.toml"))


def prepare_axes(ax: Axes | None, size: tuple[float, float] = (7.2, 4.8)) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=size, layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def label_axes(ax: Axes, title: str, x: str = "", y: str = "") -> Axes:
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
    # By file, because matplotlib's cached list of names misses fonts installed after its first run.
    installed = sorted(font_manager.findSystemFonts())
    for start in CHINESE_FONTS:
        if files := [file for file in installed if Path(file).name.lower().startswith(start)]:
            known = len(font_manager.fontManager.ttflist)
            for file in files:
                font_manager.fontManager.addfont(file)
            names = [font.name for font in font_manager.fontManager.ttflist[known:]]
            # One file may hold Japanese and Korean forms too.
            return sorted(names, key=lambda name: not name.endswith("SC"))[:1]
    return []
