"""docs/command.md has every command with exactly its flags."""

import re
from pathlib import Path

import pytest

from kentroid.__main__ import command

PAGE = (Path(__file__).parents[2] / "docs" / "command.md").read_text("utf-8")
SECTIONS = {part.split("\n")[0].lower(): part for part in PAGE.split("\n## ")[1:]}


def flags_in(text):
    return set(re.findall(r"`(--?[a-z][a-z-]*)", text))


def explained_in(section):
    return flags_in("\n".join(re.findall(r"^\| `-.*? \| ", SECTIONS[section], re.MULTILINE)))


@pytest.mark.parametrize("name", command.commands)
def test_a_command_is_listed_with_its_flags(name):
    section = SECTIONS[name]
    common = flags_in(section.split("| Flag")[0])
    groups = [explained_in(group) for group in ("reading", "preparing") if f"(#{group})" in section]
    actual = {
        f for each in command.commands[name].params for f in each.opts + each.secondary_opts if f[0] == "-"
    }
    assert f"[`{name}`](#{name})" in PAGE and common <= explained_in("common")
    assert explained_in(name).union(common, *groups) == actual
