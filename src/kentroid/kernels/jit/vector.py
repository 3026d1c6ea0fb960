"""Explicit vectors for Numba.

A vector has a fixed number of lanes, which LLVM maps onto whatever registers the processor has.
Arithmetic and comparisons work lane by lane, and a scalar operand takes the vector's element type.
"""

import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

I32 = ir.IntType(32)


class Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"{dtype}x{lanes}")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, kind.lanes))


def shuffle(builder: Any, first: Any, lanes: Sequence[int], second: Any = None) -> Any:
    picks = ir.VectorType(I32, len(lanes))(list(lanes))
    return builder.shuffle_vector(first, first if second is None else second, picks)


def broadcast(builder: Any, value: Any, lanes: int) -> Any:
    single = builder.insert_element(ir.VectorType(value.type, lanes)(None), value, I32(0))
    return shuffle(builder, single, [0] * lanes)


def call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)


def _suffix(kind: Any) -> str:
    if isinstance(kind, ir.VectorType):
        return f"v{kind.count}{kind.element.intrinsic_name}"
    return kind.intrinsic_name


def call_lanewise(builder: Any, name: str, *args: Any) -> Any:
    return call(builder, f"llvm.{name}.{_suffix(args[0].type)}", args[0].type, *args)


def address(context: Any, builder: Any, kind: Any, array: Any, index: Sequence[Any], span: Any) -> Any:
    """Pointer to `span` elements at `index`, checked if Numba's bounds checking is on."""
    assert kind.layout == "C" and len(index) == kind.ndim
    # Numba's own helper does the same through a copy of the array's header, in five times the instructions.
    model = context.data_model_manager[kind]
    shape, offset = model.get(builder, array, "shape"), index[0]
    for axis in range(1, kind.ndim):
        offset = builder.add(builder.mul(offset, builder.extract_value(shape, axis)), index[axis])
    if config.BOUNDSCHECK:
        ends = [*index[:-1], builder.add(index[-1], builder.sub(span, span.type(1)))]
        for axis, extent in enumerate(cgutils.unpack_tuple(builder, shape)):
            for position in (index[axis], ends[axis]):
                cgutils.do_boundscheck(context, builder, position, extent, axis)
    return builder.gep(model.get(builder, array, "data"), [offset])


def _vector_pointer(
    context: Any, builder: Any, signature: Any, args: Any, kind: Any, span: Any = None
) -> Any:
    index_kind, index = signature.args[1], args[1]
    parts = [(index, index_kind)]
    if isinstance(index_kind, types.BaseTuple):
        parts = list(zip(cgutils.unpack_tuple(builder, index), index_kind, strict=True))
    positions = [context.cast(builder, value, part, types.intp) for value, part in parts]
    span = cgutils.intp_t(kind.count) if span is None else span
    pointer = address(context, builder, signature.args[0], args[0], positions, span)
    return builder.bitcast(pointer, kind.as_pointer())


def _operands(context: Any, builder: Any, kinds: Any, values: Any, like: Vector) -> list[Any]:
    return [
        value
        if isinstance(kind, Vector)
        else broadcast(builder, context.cast(builder, value, kind, like.dtype), like.lanes)
        for kind, value in zip(kinds, values, strict=True)
    ]


def _common(kinds: Sequence[Any]) -> Vector | None:
    vectors = {kind for kind in kinds if isinstance(kind, Vector)}
    return vectors.pop() if len(vectors) == 1 else None


def _lanewise(emit: Callable[..., Any], *kinds: Any) -> Any:
    """Signature and code of an operation whose result has the type of its vector operands."""
    like = _common(kinds)
    if like is None:
        return None

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return emit(builder, *_operands(context, builder, signature.args, args, like))

    return like(*kinds), codegen


def _compare(builder: Any, symbol: str, left: Any, right: Any) -> Any:
    whole = isinstance(left.type.element, ir.IntType)
    return (builder.icmp_signed if whole else builder.fcmp_ordered)(symbol, left, right)


def _define_operator(function: Any, name: str) -> None:
    """`name` is an LLVM instruction or a comparison's symbol."""

    def result_type(left: Any, right: Any) -> Vector | None:
        like = _common((left, right))
        return like if like is None or name.isalpha() else Vector(types.boolean, like.lanes)

    type_callable(function)(lambda _: result_type)

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        like = next(kind for kind in signature.args if isinstance(kind, Vector))
        left, right = _operands(context, builder, signature.args, args, like)
        if not name.isalpha():
            return _compare(builder, name, left, right)
        return getattr(builder, "f" * isinstance(like.dtype, types.Float) + name)(left, right)

    for kinds in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
        lower_builtin(function, *kinds)(lower)


for _name in ("add", "sub", "mul"):
    _define_operator(getattr(operator, _name), _name)
    _define_operator(getattr(operator, "i" + _name), _name)
_define_operator(operator.truediv, "div")
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}.items():
    _define_operator(getattr(operator, _name), _symbol)


@intrinsic(prefer_literal=True)
def splat(_: Any, value: Any, lanes: Any) -> Any:
    """`value` in every lane."""
    kind = Vector(types.unliteral(value), lanes.literal_value)
    return kind(kind.dtype, lanes), lambda _, builder, __, args: broadcast(builder, args[0], kind.lanes)


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """The elements from `index` on, along the last axis."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = context.get_value_type(signature.return_type)
        return builder.load(_vector_pointer(context, builder, signature, args, kind), align=1)

    return Vector(array.dtype, lanes.literal_value)(array, index, lanes), codegen


@intrinsic
def load_word(_: Any, array: Any, index: Any) -> Any:
    """Four bytes as one integer."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = _vector_pointer(context, builder, signature, args, ir.VectorType(ir.IntType(8), 4))
        return builder.bitcast(builder.load(pointer, align=1), I32)

    return types.int32(array, index), codegen


@intrinsic
def gather(_: Any, array: Any, indices: Any) -> Any:
    """array[indices], for one axis."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        result = context.get_value_type(signature.return_type)(None)
        for lane in map(I32, range(indices.lanes)):
            index = builder.zext(builder.extract_element(args[1], lane), cgutils.intp_t)
            value = builder.load(address(context, builder, array, args[0], [index], index.type(1)))
            result = builder.insert_element(result, value, lane)
        return result

    return Vector(array.dtype, indices.lanes)(array, indices), codegen


@contextmanager
def _partial(context: Any, builder: Any, signature: Any, args: Any, kind: Any) -> Iterator[Any]:
    """Branch on whether the last argument, a count, fills the vector; masked moves are the slower ones."""
    count, width = args[-1], cgutils.intp_t(kind.count)
    whole = builder.icmp_signed(">=", count, width)
    pointer = _vector_pointer(context, builder, signature, args, kind, builder.select(whole, width, count))
    numbers = ir.VectorType(I32, kind.count)(list(range(kind.count)))
    mask = builder.icmp_signed("<", numbers, broadcast(builder, builder.trunc(count, I32), kind.count))
    with builder.if_else(whole, likely=True) as (then, otherwise):
        yield pointer, mask, then, otherwise


@intrinsic(prefer_literal=True)
def load_some(_: Any, array: Any, index: Any, lanes: Any, count: Any) -> Any:
    """Like `load`, but reads at most `count` elements and leaves the other lanes zero."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = context.get_value_type(signature.return_type)
        result = cgutils.alloca_once(builder, kind)
        with _partial(context, builder, signature, args, kind) as (pointer, mask, whole, part):
            with whole:
                builder.store(builder.load(pointer, align=1), result)
            with part:
                name = f"llvm.masked.load.{_suffix(kind)}.p0"
                builder.store(call(builder, name, kind, pointer, I32(1), mask, kind(None)), result)
        return builder.load(result)

    return Vector(array.dtype, lanes.literal_value)(array, index, lanes, types.intp), codegen


def _convert(context: Any, builder: Any, value: Any, old: Any, new: Any) -> Any:
    if old == new:
        return value
    kind = ir.VectorType(context.get_value_type(new), value.type.count)
    wider = new.bitwidth > old.bitwidth
    if isinstance(old, types.Float) and isinstance(new, types.Float):
        return (builder.fpext if wider else builder.fptrunc)(value, kind)
    if isinstance(new, types.Float):
        return builder.sitofp(value, kind)
    if isinstance(old, types.Float):
        return builder.fptosi(value, kind)
    return (builder.sext if wider else builder.trunc)(value, kind)


@intrinsic
def convert(_: Any, vector: Any, dtype: Any) -> Any:
    """Each lane as another NumPy scalar type or dtype."""
    new = dtype.dtype

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _convert(context, builder, args[0], vector.dtype, new)

    return Vector(new, vector.lanes)(vector, dtype), codegen


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write the lanes from `index` on, converted to the array's type."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value = _convert(context, builder, args[2], vector.dtype, array.dtype)
        builder.store(value, _vector_pointer(context, builder, signature, args, value.type), align=1)

    return types.none(array, index, vector), codegen


@intrinsic
def store_some(_: Any, array: Any, index: Any, vector: Any, count: Any) -> Any:
    """Like `store`, but writes at most `count` lanes."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value = _convert(context, builder, args[2], vector.dtype, array.dtype)
        with _partial(context, builder, signature, args, value.type) as (pointer, mask, whole, part):
            with whole:
                builder.store(value, pointer, align=1)
            with part:
                name = f"llvm.masked.store.{_suffix(value.type)}.p0"
                call(builder, name, ir.VoidType(), value, pointer, I32(1), mask)

    return types.none(array, index, vector, types.intp), codegen


def _lesser(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(_compare(builder, "<", left, right), left, right)


def _greater(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(_compare(builder, ">", left, right), left, right)


@intrinsic
def minimum(_: Any, left: Any, right: Any) -> Any:
    """Where either is NaN, the result is `right`."""
    return _lanewise(_lesser, left, right)


@intrinsic
def maximum(_: Any, left: Any, right: Any) -> Any:
    """Where either is NaN, the result is `right`."""
    return _lanewise(_greater, left, right)


@intrinsic
def fma(_: Any, left: Any, right: Any, addend: Any) -> Any:
    """left * right + addend, rounded once where the processor can."""
    return _lanewise(lambda builder, *args: call_lanewise(builder, "fmuladd", *args), left, right, addend)


def _unary(name: str) -> Any:
    def operation(_: Any, vector: Any) -> Any:
        def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return call_lanewise(builder, name, args[0])

        return vector(vector), codegen

    operation.__name__ = name
    return intrinsic(operation)


sqrt, absolute, rint = _unary("sqrt"), _unary("fabs"), _unary("rint")


@intrinsic
def select(_: Any, mask: Any, chosen: Any, other: Any) -> Any:
    like = _common((chosen, other))
    if like is None:
        return None

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(args[0], *_operands(context, builder, signature.args[1:], args[1:], like))

    return like(mask, chosen, other), codegen


@intrinsic(prefer_literal=True)
def swap(_: Any, vector: Any, distance: Any) -> Any:
    """Lane i trades places with lane i ^ distance."""
    lanes = [lane ^ distance.literal_value for lane in range(vector.lanes)]
    return vector(vector, distance), lambda _, builder, __, args: shuffle(builder, args[0], lanes)


def _reduction(name: str, combine: Callable[[Any, Any, Any], Any]) -> Any:
    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        # Halving fixes the order of the operations, so a sum has the same bits on any processor.
        value = args[0]
        while (half := value.type.count // 2) > 0:
            low, high = (shuffle(builder, value, range(first, first + half)) for first in (0, half))
            value = combine(builder, low, high)
        return builder.extract_element(value, I32(0))

    def reduce(_: Any, vector: Any) -> Any:
        return vector.dtype(vector), codegen

    reduce.__name__ = name
    return intrinsic(reduce)


total = _reduction("total", lambda builder, low, high: builder.fadd(low, high))
smallest, largest = _reduction("smallest", _lesser), _reduction("largest", _greater)


@intrinsic
def bits(_: Any, mask: Any) -> Any:
    """An integer whose bit i is lane i of a comparison."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.zext(builder.bitcast(args[0], ir.IntType(mask.lanes)), cgutils.intp_t)

    return types.intp(mask), codegen


@intrinsic
def any_in_eights(_: Any, mask: Any) -> Any:
    """An integer whose bit i says whether any of lanes 8i to 8i + 7 of a comparison holds."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        result = cgutils.intp_t(0)
        for first in reversed(range(0, mask.lanes, 8)):
            eight = builder.bitcast(shuffle(builder, args[0], range(first, first + 8)), ir.IntType(8))
            holds = builder.zext(builder.icmp_unsigned("!=", eight, eight.type(0)), result.type)
            result = builder.add(builder.add(result, result), holds)
        return result

    return types.intp(mask), codegen


@intrinsic
def lowest_bit(_: Any, number: Any) -> Any:
    return types.intp(types.intp), lambda _, builder, __, args: builder.cttz(args[0], cgutils.true_bit)


@intrinsic
def count_bits(_: Any, number: Any) -> Any:
    return types.intp(types.intp), lambda _, builder, __, args: builder.ctpop(args[0])


@intrinsic
def transpose(_: Any, source: Any, corner: Any, target: Any, target_corner: Any) -> Any:
    """Copy an 8 x 8 square between the last two axes of two arrays, rows to columns."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.VectorType(context.get_value_type(source.dtype), 8)

        def lines(which: int) -> list[Any]:
            *outer, row, column = cgutils.unpack_tuple(builder, args[which + 1])
            places = [[*outer, builder.add(row, row.type(line)), column] for line in range(8)]
            array = signature.args[which], args[which]
            pointers = [address(context, builder, *array, place, row.type(8)) for place in places]
            return [builder.bitcast(pointer, kind.as_pointer()) for pointer in pointers]

        values = [builder.load(pointer, align=1) for pointer in lines(0)]
        for size in (4, 2, 1):  # trade the off-diagonal squares of each size
            upper = [lane + (8 - size if lane & size else 0) for lane in range(8)]
            lower = [lane + (8 if lane & size else size) for lane in range(8)]
            values = [
                shuffle(builder, values[line & ~size], lower if line & size else upper, values[line | size])
                for line in range(8)
            ]
        for value, pointer in zip(values, lines(2), strict=True):
            builder.store(_convert(context, builder, value, source.dtype, target.dtype), pointer, align=1)

    corners = (types.UniTuple(types.intp, array.ndim) for array in (source, target))
    return types.none(source, next(corners), target, next(corners)), codegen


def emit_prefetch(builder: Any, pointer: Any) -> None:
    read, second_level, data = I32(0), I32(2), I32(1)
    pointer = builder.bitcast(pointer, cgutils.voidptr_t)
    call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, read, second_level, data)


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to bring an element's cache line in from memory."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        emit_prefetch(builder, _vector_pointer(context, builder, signature, args, ir.VectorType(I32, 1)))

    return types.none(array, index), codegen
