"""Numba's stock pipeline takes over where its internals have changed, and hides no mistake of ours."""

import numpy as np
import pytest
from numba.core.errors import TypingError

from kentroid.kernels.jit import pipelines
from kentroid.kernels.jit.decorators import inline, kernel

# A small kernel with tasks, vectors and inlined functions, in a Numba that the first argument has altered.
PREDICT = """
import logging, sys
import numba
from llvmlite import binding
from numba.core import caching, codegen, cpu, event, typed_passes

def fail(*_):
    raise TypeError("changed")

exec(sys.argv[1])
logging.basicConfig(level="INFO", format="%(levelname)s %(message)s")
import kentroid

with event.install_recorder("numba:compile") as compiles:
    labels = kentroid.KMeans.from_centers([[0.0], [9.0]]).predict([[8.0], [1.0]])
print(labels.tolist(), "compiled" if compiles.buffer else "loaded")
"""
COMPILED, LOADED = "[1, 0] compiled", "[1, 0] loaded"
TAKEOVER, NO_CACHE = "the stock pipeline takes over", "without the disk cache"
# Each change leaves Numba itself working, as a new release would.
MISSING = "del typed_passes.AnnotateTypes"
FAILS_AT_THE_END = """
tune = binding.create_pipeline_tuning_options
def tune_for_numba(*args, **options):
    return tune(*args, **options) if sys._getframe(1).f_globals["__name__"].startswith("numba") else fail()
binding.create_pipeline_tuning_options = tune_for_numba
"""
FAILS_IN_AN_INLINED_FUNCTION = """
finalize = codegen.JITCodeLibrary.finalize
codegen.JITCodeLibrary.finalize = lambda own: finalize(own) if type(own) is codegen.JITCodeLibrary else fail()
"""


@pytest.fixture
def predict(start_python, output_of, tmp_path):
    def predict(change, stock="0"):
        variables = {"NUMBA_CACHE_DIR": str(tmp_path), "KENTROID_STOCK_PIPELINE": stock}
        *log, result = output_of(start_python("-c", PREDICT, change, **variables)).splitlines()
        return log, result

    return predict


def test_an_internal_is_missing(predict):
    for expected in (COMPILED, LOADED):
        (notice,), result = predict(MISSING)
        assert notice.startswith("INFO") and TAKEOVER in notice and "AnnotateTypes" in notice
        assert result == expected


@pytest.mark.parametrize("change", [FAILS_AT_THE_END, FAILS_IN_AN_INLINED_FUNCTION], ids=["late", "early"])
def test_an_internal_fails_in_use(predict, change):
    (notice,), result = predict(change)
    assert notice.startswith("WARNING") and TAKEOVER in notice and "KENTROID_STOCK_PIPELINE=1" in notice
    assert result == COMPILED
    assert predict(change, stock="1") == ([], LOADED), "the switch must skip the attempt, and find the code"


@pytest.mark.parametrize(
    "change", ["del caching.CompileResultCacheImpl", "caching.CompileResultCacheImpl.reduce = fail"]
)
def test_an_internal_of_the_cache_has_changed(predict, tmp_path, change):
    log, result = predict(change)
    assert log and all(NO_CACHE in line for line in log)
    assert result == COMPILED and not list(tmp_path.rglob("*.nbc"))


def test_the_stock_pipeline_needs_no_undocumented_option(predict):
    change = "cpu.CPUTargetOptions = object"
    assert [predict(change, stock="1") for _ in range(2)] == [([], COMPILED), ([], LOADED)]


@inline
def misspelled(values):
    return values.lenght


@kernel
def mistaken(values):
    return misspelled(values)


@kernel
def count_and_raise(calls):
    calls[0] += 1
    raise IndexError("from the kernel")


def test_a_mistake_in_a_kernel_is_raised():
    with pytest.raises(TypingError, match="lenght"):
        mistaken(np.zeros(1))
    assert pipelines.lean_failure is None


def test_a_kernel_that_raises_has_run_once():
    calls = np.zeros(1)
    with pytest.raises(IndexError, match="from the kernel"):
        count_and_raise(calls)
    assert calls[0] == 1 and pipelines.lean_failure is None


DISABLED = "kentroid cannot run while NUMBA_DISABLE_JIT is set"
FIT = """
from kentroid import KMeans
try:
    KMeans(2).fit([[0.0], [1.0], [9.0]])
except ValueError as error:
    print(error)
"""


def test_disabled_jit_in_the_library(start_python, output_of):
    assert output_of(start_python("-c", FIT, NUMBA_DISABLE_JIT="1")).startswith(DISABLED)


def test_disabled_jit_in_the_command(start_python, output_of, tmp_path):
    assert output_of(start_python("-m", "kentroid", "--help", NUMBA_DISABLE_JIT="1")).startswith("Usage:")

    (data := tmp_path / "data.csv").write_text("x,y\n0,0\n0,1\n9,0\n9,2\n")
    arguments = "fit", data, "-k", "2", "--out", tmp_path / "out"
    process = start_python("-m", "kentroid", *arguments, NUMBA_DISABLE_JIT="1")
    (line,) = process.communicate()[0].splitlines()
    assert process.returncode == 1 and line.startswith(f"Error: {DISABLED}")
