"""Fill in one of `pages/`: NAME.html, which extends base.html, with the messages in NAME.toml."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from kentroid import __version__
from kentroid.plot.colors import color
from kentroid.report import formats
from kentroid.support.wording import LANGUAGES, Wording

PAGES = Path(__file__).with_name("pages")

_environment = Environment(
    loader=FileSystemLoader(PAGES),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_environment.filters |= {
    "number": formats.number,
    "percent": formats.percent,
    "shorten": formats.shorten,
    "color": color,
    # Escaped, and free to wrap after each underscore.
    "breakable": lambda text: Markup("_<wbr>").join(text.split("_")),
}


def wording_of(page: str, lang: str) -> Wording:
    return Wording(lang, PAGES / "base.toml", PAGES / f"{page}.toml")


def write_page(path: Path, page: str, /, *, lang: str, source: str, command: str, **values: object) -> None:
    """`source` names the data, and `command` reproduces the report. The template gets `values` and `t`."""
    html = _environment.get_template(f"{page}.html").render(
        t=wording_of(page, lang),
        language=LANGUAGES[lang],
        version=__version__,
        source=source,
        command=command,
        **values,
    )
    # A file's name may hold bytes that are not text.
    path.write_text(html, encoding="utf-8", errors="replace")
