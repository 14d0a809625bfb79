"""Runs packaged applications on several OpenCL platforms in turn, and prints them side by side.

The last platform is the one under test; the first that succeeds supplies the expected results.
A ratio is the best other platform's time over the last one's: above 1 is ahead. A platform that fails
or gives a wrong result has an infinite time.
"""

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

HERE = Path(__file__).resolve().parent
APPLICATIONS = sorted(path.stem.removeprefix("run_") for path in HERE.glob("run_*.py"))
Times = dict[str, dict[str, float]]  # row -> platform -> seconds


def is_close(got: Any, wanted: Any, tolerance: float) -> bool:
    if got.shape != wanted.shape:
        return False
    return bool(np.linalg.norm(got.astype(float) - wanted) <= tolerance * np.linalg.norm(wanted.astype(float)))


def run(application: str, mode: str, vendors: str, home: str, expected: dict[str, Any], limit: float) -> dict[str, float]:
    """Gives the time of each row and of the whole process, or nothing if the application has failed."""
    # These must exist, or OpenCV keeps its programs in a folder that every run shares.
    places = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME"], home)
    environment = {**os.environ, **places, "OCL_ICD_VENDORS": os.path.abspath(vendors)}
    # A peer from conda-forge does not load beside the system's older C++ library.
    own_library = Path(vendors, "../../../lib/libstdc++.so.6").resolve()
    if own_library.exists():
        environment["LD_PRELOAD"] = str(own_library)
    # `timeout` also ends the programs that the driver has started.
    command = ["timeout", "-k", "5", str(limit), sys.executable, "-B", str(HERE / f"run_{application}.py"), mode]
    start = time.perf_counter()
    done = subprocess.run(command, env=environment, cwd=home, capture_output=True, text=True, check=False)
    times = {"process": time.perf_counter() - start}
    if done.returncode != 0:
        print(f"{application} fails on {vendors} with status {done.returncode}:\n{done.stderr[-3000:]}", file=sys.stderr)
        return {}
    rows = [json.loads(line[4:]) for line in done.stdout.splitlines() if line.startswith("ROW ")]
    for row in rows:
        result = np.load(f"{home}/{row['name']}.npy")
        if not is_close(result, expected.setdefault(row["name"], result), row["tolerance"]):
            print(f"{application} gives another result for {row['name']} on {vendors}", file=sys.stderr)
            return {}
        times[row["name"]] = row["seconds"]
    return times


def measure(application: str, platforms: dict[str, str], limit: float) -> tuple[dict[str, float], Times]:
    """Gives the first run's time on each platform, and the steady rows."""
    first: dict[str, float] = {}
    steady: Times = defaultdict(dict)
    expected: dict[str, Any] = {}
    for name, vendors in platforms.items():
        with tempfile.TemporaryDirectory() as home:
            first[name] = run(application, "first", vendors, home, expected, limit).get("process", math.inf)
            rows = run(application, "steady", vendors, home, expected, limit) if first[name] < math.inf else {}
        for row in list(rows)[1:]:
            steady[row][name] = rows[row]
    return first, steady


def print_row(title: str, times: dict[str, float], names: list[str]) -> float:
    seconds = [times.get(name, math.inf) for name in names]
    best = min(seconds[:-1] or seconds)
    ratio = best / seconds[-1] if best < math.inf else 0
    print(f"{title:<28}" + "".join(f"{each * 1e3:12.3f}" for each in seconds) + f"{ratio:8.2f}", flush=True)
    return ratio


def mean(ratios: list[float]) -> float:
    return statistics.geometric_mean(ratios) if ratios and all(ratios) else 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("platforms", nargs="+", metavar="NAME=DIR", help="DIR holds the platform's .icd file")
    parser.add_argument("--applications", default=",".join(APPLICATIONS))
    parser.add_argument("--gpu", action="store_true", help="use the first GPU and the GPU problem sizes")
    parser.add_argument("--limit", type=float, default=900, help="the most seconds for one run")
    args = parser.parse_args()
    platforms = dict(word.split("=", 1) for word in args.platforms)
    if args.gpu:
        os.environ["CLBENCH_GPU"] = "1"
    names = list(platforms)
    ratios: dict[str, list[float]] = {"first run": [], "steady": []}
    print(f"{'(ms)':<28}" + "".join(f"{name:>12}" for name in names) + f"{'ratio':>8}")
    for application in args.applications.split(","):
        first, steady = measure(application, platforms, args.limit)
        ratios["first run"].append(print_row(f"{application} first run", first, names))
        ratios["steady"].append(mean([print_row(f"{application} {row}", steady[row], names) for row in steady]))
        print(f"{application} steady: geomean {ratios['steady'][-1]:.2f}", flush=True)
    for title, each in ratios.items():
        print(f"{title}: geomean {mean(each):.2f} worst {min(each):.2f}")
    sys.exit(0 if all(map(mean, ratios.values())) else 1)


if __name__ == "__main__":
    main()
