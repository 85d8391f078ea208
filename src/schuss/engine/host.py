"""What differs between CPUs and operating systems."""

import ctypes
import sys
from typing import Any

import llvmlite.binding as llvm
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target

from schuss.engine.jit import intrinsic
from schuss.engine.tracing import call

# NUMBA_CPU_NAME and NUMBA_CPU_FEATURES select another code path, and a cache of its own.
_, CPU, _features = cpu_target.target_context.codegen().magic_tuple()
FEATURES = set(_features.split(","))
IS_X86 = llvm.get_process_triple().startswith("x86_64")
IS_ARM = llvm.get_process_triple().startswith(("aarch64", "arm64"))

# Six rows of sums take 24 of the 32 registers with AVX-512 (four lines) or NEON (one line), and
# 12 of the 16 with AVX2 (one line). The rest hold the operands.
TILE_ROWS = 6
TILE_LINES = 4 if "+avx512f" in FEATURES else 1
# Intel's two AVX-512 units need eight independent sums, and a single row gives them four. So there
# rows go in pairs, which skip only the zeros that both have.
PAIRS_ROWS = "+avx512f" in FEATURES and not CPU.startswith("znver")
# Skipping zeros pays below this share of nonzero inputs.
SPARSE_BELOW = 0.48 if PAIRS_ROWS else 0.7

if sys.platform == "win32":
    _yield = ctypes.windll.kernel32.SwitchToThread
else:
    _yield = ctypes.CDLL(None).sched_yield
# Cached code finds the function by this name, wherever the process has loaded it.
llvm.add_symbol("schuss_yield", ctypes.cast(_yield, ctypes.c_void_p).value)

WORD = ir.IntType(32)
FLUSH_DENORMALS = 0x8040 if IS_X86 else 1 << 24


@intrinsic
def yield_core(typing: Any) -> Any:
    """Let another thread have this core."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        call(builder, "schuss_yield", WORD)

    return types.void(), generate


@intrinsic
def pause(typing: Any) -> Any:
    """Tell the core that this thread is only waiting."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        if IS_X86:
            call(builder, "llvm.x86.sse2.pause", ir.VoidType())
        elif IS_ARM:
            call(builder, "llvm.aarch64.isb", ir.VoidType(), WORD(15))

    return types.void(), generate


@intrinsic
def float_mode(typing: Any) -> Any:
    """This thread's floating-point control word."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        if IS_ARM:
            return call(builder, "llvm.aarch64.get.fpcr", ir.IntType(64))
        slot = cgutils.alloca_once_value(builder, WORD(0))
        if IS_X86:
            call(builder, "llvm.x86.sse.stmxcsr", ir.VoidType(), slot)
        return builder.zext(builder.load(slot), ir.IntType(64))

    return types.int64(), generate


@intrinsic
def set_float_mode(typing: Any, mode: Any) -> Any:
    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        if IS_ARM:
            call(builder, "llvm.aarch64.set.fpcr", ir.VoidType(), arguments[0])
        elif IS_X86:
            slot = cgutils.alloca_once_value(builder, builder.trunc(arguments[0], WORD))
            call(builder, "llvm.x86.sse.ldmxcsr", ir.VoidType(), slot)

    return types.void(types.int64), generate
