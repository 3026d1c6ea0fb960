"""The kernels are right when compiled for other processors, and stay within their arrays."""

import re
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
        {"NUMBA_BOUNDSCHECK": "1"},
        "ordered32 or strips64 or floats32 or bytes32 or sparse32",
        id="bounds checked",
    ),
    pytest.param(
        {"PYTEST_PLUGINS": "emulated"}, "strips32 or floats32 or bytes32", id="emulated vnni and amx"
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
def test_kernels(start_python, output_of, tmp_path, variables, forms):
    variables = variables | {"NUMBA_CACHE_DIR": str(tmp_path)}
    tests = [f"{Path(__file__).parents[2]}/engine/search/{test}" for test in TESTS]
    process = start_python("-m", "pytest", "-qx", "-p", "no:cacheprovider", "-k", forms, *tests, **variables)
    assert " passed" in output_of(process)


BYTE_TILE = """
from kentroid.kernels.jit import target
target.AMX = "amx-int8" in target.FEATURES  # no code is run, so the system need not agree
from kentroid.kernels.jit.decorators import kernel
from kentroid.kernels.tile import tile

@kernel
def run(rows, panel, offsets, slots, out, packed):
    tile(rows, panel, offsets, slots, out, 0, len(slots), packed, True, packed)

run.compile("(int32[:, ::1], int32[:, ::1], int32[:, ::1], int32[::1], float32[:, ::1], boolean)")
print(run.dispatcher.inspect_asm(run.signatures[0]))
"""
AVX512 = f"{AVX2},+avx512f,+avx512bw,+avx512vl,+avx512dq"


@pytest.mark.skipif("avx2" not in HOST, reason="needs x86")
@pytest.mark.parametrize(
    ("features", "instruction"),
    [
        (f"{AVX2},+avxvnni", r"vpdpbusd.*ymm"),
        (AVX512, r"vpmaddubsw.*zmm"),
        (f"{AVX512},+avx512vnni", r"vpdpbusd.*zmm"),
        (f"{AVX512},+avx512vnni,+amx-tile,+amx-int8", r"tdpbusd\s+%tmm7, %tmm5, %tmm3"),
    ],
    ids=["avx-vnni", "avx512", "avx512-vnni", "amx"],
)
def test_byte_tile_compiles_to_its_instruction(start_python, output_of, features, instruction):
    process = start_python("-c", BYTE_TILE, NUMBA_CPU_NAME="x86-64", NUMBA_CPU_FEATURES=features)
    assert re.search(instruction, output_of(process))
