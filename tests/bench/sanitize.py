#!/usr/bin/env python3
"""Measures what `gantry sanitize` costs on the benchmark kernels, and fails if it reports anything.

`bounds` is the time under `--quick` over the plain time. `races` is Oclgrind's time with its race
detector over the time under all checks. Oclgrind interprets, so that section uses smaller grids.
"""

import argparse
import os
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
# What N is divided by for Oclgrind, in a grid of one dimension and of two.
SHRINK_LINE, SHRINK_SQUARE = 32, 8


def seconds(command: list[str]) -> float:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{' '.join(command)} ended with status {done.returncode}:\n{done.stderr[-2000:]}")
    return float(done.stdout.split()[-1])


def shrunk(kernel: Path, folder: str) -> Path:
    source = kernel.read_text(encoding="utf-8")
    factor = SHRINK_SQUARE if "// global: N,N" in source else SHRINK_LINE
    copy = Path(folder, kernel.name)
    copy.write_text(re.sub(r"(?<=// cpu: )\d+", lambda size: str(int(size[0]) // factor), source), encoding="utf-8")
    return copy


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gantry", help="the command")
    parser.add_argument("clbench", help="a build of clbench.c")
    parser.add_argument("section", choices=["bounds", "races"])
    parser.add_argument("--gpu", action="store_true", help="use the first GPU and the GPU problem sizes")
    args = parser.parse_args()
    if args.gpu:
        os.environ["CLBENCH_GPU"] = "1"
    sanitize = [args.gantry, "sanitize", "--no-leaks"]
    runners = {
        "bounds": {"sanitize": [*sanitize, "--quick", "--"], "plain": [args.gantry, "run", "--"]},
        "races": {"oclgrind": ["oclgrind", "--data-races"], "sanitize": [*sanitize, "--"]},
    }[args.section]

    print(f"{'(us)':<16}" + "".join(f"{name:>14}" for name in runners) + f"{'ratio':>8}")
    ratios = []
    with tempfile.TemporaryDirectory() as folder:
        for kernel in sorted((HERE / "kernels").glob("*.cl")):
            source = shrunk(kernel, folder) if args.section == "races" else kernel
            measure = [args.clbench, "kernel", str(source), f"{folder}/{kernel.stem}.reference"]
            times = [seconds([*runner, *measure]) for runner in runners.values()]
            ratios.append(times[0] / times[1])
            print(f"{kernel.stem:<16}" + "".join(f"{time * 1e6:14.1f}" for time in times) + f"{ratios[-1]:8.2f}", flush=True)
    print(f"{args.section}: geomean {statistics.geometric_mean(ratios):.2f}")


if __name__ == "__main__":
    main()
