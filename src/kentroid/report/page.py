"""The frame of every report: base.html, which a job's page extends, and the messages in base.toml."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from kentroid import __version__
from kentroid.plot.colors import color
from kentroid.report import formats
from kentroid.support.wording import LANGUAGES, Wording

FRAME = Path(__file__).parent
FILTERS = {
    "number": formats.number,
    "percent": formats.percent,
    "shorten": formats.shorten,
    "color": color,
    # Escaped, and free to wrap after each underscore.
    "breakable": lambda text: Markup("_<wbr>").join(text.split("_")),
}


@dataclass(frozen=True)
class Page:
    #: NAME.html, beside which NAME.toml has the page's messages.
    template: Path

    def wording(self, lang: str) -> Wording:
        return Wording(lang, FRAME / "base.toml", self.template.with_suffix(".toml"))

    def write(self, path: Path, /, *, lang: str, source: str, command: str, **values: object) -> None:
        """`source` names the data, and `command` reproduces it. The template gets `values` and `t`."""
        html = (
            _environment(self.template.parent)
            .get_template(self.template.name)
            .render(
                t=self.wording(lang),
                language=LANGUAGES[lang],
                version=__version__,
                source=source,
                command=command,
                **values,
            )
        )
        # A file's name may hold bytes that are not text.
        path.write_text(html, encoding="utf-8", errors="replace")


@cache
def _environment(folder: Path) -> Environment:
    environment = Environment(
        loader=FileSystemLoader([folder, FRAME]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= FILTERS
    return environment
