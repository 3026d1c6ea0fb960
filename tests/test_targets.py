"""The kernels are right when compiled for other processors, and stay within their arrays."""

from pathlib import Path

import pytest
from llvmlite import binding

HOST = binding.get_host_cpu_features()
AVX2 = "+sse,+sse2,+sse3,+ssse3,+sse4.1,+sse4.2,+popcnt,+avx,+avx2,+fma"
# Each form costs seconds of compiling, so a target gets those that it changes most.
TARGETS = [
    pytest.param(
        {"NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": AVX2},
        "floats32 or bytes32",
        id="avx2",
        marks=pytest.mark.skipif(not (HOST.get("avx2") and HOST.get("fma")), reason="needs AVX2"),
    ),
    pytest.param(
        {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}, "ordered32 or floats32", id="generic"
    ),
    pytest.param(
        {"NUMBA_BOUNDSCHECK": "1"}, "ordered32 or floats32 or bytes32 or sparse32", id="bounds checked"
    ),
]
TESTS = [
    "test_search.py::test_awkward_rows",
    "test_search.py::test_tail_sizes",
    "test_search.py::test_exact_ties_go_to_the_lowest_final_number",
    "test_search.py::test_bytes32_at_their_greatest_sums",
    "test_assign.py::test_tail_sizes",
]


@pytest.mark.parametrize(("variables", "forms"), TARGETS)
def test_kernels(start_python, output_of, variables, forms):
    tests = [f"{Path(__file__).parent}/{test}" for test in TESTS]
    process = start_python("-m", "pytest", "-qx", "-p", "no:cacheprovider", "-k", forms, *tests, **variables)
    assert " passed" in output_of(process)
