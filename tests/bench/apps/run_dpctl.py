"""dpctl's arrays, which Intel's SYCL runtime runs as SPIR-V on unified shared memory."""

import dpctl
import dpctl.tensor as dpt
import numpy as np
from harness import ON_GPU, report_each

COUNT = 1 << (24 if ON_GPU else 21)
SIDE = 2048 if ON_GPU else 384
queue = dpctl.SyclQueue("opencl:0")
random = np.random.default_rng(1)


def on_device(values: np.ndarray) -> dpt.usm_ndarray:
    return dpt.asarray(values, sycl_queue=queue)


x, y = (on_device(random.random(COUNT, dtype=np.float32)) for _ in range(2))
integers = on_device(random.integers(0, 1 << 20, COUNT, dtype=np.int32))
table = dpt.reshape(x, (-1, 1024))
a, b = (on_device(random.random((SIDE, SIDE), dtype=np.float32)) for _ in range(2))

report_each(
    {
        "add": (lambda: x + y, 0),
        "formula": (lambda: dpt.sin(x) * dpt.exp(y) + 2 * x, 1e-5),
        "strided": (lambda: table[:, ::2] * table[::-1, 1::2], 0),
        "where": (lambda: dpt.where(x > y, x, y), 0),
        "sum": (lambda: dpt.sum(x), 1e-4),
        "sum_columns": (lambda: dpt.sum(table, axis=0), 1e-4),
        "argmax_rows": (lambda: dpt.argmax(table, axis=1), 0),
        "scan": (lambda: dpt.cumulative_sum(integers), 0),
        "filter": (lambda: x[x > 0.5], 0),
        "sort": (lambda: dpt.sort(x[: COUNT // 4]), 0),
        "argsort": (lambda: dpt.argsort(integers[: COUNT // 4]), 0),
        "matmul": (lambda: a @ b, 1e-4),
        "vecdot": (lambda: dpt.vecdot(table, table), 1e-4),
    },
    queue.wait,
    dpt.asnumpy,
)
