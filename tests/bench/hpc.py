#!/usr/bin/env python3
"""Times builds of BabelStream, XSBench and CloverLeaf as whole programs, on Gantry and on their own runtime.

Each is built from its OpenMP offload version. A file's name starts with babel, xs or clover.
"""

import argparse
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CLOVER_INPUT = """*clover
 state 1 density=0.2 energy=1.0
 state 2 density=1.0 energy=2.5 geometry=rectangle xmin=0.0 xmax=5.0 ymin=0.0 ymax=2.0
 x_cells={side}
 y_cells={side}
 xmax=10.0
 ymax=10.0
 initial_timestep=0.04
 timestep_rise=1.5
 max_timestep=0.04
 end_step={steps}
*endclover
"""


def arguments_of(program: Path, on_gpu: bool) -> list[str]:
    if program.name.startswith("babel"):
        return ["--arraysize", str(1 << (27 if on_gpu else 23)), "--numtimes", "100" if on_gpu else "30"]
    if program.name.startswith("xs"):
        return ["-m", "event", "-s", "small", "-l", "17000000" if on_gpu else "500000"]
    Path("clover.in").write_text(CLOVER_INPUT.format(side=3840 if on_gpu else 240, steps=87))
    return ["--in", "clover.in", "--out", "clover.out"]


def result_of(program: Path, done: "subprocess.CompletedProcess[str]") -> list[str]:
    """What must be the same on both runtimes. BabelStream checks itself."""
    # XSBench knows the checksums of its default sizes only, and fails with any other.
    if program.name.startswith("xs"):
        found = re.findall(r"checksum: (\d+)", done.stdout)
    elif done.returncode != 0:
        found = []
    elif program.name.startswith("clover"):
        found = re.findall(r"^ *step:.*", Path("clover.out").read_text(), re.MULTILINE)
    else:
        found = re.findall(r"^Triad", done.stdout, re.MULTILINE)
    if not found:
        sys.exit(f"{done.args} has ended with {done.returncode}:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return found


def run(launcher: list[str], program: Path, on_gpu: bool, is_mandatory: bool) -> tuple[float, list[str]]:
    command = [*launcher, str(program), *arguments_of(program, on_gpu)]
    environment = dict(os.environ, OMP_TARGET_OFFLOAD="mandatory" if is_mandatory else "default")
    start = time.perf_counter()
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    return time.perf_counter() - start, result_of(program, done)


def compare(gantry: Path, program: Path, on_gpu: bool, rounds: int) -> float:
    launcher = [str(gantry), "run", "--"]
    stock_times, gantry_times = [], []
    # The first round fills the caches. Without a GPU, gcc's own runtime falls back to the host.
    for _ in range(1 + rounds):
        stock_time, wanted = run([], program, on_gpu, is_mandatory=on_gpu)
        gantry_time, result = run(launcher, program, on_gpu, is_mandatory=True)
        if result != wanted:
            sys.exit(f"{program.name} gives {result}, not {wanted}")
        stock_times.append(stock_time)
        gantry_times.append(gantry_time)
    stock, ours = (statistics.median(times[1:]) for times in (stock_times, gantry_times))
    print(f"{program.name:20} {stock:8.3f} {ours:8.3f} {stock / ours:6.2f}", flush=True)
    return stock / ours


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpu", action="store_true", help="use the sizes for a GPU")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("gantry", type=Path)
    parser.add_argument("programs", type=Path, nargs="+")
    options = parser.parse_args()
    gantry, programs = options.gantry.resolve(), [path.resolve() for path in options.programs]
    os.environ["GANTRY_DEVICES"] = "cuda:0" if options.gpu else "cpu"
    print(f"{'(s)':20} {'stock':>8} {'gantry':>8} {'ratio':>6}")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        ratios = [compare(gantry, program, options.gpu, options.rounds) for program in programs]
    print(f"geomean {statistics.geometric_mean(ratios):.2f} worst {min(ratios):.2f}")


if __name__ == "__main__":
    main()
