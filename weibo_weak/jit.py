"""The one way in which kernels are compiled."""

import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba.core import caching, cgutils, codegen, compiler, event
from numba.core.typed_passes import NopythonRewrites
from numba.core.untyped_passes import InlineClosureLikes
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels allocate nothing, so they can do without reference counts, which would otherwise be
# updated atomically for every array that one kernel hands to another.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
# They serve arithmetic on whole arrays, and inner functions. Kernels have neither.
_UNUSED_PASSES = NopythonRewrites, InlineClosureLikes

_PACKAGE = Path(__file__).parent
_IMPORT = re.compile(rb"\nfrom weibo_weak([\w.]*) import (\([^)]*|.*)")

# An unsigned index spares Numba the test for a negative one.
unsigned = cast(Callable[[Any], int], numba.uint64)
signed = cast(Callable[[Any], int], numba.int64)


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    """Numba's cache of machine code, quicker to read and aware of callees in other files."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        # The digest is in the name, so an index that mentions classes of another release is never
        # opened, and code with bounds checks never meets code without them.
        digest = _digest(Path(function.__code__.co_filename))
        name = f"{self._impl.filename_base}.{digest}"
        self._cache_file = caching.IndexDataCacheFile(self.cache_path, name, digest)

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


class _KernelCode(codegen.JITCodeLibrary):  # type: ignore[misc]
    """LLVM code that is optimized only once it is whole, and not also function by function."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout


class _StepCode(_KernelCode):
    """LLVM code that only ever runs inside a kernel, and so is optimized and translated there."""

    def _optimize_final_module(self) -> None:
        return

    def _finalize_final_module(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # This keeps the copy that kernels will take.
        for function in self.get_defined_functions():
            function.linkage = "available_externally"
        super()._finalize_final_module()


class _Compiler(compiler.Compiler):  # type: ignore[misc]
    """Numba's compiler, which would optimize each step again in every one of its callers."""

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        kind = _StepCode if self.state.flags.forceinline else _KernelCode
        self.state.library = kind(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)

    def define_pipelines(self) -> Any:
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [each for each in pipeline.passes if each[0] not in _UNUSED_PASSES]
        pipeline.finalize()
        return [pipeline]


@cache
def _digest(source: Path) -> str:
    """A hash of all that a kernel in `source` can be made of: that file and those it imports."""
    files = [source]
    for file in files:
        files += [imported for imported in _read(file)[1] if imported not in files]
    parts = [b"checked" if numba.config.BOUNDSCHECK else b"", *(_read(file)[0] for file in files)]
    return hashlib.sha256(b"".join(parts)).hexdigest()[:12]


@cache
def _read(source: Path) -> tuple[bytes, list[Path]]:
    """The hash of a file, and the files of this package that it imports at its top."""
    content = source.read_bytes()
    imported = []
    for module, names in _IMPORT.findall(content):
        home = _PACKAGE.joinpath(*module.decode().split("."))
        if home.is_dir():
            modules = ["__init__", *re.findall(r"\w+", names.decode())]
            imported += [home / f"{name}.py" for name in modules]
        else:
            imported.append(home.with_suffix(".py"))
    return hashlib.sha256(content).digest(), [file for file in imported if file.is_file()]


def kernel(function: Function) -> Function:
    """Compile on first call, release the GIL, and keep the machine code for later runs.

    The caller supplies every array, outputs and scratch space included. Bounds are checked only
    with NUMBA_BOUNDSCHECK=1.
    """
    compiled = numba.njit(pipeline_class=_Compiler, **_OPTIONS)(function)
    # Numba would search every installed package for extensions. It does so anyway if it compiles.
    compiled._compilation_chain_init_hook = lambda: None
    with suppress(RuntimeError):  # Numba found no folder that it may write to.
        compiled._cache = _Cache(function)
    return cast(Function, compiled)


def inline(function: Function) -> Function:
    """A step of a kernel, merged into its callers and not callable from Python."""
    options = {"forceinline": True, "no_cpython_wrapper": True, **_OPTIONS}
    return cast(Function, numba.njit(pipeline_class=_Compiler, **options)(function))


def address(context: Any, builder: Any, kind: Any, array: Any, at: Any, count: Any) -> Any:
    """LLVM code for the address of `count` elements of the flattened `array`, from `at` on.

    Intrinsics get their addresses here, so that NUMBA_BOUNDSCHECK=1 checks them too.
    """
    view = context.make_array(kind)(context, builder, array)
    if context.enable_boundscheck:
        count = at.type(count) if isinstance(count, int) else count
        past_the_end = builder.add(view.nitems, at.type(1))
        for position in (at, count, builder.add(at, count)):
            cgutils.do_boundscheck(context, builder, position, past_the_end)
    return builder.gep(view.data, [at])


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
        # A prefetch is only a hint, so it may point past the end.
        place = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for_reading, keep_close, is_data = map(cgutils.int32_t, (0, 3, 1))
        builder.call(function, [place, for_reading, keep_close, is_data])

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
