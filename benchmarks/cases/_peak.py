"""The most float32 arithmetic that this machine can do, to compare the engine with."""

import time

from schuss.engine.host import TILE_LINES, TILE_ROWS
from schuss.engine.jit import kernel
from schuss.engine.pointers import at, floats
from schuss.engine.records import LINE, aligned_zeros
from schuss.engine.tiles import dense_tile
from schuss.threads import run_in_threads

DEPTH, REPEATS = 4096, 4000
tile = dense_tile(TILE_ROWS, TILE_LINES)


@kernel
def multiply_in_place(address: int, repeats: int, stride: int) -> None:
    """With a stride of 0 every operand stays in L1, but the compiler cannot know it."""
    a, width = floats(address), TILE_LINES * LINE
    for _ in range(repeats):
        tile(TILE_LINES, DEPTH, a, 1, stride, a, stride, at(a, width), width, at(a, width), width)


def measure_peak(threads: int) -> float:
    """Floating-point operations a second: the best of several short bursts."""

    def burst(repeats: int) -> None:
        memory = aligned_zeros(TILE_ROWS + 1, TILE_LINES * LINE)
        multiply_in_place(memory.ctypes.data, repeats, 0)

    burst(1)
    best = float("inf")
    for _ in range(10):
        started = time.perf_counter()
        run_in_threads(burst, [REPEATS] * threads, threads)
        best = min(best, time.perf_counter() - started)
    return threads * REPEATS * DEPTH * TILE_ROWS * TILE_LINES * LINE * 2 / best
