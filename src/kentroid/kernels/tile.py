"""The distance tile: a few rows against one panel of centres, with every sum held in a register.

Centres lie along the vector lanes and each row's values are broadcast, so rows are read in place and any
subset of them costs no more than its size. The loop is generated once; an `Arithmetic` says what a step is.
"""

import math
from itertools import zip_longest
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from kentroid.kernels import amx
from kentroid.kernels.jit.target import AMX, BYTE_PRODUCT, LANES, PANEL, REGISTERS
from kentroid.kernels.jit.vector import I32, address, broadcast, call, call_lanewise, emit_prefetch

I8, I16, F32 = ir.IntType(8), ir.IntType(16), ir.FloatType()
WORDS = ir.VectorType(I32, LANES)
#: Sums that a tile keeps in registers, and rows whose addresses it can.
SUMS, TALLEST = 10 if REGISTERS == 16 else 16, 8
#: Words (of four bytes) whose products may be added in 16 bits before they are widened.
RUN = 16
PREFETCHED_LINES = 16


def _as(builder: Any, value: Any, element: Any) -> Any:
    return builder.bitcast(value, ir.VectorType(element, 32 * LANES // element.width))


def _least(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.icmp_signed("<", left, right), left, right)


class Differences:
    """Sums of squared differences, whose rounding error is relative to the distance itself."""

    run: int | None = None

    def step(self, builder: Any, running: Any, row: Any, centers: Any) -> Any:
        gaps = builder.fsub(row, centers)
        return call_lanewise(builder, "fmuladd", gaps, gaps, running)


class Vnni:
    """Unsigned by signed bytes, four products to a 32-bit sum."""

    run: int | None = None

    def step(self, builder: Any, running: Any, row: Any, centers: Any) -> Any:
        if binding.llvm_version_info[0] >= 22:  # older versions declare the operands as words
            row, centers = _as(builder, row, I8), _as(builder, centers, I8)
        return call(builder, f"llvm.x86.avx512.vpdpbusd.{32 * LANES}", WORDS, running, row, centers)


class Sdot:
    """Arm's signed by signed bytes, four products to a 32-bit sum."""

    run: int | None = None

    def step(self, builder: Any, running: Any, row: Any, centers: Any) -> Any:
        operands = _as(builder, row, I8), _as(builder, centers, I8)
        return call(builder, "llvm.aarch64.neon.sdot.v4i32.v16i8", WORDS, running, *operands)


class Pairs:
    """Unsigned by signed bytes, two products to a 16-bit sum.

    The sums wrap around, which is harmless: the encoder keeps each run's true total within 16 bits.
    """

    run: int | None = RUN
    PAIRS, WIDEN = (
        ("llvm.x86.avx512.pmaddubs.w.512", "llvm.x86.avx512.pmaddw.d.512")
        if LANES == 16
        else ("llvm.x86.avx2.pmadd.ub.sw", "llvm.x86.avx2.pmadd.wd")
    )

    def step(self, builder: Any, running: Any, row: Any, centers: Any) -> Any:
        halves = _as(builder, running, I16)
        products = call(builder, self.PAIRS, halves.type, _as(builder, row, I8), _as(builder, centers, I8))
        return builder.bitcast(builder.add(halves, products), WORDS)

    def widen(self, builder: Any, running: Any) -> Any:
        halves = _as(builder, running, I16)
        return call(builder, self.WIDEN, WORDS, halves, halves.type([1] * halves.type.count))


BYTES: Any = {"vnni": Vnni(), "sdot": Sdot(), "pairs": Pairs(), None: None}[BYTE_PRODUCT]


class _Tile:
    """Emits the loop. Sums are indexed [row][vector of the panel]."""

    def __init__(self, context: Any, builder: Any, signature: Any, args: Any) -> None:
        self.context, self.builder = context, builder
        arrays = list(zip(signature.args, args, strict=True))
        self.rows, self.panel, self.offsets, self.slots, self.out = arrays[:5]
        self.first, self.count, self.packed, self.cold, self.half = args[5:]
        dtype = signature.args[0].dtype
        self.arithmetic: Any = BYTES if dtype == types.int32 else Differences()
        self.kind = ir.VectorType(context.get_value_type(dtype), 32 * LANES // dtype.bitwidth)
        room = builder.ptrtoint(cgutils.alloca_once(builder, WORDS, size=SUMS + 1), cgutils.intp_t)
        room = builder.and_(builder.add(room, room.type(4 * LANES - 1)), room.type(-4 * LANES))
        self.totals = builder.inttoptr(room, WORDS.as_pointer())
        self.depth = builder.extract_value(
            context.make_array(self.rows[0])(context, builder, args[0]).shape, 1
        )

    def at(self, array: Any, *index: Any, span: int = 1) -> Any:
        return address(self.context, self.builder, array[0], array[1], index, cgutils.intp_t(span))

    def line(self, array: Any, index: Any, kind: Any) -> list[Any]:
        """Pointers to the vectors of one row of a PANEL-wide array."""
        start = self.builder.bitcast(self.at(array, index, index.type(0), span=PANEL), kind.as_pointer())
        return [self.builder.gep(start, [I32(vector)]) for vector in range(PANEL // kind.count)]

    def loaded(self, array: Any, index: Any, kind: Any) -> list[Any]:
        """The vectors of one row of a PANEL-wide array that hold centres."""
        return [self.builder.load(at, align=1) for at in self.line(array, index, kind)[: self.vectors]]

    def emit(self) -> None:
        if not (AMX and self.kind == WORDS):
            self.emit_vectors()
            return
        builder, index = self.builder, cgutils.intp_t
        with builder.if_then(builder.icmp_signed(">", self.count, index(0))):
            low, high = self.listed([index(0), builder.sub(self.count, index(1))])
            span = builder.add(builder.sub(high, low), index(1))
            # The matrix unit takes only consecutive rows, but is quick enough to score the gaps as well.
            pays = builder.icmp_signed("<=", span, builder.mul(self.count, index(3)))
            pays = builder.and_(pays, builder.icmp_signed(">=", span, index(amx.HEIGHT)))
            with builder.if_else(builder.and_(pays, builder.not_(self.packed))) as (matrices, vectors):
                with matrices:
                    self.emit_matrices(low, span)
                with vectors:
                    self.emit_vectors()

    def emit_matrices(self, low: Any, span: Any) -> None:
        builder, zero = self.builder, cgutils.intp_t(0)
        rows, out = self.at(self.rows, builder.add(self.first, low), zero), self.at(self.out, low, zero)
        panel, offsets = self.at(self.panel, zero, zero), self.at(self.offsets, zero, zero)
        amx.emit_products(builder, rows, self.depth, span, panel, offsets, out)
        with cgutils.for_range(builder, self.count) as loop:
            for pointer in self.line(self.out, self.listed([loop.index])[0], WORDS):
                products = builder.sitofp(builder.load(pointer, align=1), ir.VectorType(F32, LANES))
                builder.store(builder.bitcast(products, WORDS), pointer, align=1)

    def emit_vectors(self) -> None:
        with self.builder.if_else(self.half) as branches:
            for branch, lanes in zip(branches, (PANEL // 2, PANEL), strict=True):
                with branch:
                    self.emit_lanes(lanes)

    def emit_lanes(self, lanes: int) -> None:
        builder, index = self.builder, cgutils.intp_t
        self.vectors = lanes // self.kind.count
        self.height = min(max(1, SUMS // self.vectors), TALLEST)
        last = builder.sub(self.count, index(1))
        with cgutils.for_range_slice(builder, index(0), self.count, index(self.height)) as (top, _):
            places, later = (self.places(top, ahead, last) for ahead in (0, self.height))
            slots, upcoming = self.listed(places), self.listed(later)
            rows = [builder.add(self.first, slot) for slot in slots]
            self.prefetch([builder.add(self.first, slot) for slot in upcoming])
            if self.arithmetic.run is None:
                sums = self.accumulate(rows, index(0), index(0), self.depth)
            else:
                sums = self.accumulate_in_runs(rows)
            for place, slot, values in zip(places, slots, sums, strict=True):
                slot = builder.select(self.packed, place, slot)
                if self.kind == WORDS:
                    values = [builder.sitofp(value, ir.VectorType(F32, LANES)) for value in values]
                unused = values[0].type([0.0 if self.kind == WORDS else math.inf] * self.kind.count)
                for pointer, value in zip_longest(self.line(self.out, slot, unused.type), values):
                    builder.store(value or unused, pointer, align=1)

    def places(self, top: Any, ahead: int, last: Any) -> list[Any]:
        """The places in the list of one tile's rows. A short last tile repeats the last of them."""
        places = [self.builder.add(top, top.type(ahead + row)) for row in range(self.height)]
        return [_least(self.builder, place, last) for place in places]

    def listed(self, places: list[Any]) -> list[Any]:
        return [self.builder.sext(self.builder.load(self.at(self.slots, at)), at.type) for at in places]

    def prefetch(self, rows: list[Any]) -> None:
        """The processor cannot guess a scattered row, though it does follow a long one."""
        builder, index = self.builder, cgutils.intp_t
        per_line = 16 * self.kind.count // LANES
        with builder.if_then(self.cold):
            end = _least(builder, self.depth, index(PREFETCHED_LINES * per_line))
            with cgutils.for_range_slice(builder, index(0), end, index(per_line)) as (column, _):
                for row in rows:
                    emit_prefetch(builder, self.at(self.rows, row, column))

    def accumulate(self, rows: list[Any], run: Any, start: Any, stop: Any) -> list[list[Any]]:
        builder = self.builder
        initial = [self.kind(None)] * self.vectors
        if self.kind == WORDS:
            initial = self.loaded(self.offsets, run, WORDS)
        cells = [[cgutils.alloca_once_value(builder, value) for value in initial] for _ in rows]
        with cgutils.for_range(builder, stop, start=start) as loop:
            centers = self.loaded(self.panel, loop.index, self.kind)
            for row, row_cells in zip(rows, cells, strict=True):
                value = broadcast(builder, builder.load(self.at(self.rows, row, loop.index)), self.kind.count)
                for cell, some in zip(row_cells, centers, strict=True):
                    builder.store(self.arithmetic.step(builder, builder.load(cell), value, some), cell)
        return [[builder.load(cell) for cell in row_cells] for row_cells in cells]

    def accumulate_in_runs(self, rows: list[Any]) -> list[list[Any]]:
        builder, index = self.builder, cgutils.intp_t
        # The totals cannot stay in registers, and LLVM would spill them to unaligned places.
        cells = [self.builder.gep(self.totals, [I32(cell)]) for cell in range(self.height * self.vectors)]
        for cell in cells:
            builder.store(WORDS(None), cell)
        with cgutils.for_range_slice(builder, index(0), self.depth, index(RUN)) as (start, run):
            stop = _least(builder, builder.add(start, index(RUN)), self.depth)
            sums = [value for values in self.accumulate(rows, run, start, stop) for value in values]
            for cell, value in zip(cells, sums, strict=True):
                builder.store(builder.add(builder.load(cell), self.arithmetic.widen(builder, value)), cell)
        totals = [builder.load(cell) for cell in cells]
        return [totals[first : first + self.vectors] for first in range(0, len(totals), self.vectors)]


@intrinsic
def tile(
    _: Any,
    rows: Any,
    panel: Any,
    offsets: Any,
    slots: Any,
    out: Any,
    first: Any,
    count: Any,
    packed: Any,
    cold: Any,
    half: Any,
) -> Any:
    """For each s in the rising slots[:count], set out[s] from rows[first + s] and the panel's centres.

    Floats give squared distances. Words of four bytes give inner products, each run's starting from its
    line of `offsets`. With `packed`, results go to out[:count] instead. `cold` rows may not be cached yet.
    With `half`, the panel's second half holds no centre, and gets infinite distances or any products.
    """
    signature = types.none(rows, panel, offsets, slots, out, *[types.intp] * 2, *[types.boolean] * 3)
    return signature, lambda *arguments: _Tile(*arguments).emit()
