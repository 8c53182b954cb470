"""Blocks of floats that stay in registers, written as LLVM vectors so that they suit any CPU.

Numba's own loops would store a running sum to memory after every row that is added to it.
A block's size is part of its type: kernels take it as `shape`, a tuple with one item a register.
"""

from collections.abc import Callable
from typing import Any

import numba
from llvmlite import binding, ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, register_model

from weibo_weak.jit import address, splat

_FEATURES = numba.config.CPU_FEATURES
if _FEATURES is None:
    _FEATURES = binding.get_host_cpu_features().flatten()
# The floats in one register.
FLOATS = 16 if "+avx512f" in _FEATURES else 8
_MOST_REGISTERS = 13
_LINE_BYTES = 64
_FLOAT = ir.FloatType()
_REGISTER = ir.VectorType(_FLOAT, FLOATS)
_WORD = ir.VectorType(_FLOAT, 64)


def block_shape(width: int) -> tuple[tuple[int, ...], int]:
    """The `shape` of blocks for rows of `width` floats, and that width padded to whole blocks."""
    registers = -(-width // FLOATS)
    blocks = -(-registers // _MOST_REGISTERS)
    each = -(-registers // blocks)
    return (0,) * each, blocks * each * FLOATS


class _Block(types.Type):
    def __init__(self, registers: int) -> None:
        self.registers = registers
        super().__init__(f"Block({registers}x{FLOATS})")


@register_model(_Block)
class _BlockModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _Block) -> None:
        super().__init__(manager, kind, ir.ArrayType(_REGISTER, kind.registers))


def _operation(typer: Callable[..., Any]) -> Callable[..., Any]:
    operation: Callable[..., Any] = intrinsic(typer)
    return operation


def _address(context: Any, builder: Any, kind: Any, array: Any, at: Any, vector: Any) -> Any:
    start = address(context, builder, kind, array, at, vector.count)
    return builder.bitcast(start, vector.as_pointer())


def _registers(context: Any, builder: Any, kind: Any, array: Any, at: Any, count: int) -> list[Any]:
    starts = [builder.add(at, at.type(FLOATS * register)) for register in range(count)]
    return [_address(context, builder, kind, array, start, _REGISTER) for start in starts]


def _call(builder: Any, name: str, result: Any, *values: Any, **flags: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values, **flags)


def _fused(builder: Any, left: Any, right: Any, addend: Any) -> Any:
    return _call(builder, f"llvm.fmuladd.v{FLOATS}f32", _REGISTER, left, right, addend)


@_operation
def zeros(typing: Any, shape: Any) -> Any:
    """A block of zeros."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.get_value_type(signature.return_type)(None)

    return _Block(len(shape))(shape), generate


@_operation
def load(typing: Any, shape: Any, array: Any, at: Any) -> Any:
    """The block that starts at `array[at]`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        places = _registers(context, builder, array, values[1], values[2], len(shape))
        return cgutils.pack_array(builder, [builder.load(place, align=4) for place in places])

    return _Block(len(shape))(shape, array, types.int64), generate


@_operation
def widen(typing: Any, shape: Any, array: Any, at: Any) -> Any:
    """As `load`, from an array of floats or of 8-bit integers."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        stored = ir.VectorType(context.get_value_type(array.dtype), FLOATS)
        starts = [builder.add(values[2], values[2].type(FLOATS * n)) for n in range(len(shape))]
        places = [_address(context, builder, array, values[1], start, stored) for start in starts]
        registers = [builder.load(place, align=1) for place in places]
        if stored != _REGISTER:
            registers = [builder.sitofp(register, _REGISTER) for register in registers]
        return cgutils.pack_array(builder, registers)

    return _Block(len(shape))(shape, array, types.int64), generate


@_operation
def store(typing: Any, array: Any, at: Any, block: Any) -> Any:
    """Write `block` from `array[at]` on."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        places = _registers(context, builder, array, values[0], values[1], block.registers)
        for register, place in zip(cgutils.unpack_tuple(builder, values[2]), places, strict=True):
            builder.store(register, place, align=4)

    return types.void(array, types.int64, block), generate


@_operation
def fetch(typing: Any, shape: Any, array: Any, at: Any, to_write: Any) -> Any:
    """Start to load a block into the cache. It is only a hint, so it may pass the array's end.

    With `to_write`, which must be a literal 0 or 1, other cores give up their copies meanwhile.
    """
    if not isinstance(to_write, types.IntegerLiteral):
        return None

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        data = context.make_array(array)(context, builder, values[1]).data
        start = builder.bitcast(builder.gep(data, [values[2]]), cgutils.voidptr_t)
        hints = [cgutils.int32_t(hint) for hint in (to_write.literal_value, 3, 1)]
        for line in range(0, len(shape) * FLOATS * array.dtype.bitwidth // 8, _LINE_BYTES):
            place = builder.gep(start, [cgutils.int32_t(line)])
            _call(builder, "llvm.prefetch.p0", ir.VoidType(), place, *hints)

    return types.void(shape, array, types.int64, to_write), generate


@_operation
def multiply_add(typing: Any, factor: Any, block: Any, addend: Any) -> Any:
    """`factor * block + addend`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        spread = splat(builder, values[0], _REGISTER)
        pairs = zip(*(cgutils.unpack_tuple(builder, value) for value in values[1:]), strict=True)
        return cgutils.pack_array(builder, [_fused(builder, spread, *pair) for pair in pairs])

    return block(types.float32, block, addend), generate


def _by_register(make: Callable[..., Any]) -> Callable[..., Any]:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        groups = zip(*(cgutils.unpack_tuple(builder, value) for value in values), strict=True)
        return cgutils.pack_array(builder, [make(builder, *group) for group in groups])

    return generate


@_operation
def add(typing: Any, left: Any, right: Any) -> Any:
    """The sum of two blocks."""
    return left(left, right), _by_register(ir.IRBuilder.fadd)


@_operation
def multiply(typing: Any, left: Any, right: Any) -> Any:
    """The product of two blocks, float by float."""
    return left(left, right), _by_register(ir.IRBuilder.fmul)


@_operation
def choose(typing: Any, left: Any, right: Any, if_less: Any, otherwise: Any) -> Any:
    """Float by float, `if_less` where `left < right`, and else `otherwise`."""

    def select(builder: Any, one: Any, other: Any, *choices: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", one, other), *choices)

    return left(left, right, if_less, otherwise), _by_register(select)


def _products(builder: Any, left: list[Any], right: list[Any]) -> Any:
    """One register whose floats add up to the dot product."""
    first, *pairs = zip(left, right, strict=True)
    total = builder.fmul(*first)
    for one, other in pairs:
        total = _fused(builder, one, other, total)
    return total


@_operation
def dot(typing: Any, left: Any, right: Any) -> Any:
    """The dot product of two blocks."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        total = _products(builder, *(cgutils.unpack_tuple(builder, value) for value in values))
        name = f"llvm.vector.reduce.fadd.v{FLOATS}f32"
        return _call(builder, name, _FLOAT, _FLOAT(-0.0), total, fastmath=("reassoc",))

    return types.float32(left, right), generate


@_operation
def dots(typing: Any, array: Any, at: Any, step: Any, block: Any) -> Any:
    """One register of the dot products of `block` with rows of `array`, `step` floats apart.

    It is twice as quick as `dot`, since the rows share the shuffles that add up a register.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def sums(first: int, count: int) -> Any:
            """A register in which each of `count` rows has an equal run of partial sums."""
            if count == 1:
                start = builder.add(values[1], builder.mul(values[2], values[2].type(first)))
                places = _registers(context, builder, array, values[0], start, block.registers)
                row = [builder.load(place, align=4) for place in places]
                return _products(builder, row, cgutils.unpack_tuple(builder, values[3]))
            both = sums(first, count // 2), sums(first + count // 2, count // 2)
            run, picks = FLOATS // count, ir.VectorType(cgutils.int32_t, FLOATS)
            halves = ([n for n in range(2 * FLOATS) if n // run % 2 == side] for side in (0, 1))
            return builder.fadd(*(builder.shuffle_vector(*both, picks(half)) for half in halves))

        return cgutils.pack_array(builder, [sums(0, FLOATS)])

    return _Block(1)(array, types.int64, types.int64, block), generate


@_operation
def rectify(typing: Any, array: Any, at: Any, floor: Any, kept: Any, gain: Any) -> Any:
    """Of 64 floats, scale those above `floor` and in `kept`; zero the rest. Gives the mask."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        place = _address(context, builder, array, values[0], values[1], _WORD)
        units = builder.load(place, align=4)
        # An unordered comparison lets NaN through, so that divergence shows in the loss.
        positive = builder.fcmp_unordered(">", units, splat(builder, values[2], _WORD))
        live = builder.and_(positive, builder.bitcast(values[3], positive.type))
        scaled = builder.fmul(units, splat(builder, values[4], _WORD))
        builder.store(builder.select(live, scaled, _WORD(None)), place, align=4)
        return builder.bitcast(live, values[3].type)

    return types.uint64(array, types.int64, types.float32, types.uint64, types.float32), generate
