"""Compiled kernels are kept on disk, and no state of that disk stops a run."""

import shutil
from pathlib import Path

import pytest

import kentroid

# One small kernel keeps these runs short.
PREDICT = """
import kentroid
from numba.core import event

with event.install_recorder("numba:compile") as compiles:
    labels = kentroid.KMeans.from_centers([[0.0], [9.0]]).predict([[8.0], [1.0]])
print(labels.tolist(), "compiled" if compiles.buffer else "loaded")
"""
COMPILED, LOADED = "[1, 0] compiled\n", "[1, 0] loaded\n"


@pytest.fixture
def install(tmp_path):
    ignored = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(Path(kentroid.__file__).parent, tmp_path / "site" / "kentroid", ignore=ignored)


@pytest.fixture
def start(start_python, install, tmp_path):
    """Run a program in a new process, with a package, a home and a cache of its own."""
    homes = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "LOCALAPPDATA"], str(tmp_path / "home"))
    variables = homes | {"PYTHONPATH": str(install.parent), "NUMBA_CACHE_DIR": ""}
    return lambda program=PREDICT, *arguments, **more: start_python(
        "-c", program, *arguments, **variables | more
    )


@pytest.fixture
def run(start, output_of):
    return lambda *arguments, **variables: output_of(start(*arguments, **variables))


def block(folder):
    """Put a file where a folder should go: unlike permissions, that stops root too."""
    folder.touch()


def test_life_of_a_cached_kernel(start, output_of, install):
    # One story, since each of its runs costs seconds.
    at_once = {output_of(process) for process in [start(), start()]}
    assert COMPILED in at_once and at_once <= {COMPILED, LOADED}
    assert {path.suffix for path in install.glob("kernels/__pycache__/*")} <= {".nbc", ".pyc"}
    assert output_of(start()) == LOADED

    sound = {path: path.read_bytes() for path in install.rglob("*.nbc")}
    for path, content in sound.items():
        path.write_bytes(content[:-100] + bytes([content[-100] ^ 1]) + content[-99:])
    assert output_of(start()) == COMPILED, "a damaged file was trusted"
    assert output_of(start()) == LOADED, "a damaged file was not replaced"

    with (install / "kernels" / "jit" / "vector.py").open("a") as inlined:
        inlined.write("\n# changed\n")
    assert output_of(start()) == COMPILED, "a change to an inlined function was missed"


def test_each_pipeline_has_its_own_files(run):
    runs = [run(KENTROID_STOCK_PIPELINE=stock) for stock in "1010"]
    assert runs == [COMPILED, COMPILED, LOADED, LOADED]


def test_a_read_only_install_caches_in_the_home(start, output_of, install, tmp_path):
    block(install / "kernels" / "__pycache__")
    assert output_of(start()) == COMPILED
    assert list((tmp_path / "home").rglob("*.nbc"))


def test_no_writable_folder(start, output_of, install, tmp_path):
    block(install / "kernels" / "__pycache__")
    block(tmp_path / "home")
    assert output_of(start()) == COMPILED
    assert not list(tmp_path.rglob("*.nbc"))


# Two kernels that say which release they are from: by their own code, and by a constant from beside them.
RELEASE = {
    "constant.py": "RELEASE = {release}\n",
    "probe.py": """
from kentroid.kernels.jit.decorators import kernel
from .constant import RELEASE

@kernel
def releases():
    return {release}, RELEASE
""",
}
UPGRADED_MIDWAY = """
import importlib, shutil, sys
folder, first, new, old = sys.argv[1:]
importlib.import_module(f"kentroid.{folder}.{first}")
shutil.copytree(new, old, dirs_exist_ok=True)
print(importlib.import_module(f"kentroid.{folder}.probe").releases())
"""


def write_release(folder, release):
    folder.mkdir(exist_ok=True)
    for name, source in RELEASE.items():
        (folder / name).write_text(source.format(release=release))
    return folder


@pytest.mark.parametrize(
    ("folder", "first", "running"),
    [("kernels", "probe", (1, 1)), ("support", "probe", (1, 1)), ("support", "constant", (22, 1))],
)
def test_an_upgrade_under_a_running_process(run, install, tmp_path, folder, first, running):
    old, new = write_release(install / folder, 1), write_release(tmp_path / "new", 22)
    afresh = f"from kentroid.{folder}.probe import releases; print(releases())"
    assert run(UPGRADED_MIDWAY, folder, first, str(new), str(old)) == f"{running}\n"
    assert run(afresh) == "(22, 22)\n", "the old code was stored under the new key"

    write_release(old, 1)
    assert run(UPGRADED_MIDWAY, folder, first, str(new), str(old)) == f"{running}\n", (
        "new code ran in the old"
    )
    write_release(old, 1)
    assert run(afresh) == "(1, 1)\n", "mixed code was stored under the old key"

    (old / "constant.py").write_text("RELEASE = 333\n")
    assert run(afresh) == "(1, 333)\n", "a change beside the kernel was missed"


def test_a_change_in_a_subfolder_of_the_kernels(run, install):
    inner = write_release(install / "kernels" / "inner", 1)
    outer = write_release(install / "support", 1)
    (outer / "constant.py").write_text("from kentroid.kernels.inner.constant import RELEASE\n")
    program = "from kentroid.support.probe import releases; print(releases())"
    assert run(program) == "(1, 1)\n"
    write_release(inner, 22)
    assert run(program) == "(1, 22)\n"
