"""CLBlast's routines, with the parameters that it chooses for a device that it does not know."""

import ctypes
import sys
from functools import partial

import numpy as np
import pyopencl as cl
import pyopencl.array as arrays
from harness import ON_GPU, report_each

ROW_MAJOR, PLAIN, TRANSPOSED = (ctypes.c_int(value) for value in (101, 111, 112))
ONE, ZERO = ctypes.c_float(1), ctypes.c_float(0)
SIDE, WIDE = (4096, 8192) if ON_GPU else (512, 2048)

library = ctypes.CDLL("libclblast.so.1")
context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue = cl.CommandQueue(context)
a, b = (arrays.to_device(queue, np.random.default_rng(seed).random(WIDE * WIDE, dtype=np.float32)) for seed in (1, 2))
out = arrays.zeros(queue, WIDE * WIDE, np.float32)


def call(routine: str, length: int, *arguments: object) -> arrays.Array:
    """A number stands for a `size_t`, and an array for its buffer. Gives the first `length` results."""

    def in_c(value: object) -> object:
        if isinstance(value, arrays.Array):
            return ctypes.c_void_p(value.data.int_ptr)
        return ctypes.c_size_t(value) if isinstance(value, int) else value

    status = library[f"CLBlast{routine}"](*map(in_c, arguments), ctypes.byref(ctypes.c_void_p(queue.int_ptr)), None)
    if status != 0:
        sys.exit(f"{routine} has failed with {status}")
    return out[:length]


def gemm(side: int) -> arrays.Array:
    shape = (ROW_MAJOR, PLAIN, PLAIN, side, side, side)
    return call("Sgemm", side * side, *shape, ONE, a, 0, side, b, 0, side, ZERO, out, 0, side)


def gemv(turn: ctypes.c_int) -> arrays.Array:
    return call("Sgemv", WIDE, ROW_MAJOR, turn, WIDE, WIDE, ONE, a, 0, WIDE, b, 0, 1, ZERO, out, 0, 1)


def transpose() -> arrays.Array:
    return call("Somatcopy", out.size, ROW_MAJOR, TRANSPOSED, WIDE, WIDE, ONE, a, 0, WIDE, out, 0, WIDE)


report_each(
    {
        "gemm_small": (partial(gemm, SIDE // 2), 1e-4),
        "gemm": (partial(gemm, 2 * SIDE), 1e-4),
        "gemv": (partial(gemv, PLAIN), 1e-4),
        "gemv_transposed": (partial(gemv, TRANSPOSED), 1e-4),
        "dot": (partial(call, "Sdot", 1, a.size, out, 0, a, 0, 1, b, 0, 1), 1e-3),
        "transpose": (transpose, 0),
    },
    queue.finish,
    lambda result: result.get(),
)
