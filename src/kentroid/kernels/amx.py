"""Byte inner products on Intel's matrix unit: 32 consecutive rows against a panel of 32 centres at a time."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils

from kentroid.kernels.jit.vector import call

I8 = ir.IntType(8)
#: A matrix register holds 16 lines of 16 words. Four hold sums, two rows and two centres.
SIDE, HEIGHT = 16, 32
ROWS, CENTERS = 4, 6
#: Palette 1, then the bytes in a line of each register, then the lines in each.
CONFIGURATION = bytes([1] + [0] * 15 + [4 * SIDE, 0] * 8 + [0] * 16 + [SIDE] * 8 + [0] * 8)


def instruction(builder: Any, name: str, *operands: Any) -> None:
    """Integers name matrix registers."""
    values = [I8(each) if isinstance(each, int) else each for each in operands]
    values = [builder.bitcast(each, cgutils.voidptr_t) if each.type.is_pointer else each for each in values]
    call(builder, f"llvm.x86.{name}", ir.VoidType(), *values)


def emit_products(
    builder: Any, rows: Any, depth: Any, count: Any, panel: Any, offsets: Any, out: Any
) -> None:
    """out[i, j] = offsets[j] + rows[i] . panel[:, j] as 32-bit integers, for at least HEIGHT rows.

    The arrays are pointers to words, and `depth`, the words in a row, is a multiple of SIDE.
    """
    index = cgutils.intp_t

    def corner(array: Any, width: Any, line: Any, lines: int, column: Any) -> Any:
        return builder.gep(array, [builder.add(builder.mul(builder.add(line, index(lines)), width), column)])

    wide, row_bytes, line_bytes = index(2 * SIDE), builder.mul(depth, index(4)), index(8 * SIDE)
    quarters = [(2 * half + side, half, side) for half in (0, 1) for side in (0, 1)]
    settings = cgutils.global_constant(
        builder.module, "amx.configuration", cgutils.make_bytearray(CONFIGURATION)
    )
    instruction(builder, "ldtilecfg", settings)
    last = builder.sub(count, index(HEIGHT))
    with cgutils.for_range_slice(builder, index(0), count, index(HEIGHT)) as (top, _):
        top = builder.select(builder.icmp_signed("<", top, last), top, last)  # the last two may overlap
        for sums, _, side in quarters:
            instruction(builder, "tileloadd64", sums, builder.gep(offsets, [index(side * SIDE)]), index(0))
        with cgutils.for_range_slice(builder, index(0), depth, index(SIDE)) as (word, _):
            for half in (0, 1):
                instruction(
                    builder,
                    "tileloadd64",
                    ROWS + half,
                    corner(rows, depth, top, half * SIDE, word),
                    row_bytes,
                )
                centers = corner(panel, wide, word, 0, index(half * SIDE))
                instruction(builder, "tileloadd64", CENTERS + half, centers, line_bytes)
            for sums, half, side in quarters:
                instruction(builder, "tdpbusd", sums, ROWS + half, CENTERS + side)
        for sums, half, side in quarters:
            instruction(
                builder,
                "tilestored64",
                sums,
                corner(out, wide, top, half * SIDE, index(side * SIDE)),
                line_bytes,
            )
    instruction(builder, "tilerelease")
