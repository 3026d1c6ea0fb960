"""Turn errors and warnings into plain lines on stderr."""

import os
import unicodedata
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from kentroid.support.wording import Wording

INTERRUPTED = 130


def printable(text: str) -> str:
    """Spell out the characters that would steer a terminal, such as escapes and changes of direction."""
    return "".join(ascii(c)[1:-1] if unicodedata.category(c) in ("Cc", "Cf", "Cs") else c for c in text)


@contextmanager
def plain_messages() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.showwarning = _show_warning
        try:
            yield
        except BrokenPipeError:
            raise  # click ends quietly on this one.
        except (Exception, KeyboardInterrupt) as error:
            if os.environ.get("KENTROID_TRACEBACK"):
                raise
            if _was_interrupted(error):
                click.echo("Interrupted.", err=True)
                raise click.exceptions.Exit(INTERRUPTED) from error
            raise click.ClickException(printable(_describe(error))) from error


def _show_warning(message: Warning | str, *_details: object, **_more: object) -> None:
    context = click.get_current_context(silent=True)
    lang = context.params.get("lang", "en") if context else "en"
    click.echo(warning_prefix(lang) + printable(str(message)), err=True)


def warning_prefix(lang: str) -> str:
    return Wording(lang, Path(__file__).with_suffix(".toml"))("warning")


def _was_interrupted(error: BaseException | None) -> bool:
    # Compiled code may wrap Ctrl-C in an error of its own.
    while error is not None and not isinstance(error, KeyboardInterrupt):
        error = error.__cause__ or error.__context__
    return error is not None


def _describe(error: BaseException) -> str:
    text = " ".join(str(error).splitlines())
    if isinstance(error, ValueError):
        return text
    if isinstance(error, MemoryError):
        return f"Out of memory. {text}".strip()
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return f"{type(error).__name__}: {text} (Set KENTROID_TRACEBACK=1 for details.)"
