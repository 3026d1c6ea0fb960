"""A pytest plugin that gives the kernels AVX-512's shapes, with VNNI and AMX spelled out in portable code.

It tests the layouts, offsets and indices of those paths on any processor. The instructions follow Intel's
definitions.
"""

from llvmlite import ir
from numba.core import cgutils

from kentroid.kernels.jit import target

target.LANES, target.REGISTERS, target.PANEL, target.BYTE_PRODUCT, target.AMX = 16, 32, 32, "vnni", True

from kentroid.kernels import amx, tile  # noqa: E402
from kentroid.kernels.jit.vector import broadcast, shuffle  # noqa: E402

I32, INDEX = ir.IntType(32), cgutils.intp_t
LINE, BYTES, WIDE = ir.VectorType(I32, 16), ir.VectorType(ir.IntType(8), 64), ir.VectorType(I32, 64)


def dot_bytes(builder, running, unsigned, signed):
    unsigned, signed = builder.bitcast(unsigned, BYTES), builder.bitcast(signed, BYTES)
    products = builder.mul(builder.zext(unsigned, WIDE), builder.sext(signed, WIDE))
    for byte in range(4):
        running = builder.add(running, shuffle(builder, products, range(byte, 64, 4)))
    return running


def vector_instruction(builder, name, _, *operands):
    assert name == "llvm.x86.avx512.vpdpbusd.512"
    return dot_bytes(builder, *operands)


def matrix_instruction(builder, name, *operands):
    if name == "ldtilecfg":
        builder.matrices = [cgutils.alloca_once(builder, LINE, size=16) for _ in range(8)]
    if name in ("ldtilecfg", "tilerelease"):
        return
    with cgutils.for_range(builder, INDEX(16)) as line:
        own = builder.gep(builder.matrices[operands[0]], [line.index])
        if name == "tdpbusd":
            left = builder.load(builder.gep(builder.matrices[operands[1]], [line.index]), align=1)
            with cgutils.for_range(builder, INDEX(16)) as word:
                right = builder.load(builder.gep(builder.matrices[operands[2]], [word.index]), align=1)
                four = broadcast(builder, builder.extract_element(left, word.index), 16)
                builder.store(dot_bytes(builder, builder.load(own, align=1), four, right), own, align=1)
        else:
            memory = cgutils.pointer_add(builder, operands[1], builder.mul(line.index, operands[2]), own.type)
            source, destination = {"tileloadd64": (memory, own), "tilestored64": (own, memory)}[name]
            builder.store(builder.load(source, align=1), destination, align=1)


tile.call, amx.instruction = vector_instruction, matrix_instruction
