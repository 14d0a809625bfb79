"""PyOpenCL's own algorithms: random numbers, reductions, scans, a filter and a radix sort."""

import numpy as np
import pyopencl as cl
import pyopencl.array as arrays
from harness import ON_GPU, report_each
from pyopencl import algorithm, clmath, clrandom

COUNT = 1 << (24 if ON_GPU else 21)
context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue = cl.CommandQueue(context)
host = np.random.default_rng(1).integers(0, 1 << 16, COUNT, dtype=np.int32)
integers, floats = arrays.to_device(queue, host), arrays.to_device(queue, (host / 65536).astype(np.float32))
sort = algorithm.RadixSort(context, "int *keys", key_expr="keys[i]", sort_arg_names=["keys"])
generator = clrandom.PhiloxGenerator(context, seed=1)


def kept() -> arrays.Array:
    values, count, _ = algorithm.copy_if(integers, "ary[i] > 30000")
    return values[: int(count.get())]


report_each(
    {
        "formula": (lambda: clmath.sin(floats) * clmath.exp(floats) + 2 * floats, 1e-5),
        "random": (lambda: arrays.sum(generator.normal(queue, COUNT, np.float32, mu=1)), 1e-2),
        "dot": (lambda: arrays.dot(floats, floats), 1e-3),
        "scan": (lambda: arrays.cumsum(integers), 0),
        "filter": (kept, 0),
        "sort": (lambda: sort(integers, key_bits=16)[0][0], 0),
    },
    queue.finish,
    lambda result: result.get(),
)
