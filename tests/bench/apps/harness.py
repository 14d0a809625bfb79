"""What the drivers of the applications share.

A driver runs in an empty folder, as `DRIVER first` or `DRIVER steady`. The first does each piece of work
once, and the second times it after the runtime has settled. Both leave each row's result in ROW.npy.
"""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

IS_FIRST_RUN = sys.argv[1:] == ["first"]
ON_GPU = "CLBENCH_GPU" in os.environ
STEADY_SECONDS = 2.0
LEAST_REPEATS = 4

# Each row's work, and its tolerance.
Operations = Mapping[str, tuple[Callable[[], Any], float]]


def report(row: str, seconds: float, result: Any, tolerance: float) -> None:
    """`tolerance` bounds the result's root mean square error, relative to the expected values."""
    np.save(f"{row}.npy", np.asarray(result))
    print("ROW", json.dumps({"name": row, "seconds": seconds, "tolerance": tolerance}), flush=True)


def measure(work: Callable[[], Any]) -> float:
    """Repeats `work`, which waits for the device, and gives the median time of the later half."""
    times: list[float] = []
    while not times or not IS_FIRST_RUN and (len(times) < LEAST_REPEATS or sum(times[1:]) < STEADY_SECONDS):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times[len(times) // 2 :])


def report_each(operations: Operations, wait: Callable[[], Any], read: Callable[[Any], Any]) -> None:
    """Measures each operation together with `wait`, and reports what `read` makes of its result."""

    def finish(operation: Callable[[], Any]) -> None:
        operation()
        wait()

    for row, (operation, tolerance) in operations.items():
        report(row, measure(partial(finish, operation)), read(operation()), tolerance)


def output_of(*command: str) -> str:
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode != 0:
        sys.exit(f"{command[0]} ended with status {done.returncode}:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return done.stdout + done.stderr


def smooth_noise(height: int, width: int) -> Any:
    """A picture with values from 0 to 1, with both gradients and edges."""
    y, x = np.mgrid[:height, :width].astype(np.float32)
    waves = np.sin(x / 37) * np.cos(y / 23) + np.sign(np.sin((x + 2 * y) / 101)) / 2
    grain = np.random.default_rng(1).random((height, width), dtype=np.float32)
    return 0.45 + 0.25 * waves + 0.1 * grain
