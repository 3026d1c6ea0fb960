"""The flags that override each guess about a table, for every command that reads one."""

from collections.abc import Callable, Iterable
from dataclasses import fields
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

from kentroid.cli.messages import plain_messages, printable, warning_prefix

if TYPE_CHECKING:
    from kentroid.tables import Fact

_COUNT = click.IntRange(min=0)
_OPTIONS = [
    click.option(
        "--sheet", metavar="NAME", help="Which sheet of a workbook to read: a name, or a number from 1."
    ),
    click.option(
        "--delimiter", metavar="CHAR", help="What separates cells: a character, tab, space or none."
    ),
    click.option("--encoding", metavar="NAME", help="The text encoding, such as gbk."),
    click.option("--header/--no-header", default=None, help="Whether the table starts with column names."),
    click.option("--skip-rows", type=_COUNT, metavar="N", help="Lines above the table, blank ones included."),
    click.option("--skip-footer", type=_COUNT, metavar="N", help="Rows of totals or notes below the table."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark in a number like 1.234."),
    click.option(
        "--date-order", type=click.Choice(["dmy", "mdy", "ymd"]), help="How to read a date like 01/02/2024."
    ),
    click.option("--missing", multiple=True, metavar="TEXT", help="A cell that means missing. Repeatable."),
    click.option(
        "--pad-rows/--no-pad-rows", default=None, help="Whether a short row's last cells are blank."
    ),
]


def table_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the flags, and pass them to the command as one argument, `reading`."""

    @wraps(command)
    def with_reading(*arguments: Any, **options: Any) -> Any:
        with plain_messages():
            from kentroid.tables.options import DELIMITER_NAMES, ReadOptions

            given = {field.name: options.pop(field.name) for field in fields(ReadOptions)}
            given["delimiter"] = (DELIMITER_NAMES | {r"\t": "\t"}).get(given["delimiter"], given["delimiter"])
            reading = ReadOptions(**given)
        return command(*arguments, reading=reading, **options)

    for option in reversed(_OPTIONS):
        with_reading = option(with_reading)
    return with_reading


def show_facts(facts: Iterable["Fact"], lang: str = "en") -> None:
    """Print what was guessed on stderr, each with the flag that overrides it."""
    for fact in facts:
        flag = f" ({fact.flag})" if fact.flag else ""
        click.echo(printable(f"{warning_prefix(lang) * fact.warning}{fact.say(lang)}{flag}"), err=True)
