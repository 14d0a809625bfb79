#!/usr/bin/env python3
"""The fault matrix for OpenMP programs, whose constructs cannot return an error.

Usage: openmp_matrix.py GANTRY FAULT_PLUGIN_FOLDER CLANG_CELL GCC_CELL
"""

import itertools
import os
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from matrix import (
    AT_EXIT,
    BEFORE_DEVICE,
    FAULTS,
    HOOK_STATUS,
    OWN_STATUS,
    Cell,
    Outcome,
    run,
)

NEEDED = ["allocate", "load_image", "find_kernel", "queue_create", "run", "copy", "wait"]
HOOKS = [*BEFORE_DEVICE, *NEEDED, "find_global", "free", *AT_EXIT]
FATAL_STATUS = 1


def expected_status(cell: Cell, is_mandatory: bool) -> int:
    if cell.hook in AT_EXIT or cell.fault == "block":
        return OWN_STATUS
    if cell.fault == "exit":
        return HOOK_STATUS
    if cell.hook == "device_init":
        return FATAL_STATUS if is_mandatory or cell.fault == "late" else OWN_STATUS
    is_harmless = cell.hook in BEFORE_DEVICE or (cell.hook == "free" and not cell.is_fatal())
    return OWN_STATUS if is_harmless else FATAL_STATUS


def judge(cell: Cell, is_mandatory: bool, seen: Outcome | None) -> Iterator[str]:
    if seen is None:
        yield "it hung"
        return
    yield from (line for line in seen.output + seen.trace if "WRONG" in line or "VIOLATION" in line)
    if f"injected {cell.hook}" not in seen.trace:
        yield "the hook was never reached"
    status = expected_status(cell, is_mandatory)
    # After a hook's own exit, the exit handler's region on that device is fatal in turn.
    if seen.status != status and (status, seen.status) != (HOOK_STATUS, FATAL_STATUS):
        yield f"it ended with status {seen.status}, not {status}"
    messages = [line for line in seen.output if line.startswith("gantry:")]
    if status == FATAL_STATUS:
        if len(messages) != 1 or "fault:0" not in messages[0] or "injected" not in messages[0]:
            yield "expected one message with the device and the cause"
        if "sibling right" not in seen.output:
            yield "the exit handler could not use the other device"
    elif status == OWN_STATUS and messages:
        yield "it printed a message and went on"
    for line in ("device_fini 0", "device_fini 1", "fini"):
        if seen.trace.count(line) > 1:
            yield f"'{line}' ran twice"
    if cell.fault not in ("block", "exit") and cell.hook != "init" and "fini" not in seen.trace:
        yield "the plugin's fini did not run"


def check(gantry: str, program: str, cell: Cell, is_mandatory: bool) -> list[str]:
    policy = {"OMP_TARGET_OFFLOAD": "mandatory" if is_mandatory else "default"}
    seen = run([gantry, "run", "--", program, cell.next], cell.rule(), policy)
    return [f"{program} {cell}: {text}\n    {seen}" for text in judge(cell, is_mandatory, seen)]


def main() -> int:
    gantry, plugins, clang_cell, gcc_cell = sys.argv[1:]
    os.environ.update(GANTRY_PLUGIN_PATH=os.path.abspath(plugins), GANTRY_DEVICES="fault,cpu")
    every = itertools.product(HOOKS, FAULTS, ["go_on", "exit_other"])
    # A blocked hook keeps its caller, so then another thread has to exit.
    cells = [Cell(*parts) for parts in every if parts[1:] != ("block", "go_on")]
    jobs = [(clang_cell, cell, False) for cell in cells]
    jobs += [(clang_cell, Cell("device_init", "fail", "go_on"), True)]
    # Host code has no variables of its own to find.
    jobs += [(gcc_cell, cell, False) for cell in cells if cell.hook != "find_global"]
    with ThreadPoolExecutor(8) as pool:
        verdicts = list(pool.map(lambda job: check(gantry, *job), jobs))
    for problem in itertools.chain.from_iterable(verdicts):
        print(problem)
    failed = sum(map(bool, verdicts))
    print(f"OpenMP fault matrix: {len(jobs) - failed} of {len(jobs)} cells passed")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
