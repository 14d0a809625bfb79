#!/usr/bin/env python3
"""The fault matrix: every hook, with every fault, and every thing that the application does next.

Usage: matrix.py GANTRY FAULT_PLUGIN_FOLDER OPENCL_CELL [HOOK...]
"""

import itertools
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

BEFORE_DEVICE = ["init", "device_describe", "device_init"]
# The application hears of a failure of these.
REPORTED = [
    *BEFORE_DEVICE,
    *["allocate", "load_image", "find_kernel", "queue_create"],
    *["run", "copy", "fill", "queue_wait", "mark", "wait"],
]
# Nothing that the application asked for depends on these.
QUIET = ["timing", "free", "unload_image", "queue_destroy"]
AT_EXIT = ["device_fini", "fini"]
# After a panic in one of these, the plugin cannot say what is running.
QUEUE_HOOKS = ["run", "copy", "fill", "queue_wait", "mark", "wait"]
HOOKS = [*REPORTED, *QUIET, *AT_EXIT, "device_abandon"]
FAULTS = ["fail", "lose", "panic", "block", "exit", "late"]
NEXT = ["wait", "go_on", "release", "exit_here", "exit_other", "exit_callback", "fork"]

OWN_STATUS = 7
HOOK_STATUS = 42
HANG_SECONDS = 60


@dataclass(frozen=True)
class Cell:
    hook: str
    fault: str
    next: str

    def rule(self) -> str:
        # The host abandons a device only after something else has gone wrong.
        cause = ",run:1:panic" if self.hook == "device_abandon" else ""
        return f"{self.hook}:1:{self.fault}{cause}"

    def stops_plugin_start(self) -> bool:
        return self.hook in ("init", "device_describe") and self.fault in ("block", "exit")

    def is_fatal(self) -> bool:
        """Whether the first device cannot be used afterwards."""
        return (
            self.hook in (*BEFORE_DEVICE, "wait", "device_abandon")
            or (self.fault in ("lose", "late") and self.hook not in AT_EXIT)
            or (self.fault == "panic" and self.hook in QUEUE_HOOKS)
        )


@dataclass(frozen=True)
class Outcome:
    status: int
    output: list[str]
    trace: list[str]


def run(command: list[str], rule: str, extra: dict[str, str]) -> Outcome | None:
    """Runs one process with the fault plugin. None means that it hung."""
    with tempfile.TemporaryDirectory() as folder:
        trace, output = Path(folder, "trace"), Path(folder, "output")
        trace.touch()
        variables = {"GANTRY_FAULT": rule, "GANTRY_FAULT_TRACE": str(trace), **extra}
        with output.open("w") as sink:
            try:
                done = subprocess.run(
                    command,
                    env=os.environ | variables,
                    stdout=sink,
                    stderr=sink,
                    timeout=HANG_SECONDS,
                    check=False,
                )
            except subprocess.TimeoutExpired:
                return None
        lines = output.read_text().splitlines()
        return Outcome(done.returncode, lines, trace.read_text().splitlines())


def judge_errors(cell: Cell, seen: Outcome) -> Iterator[str]:
    """What the application saw of the victim's work, where it waited for that."""
    if cell.next not in ("wait", "go_on", "fork"):
        return
    if f"injected {cell.hook}" not in seen.trace:
        yield "the hook was never reached"
    if cell.fault in ("block", "exit"):
        return
    if cell.hook in (*REPORTED, "device_abandon") and "victim error" not in seen.output:
        yield "the failure was silent"
    is_harmless = cell.hook in (*QUIET, *AT_EXIT) and not cell.is_fatal()
    if is_harmless and "victim right" not in seen.output:
        yield "a harmless failure spoilt the work"
    again = "again error" if cell.is_fatal() else "again right"
    if cell.next == "go_on" and again not in seen.output:
        yield f"expected '{again}'"
    if cell.next == "fork" and "child 1" not in seen.output:
        yield "the child did not end with its own status"


def judge_fini(cell: Cell, seen: Outcome, has_struck: bool) -> Iterator[str]:
    """Each fini hook runs once, unless its device is lost or a hook is stuck."""
    is_stuck = has_struck and cell.fault in ("block", "exit")
    # In these, the fault may strike, or be reported, only while the process is exiting.
    is_racy = cell.next not in ("wait", "go_on", "fork") or (
        cell.fault == "late" and cell.next != "go_on"
    )
    is_gone = has_struck and (cell.is_fatal() or is_stuck) and cell.hook not in AT_EXIT
    first = int("started 0" in seen.trace and not is_gone)
    plugin_failed = cell.hook == "init" or cell.stops_plugin_start()
    plugin = int(not plugin_failed and not (is_stuck and cell.hook != "fini"))
    allowed = {
        "device_fini 0": {0, 1} if is_racy and cell.hook not in AT_EXIT else {first},
        "device_fini 1": {int("started 1" in seen.trace)},
        "fini": {plugin},
    }
    for line, counts in allowed.items():
        if seen.trace.count(line) not in counts:
            yield f"'{line}' ran {seen.trace.count(line)} times"


def judge(cell: Cell, seen: Outcome | None) -> Iterator[str]:
    if seen is None:
        yield "it hung"
        return
    yield from (line for line in seen.output + seen.trace if "WRONG" in line or "VIOLATION" in line)
    has_struck = f"injected {cell.hook}" in seen.trace
    hook_exits = has_struck and cell.fault == "exit" and cell.hook not in AT_EXIT
    statuses = {HOOK_STATUS if hook_exits else OWN_STATUS}
    if hook_exits and cell.next not in ("wait", "go_on", "fork"):
        # Two threads call exit at once, and the C library lets either end the process at any point.
        if seen.status not in (HOOK_STATUS, OWN_STATUS):
            yield f"it ended with status {seen.status}"
        return
    if seen.status not in statuses:
        yield f"it ended with status {seen.status}"
    if not spares_plugin_start(cell):
        has_sibling = cell.hook != "init" and not cell.stops_plugin_start()
        for line in ["cpu right", *(["sibling right"] if has_sibling else [])]:
            if line not in seen.output:
                yield f"expected '{line}' from the exit handler"
    yield from judge_errors(cell, seen)
    yield from judge_fini(cell, seen, has_struck)


def spares_plugin_start(cell: Cell) -> bool:
    """Other threads wait 20 s for a plugin that is stuck starting. One cell is enough for that."""
    return cell.stops_plugin_start() and cell.fault == "block" and cell.next != "go_on"


def check(command: list[str], cell: Cell) -> list[str]:
    extra = {"SPARE_PLUGIN_START": "1"} if spares_plugin_start(cell) else {}
    seen = run([*command, cell.next], cell.rule(), extra)
    return [f"{cell}: {problem}\n    {seen}" for problem in judge(cell, seen)]


def main() -> int:
    gantry, plugins, program, *hooks = sys.argv[1:]
    command = [gantry, "run", "--", program]
    cells = [Cell(*parts) for parts in itertools.product(hooks or HOOKS, FAULTS, NEXT)]
    with tempfile.TemporaryDirectory() as cache:
        os.environ.update(
            GANTRY_PLUGIN_PATH=os.path.abspath(plugins),
            GANTRY_DEVICES="fault,cpu",
            XDG_CACHE_HOME=cache,
        )
        clean = run([*command, "wait"], "", {})
        if clean is None or clean.output != ["victim right", "sibling right", "cpu right"]:
            print(f"the run without a fault failed: {clean}")
            return 1
        with ThreadPoolExecutor(8) as pool:
            verdicts = list(pool.map(lambda cell: check(command, cell), cells))
    for problem in itertools.chain.from_iterable(verdicts):
        print(problem)
    failed = sum(map(bool, verdicts))
    print(f"fault matrix: {len(cells) - failed} of {len(cells)} cells passed")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
