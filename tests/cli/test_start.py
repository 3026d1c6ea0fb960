"""The command as a process: its help and its version."""

import subprocess
import sys
import tomllib
from pathlib import Path

import pytest


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, encoding="utf-8", check=True)


@pytest.mark.parametrize("arguments", [["--help"], ["fit", "--help"]])
def test_help_imports_nothing_heavy(arguments):
    done = python("-X", "importtime", "-m", "kentroid", *arguments)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert done.stdout.startswith("Usage: kentroid")
    assert "click" in imported
    assert imported.isdisjoint({"numpy", "numba", "sklearn", "duckdb", "rich"})


def test_version_is_the_packaged_one():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    assert python("-m", "kentroid", "--version").stdout.split()[-1] == project["version"]
