"""The one way in which kernels are compiled."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba.core import caching, cgutils, event
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels allocate nothing, so they can do without reference counts, which would otherwise be
# updated atomically for every array that one kernel hands to another.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}

# An unsigned index spares Numba the test for a negative one.
unsigned = cast(Callable[[Any], int], numba.uint64)
signed = cast(Callable[[Any], int], numba.int64)


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    """Numba's cache of machine code, quicker to read and aware of callees in other files."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would first import all that it can compile, SciPy too. That takes longer than the
        # rest of start-up, and a finished kernel that allocates nothing needs none of it.
        bare = SimpleNamespace(
            refresh=lambda: None,
            codegen=context.codegen,
            get_executable=context.get_executable,
            typing_context=context.typing_context,
        )
        return super().load_overload(signature, bare)

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        return super()._index_key(signature, codegen), _last_edit()


@cache
def _last_edit() -> float:
    here = Path(__file__)
    sources = [here, *here.parent.glob("text/*.py"), *here.parent.glob("network/*.py")]
    return max(source.stat().st_mtime for source in sources)


def kernel(function: Function) -> Function:
    """Compile on first call, release the GIL, and keep the machine code for later runs.

    The caller supplies every array, outputs and scratch space included. Bounds are not checked.
    """
    compiled = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # Numba found no folder that it may write to.
        compiled._cache = _Cache(function)
    return cast(Function, compiled)


def inline(function: Function) -> Function:
    """A step of a kernel, merged into its callers and not callable from Python."""
    options = {"forceinline": True, "no_cpython_wrapper": True, **_OPTIONS}
    return cast(Function, numba.njit(**options)(function))


def splat(builder: Any, value: Any, vector: Any) -> Any:
    """LLVM code for a `vector` that has `value` in every lane."""
    first = builder.insert_element(vector(ir.Undefined), value, cgutils.int32_t(0))
    return builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, vector.count)(None))


def _lowest_bit(typing_context: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.true_bit)

    return numba.int64(numba.uint64), generate


# lowest_bit(bits) is the position of the lowest set bit; there must be one.
lowest_bit = cast(Callable[[int], int], intrinsic(_lowest_bit))


def _prefetch(typing_context: Any, array: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for_reading, keep_close, is_data = map(cgutils.int32_t, (0, 3, 1))
        builder.call(function, [address, for_reading, keep_close, is_data])

    return numba.void(array, numba.int64), generate


# prefetch(array, at) starts to load element `at` of the flattened array into the cache.
prefetch = cast(Callable[[Any, int], None], intrinsic(_prefetch))


def on_first_compile(action: Callable[[], None]) -> None:
    """Call `action` the first time that a kernel is not found in the cache."""
    waiting = [action]

    class Listener(event.Listener):  # type: ignore[misc]
        def on_start(self, _: Any) -> None:
            if waiting:
                waiting.pop()()

        def on_end(self, _: Any) -> None:
            return

    event.register("numba:compile", Listener())
