"""The examples in the manual run, and its links and signatures are true."""

import inspect
import re
import shlex
from pathlib import Path

import pytest

import kentroid

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
EXAMPLES = [
    pytest.param(code, id=f"{page.name}-{number}")
    for page in PAGES
    for number, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL))
]


@pytest.mark.parametrize("code", EXAMPLES)
def test_example_runs_and_prints(code, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(code, {})
    assert capsys.readouterr().out


def signature(name):
    """As the API reference writes it."""
    plain = inspect.signature(getattr(kentroid, name))
    bare = [each.replace(annotation=each.empty) for each in plain.parameters.values()]
    return name + str(inspect.Signature(bare)).replace("'", '"')


@pytest.mark.parametrize("name", [*kentroid.__all__, "open"])
def test_the_reference_has_each_signature(name):
    assert f"`{signature(name)}`" in (ROOT / "docs/api.md").read_text("utf-8")
    assert getattr(kentroid, name).__doc__
    assert f" import {name} as {name}\n" in Path(kentroid.__file__).read_text("utf-8")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings], target


def commands_in(page):
    lines = re.findall(
        r"^(?:\$ )?kentroid (.+)", "\n".join(page.read_text("utf-8").split("```")[1::2]), re.MULTILINE
    )
    return [shlex.split(line, comments=True) for line in lines]


@pytest.mark.parametrize("page", ["README.md", "README.zh-CN.md"])
def test_the_commands_of_a_readme_run(page, start_python, output_of, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert len(commands := commands_in(ROOT / page)) >= 3
    for arguments in commands:
        output_of(start_python("-m", "kentroid", *arguments))
    assert "<svg" in Path("segments/report.html").read_text("utf-8")
