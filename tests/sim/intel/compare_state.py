#!/usr/bin/env python3
"""Compares what Gantry and Intel's driver programmed for the same launches, addresses aside.

Usage: compare_state.py PROFILE INTEL_TRACE GANTRY_TRACE

The rig ignores caches, flushes and workarounds, so only this comparison guards them. It covers the
whole state at each walker, and every command of the first batch, in which both set everything.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

Line = tuple[str, list[int]]

WALKERS = 3
LOW_BITS = 0xFFF
# For each kind of line, the dwords that hold an address or an offset, with the bits that do not.
BASE_ADDRESSES = {index: LOW_BITS for index in (1, 4, 6, 8, 10, 16)} | dict.fromkeys((2, 5, 7, 9, 11, 17), 0)
ADDRESSES = {
    "PIPE_CONTROL": {2: 0, 3: 0, 4: 0},  # with the value that it writes there
    "STATE_BASE_ADDRESS": BASE_ADDRESSES,
    "MEDIA_INTERFACE_DESCRIPTOR_LOAD": {3: 0},
    "GPGPU_WALKER": {3: 0},
    "state.bases": BASE_ADDRESSES,
    "state.front_end": {1: 0x3FF},
    "state.descriptor": {0: 0, 4: 0x1F},
}
# Intel's driver keeps its walkers in a second buffer.
NOT_COMPARED = ("MI_BATCH_BUFFER_START", "MI_NOOP")
BASES = ("STATE_BASE_ADDRESS", "state.bases")
# On Gen9, Intel's driver names cache setting 2 or 3, and which it is differs from host to host. The
# kernel defines only 0 to 2 there, and 2 is "cached", so Gantry must always name 2.
GEN9 = ("skl", "bxt", "glk", "kbl", "cfl")
# For each dword of the base addresses that holds a cache setting, that field's lowest bit.
CACHE_SETTINGS = {3: 17, 10: 5}
# That command's first dword, and bits of its second.
PIPE_CONTROL = 0x7A000004
FLUSH_RENDER_TARGET, WRITE_VALUE, STALL = 1 << 12, 1 << 14, 1 << 20


@dataclass
class Difference:
    """Dwords that may differ, if `holds(intel, gantry)`."""

    lines: tuple[str, ...]
    dwords: range
    holds: Callable[[int, int], bool]
    why: str
    # The profiles on which it must appear; all, if there are none.
    profiles: tuple[str, ...] = ()
    was_seen: bool = False


DIFFERENCES = [
    Difference(
        BASES,
        range(13, 14),
        lambda _, gantry: gantry == 0xFFFFF001,
        "Intel's dynamic heap has 64 KiB. Gantry's is the batch, and it states the largest size for every heap.",
    ),
    Difference(
        ("STATE_BASE_ADDRESS",),
        range(16, 20),
        lambda _, gantry: gantry == 0,
        "Intel's driver sets the bindless heaps, which no kernel of Gantry's uses.",
    ),
    Difference(
        ("state.descriptor",),
        range(4, 5),
        lambda _, gantry: gantry == 0,
        "Intel's driver prefetches a binding table. Gantry's kernels use 64-bit addresses, and have none.",
        profiles=GEN9,
    ),
    Difference(
        ("PIPE_CONTROL",),
        range(1, 2),
        lambda intel, gantry: (intel, gantry) == (0x100000, 0x100020),
        "Before the L3 cache is divided, Gantry always flushes it; Intel's driver does from its second batch on.",
        profiles=GEN9,
    ),
    Difference(
        ("PIPE_CONTROL",),
        range(1, 2),
        lambda intel, gantry: (intel, gantry) == (0x100000, 0x10080C),
        "Gantry reuses addresses, so it also invalidates the instruction, constant and state caches.",
    ),
]


def read_trace(path: str) -> list[Line]:
    """The lines to compare. Batches without a walker are Gantry's trials."""
    batches: list[list[Line]] = [[]]
    for text in Path(path).read_text().splitlines():
        name, *words = text.split()
        kept = ADDRESSES.get(name, {})
        dwords = [int(word, 16) & kept.get(index, ~0) for index, word in enumerate(words)]
        if name not in NOT_COMPARED:
            batches[-1].append((name, dwords))
        if name == "MI_BATCH_BUFFER_END":
            batches.append([])
    launches = [batch for batch in batches if any(name == "GPGPU_WALKER" for name, _ in batch)]
    if len(launches) != WALKERS:
        sys.exit(f"{path} has {len(launches)} launches, not {WALKERS}")
    later = [line for batch in launches[1:] for line in batch]
    return launches[0] + [line for line in later if line[0].startswith(("state.", "GPGPU_WALKER"))]


def with_cache_setting_2(line: Line) -> Line:
    name, dwords = line[0], line[1].copy()
    if name in BASES:
        for index, shift in CACHE_SETTINGS.items():
            if dwords[index] >> shift & 0x3F == 3:
                dwords[index] -= 1 << shift
    return name, dwords


def with_stalls_of_2023(trace: list[Line]) -> list[Line]:
    """Intel's driver has had these on Alder Lake N since January 2023. Debian's is older."""
    lines: list[Line] = []
    for name, dwords in trace:
        if name == "PIPELINE_SELECT":
            lines.append(("PIPE_CONTROL", [PIPE_CONTROL, STALL | FLUSH_RENDER_TARGET, 0, 0, 0, 0]))
        elif name == "PIPE_CONTROL" and dwords[1] & WRITE_VALUE:
            lines.append(("PIPE_CONTROL", [PIPE_CONTROL, STALL, 0, 0, 0, 0]))
        lines.append((name, dwords))
    return lines


def is_explained(profile: str, name: str, index: int, intel: int, gantry: int) -> bool:
    for difference in DIFFERENCES:
        applies = name in difference.lines and index in difference.dwords
        if applies and profile in (difference.profiles or (profile,)) and difference.holds(intel, gantry):
            difference.was_seen = True
            return True
    return False


def compare(profile: str, intel: list[Line], gantry: list[Line]) -> list[str]:
    shapes = [[(name, len(dwords)) for name, dwords in trace] for trace in (intel, gantry)]
    if shapes[0] != shapes[1]:
        return [f"the sequences differ:\nIntel:  {shapes[0]}\nGantry: {shapes[1]}"]
    faults = []
    for (name, theirs), (_, ours) in zip(intel, gantry, strict=True):
        for index, (wanted, got) in enumerate(zip(theirs, ours, strict=True)):
            if wanted != got and not is_explained(profile, name, index, wanted, got):
                faults.append(f"{name}, dword {index}: Intel has {wanted:#x}, Gantry {got:#x}")
    for difference in DIFFERENCES:
        if not difference.was_seen and profile in (difference.profiles or (profile,)):
            faults.append(f"this no longer shows: {difference.why}")
    return faults


def main() -> None:
    profile, intel_path, gantry_path = sys.argv[1:]
    intel, gantry = read_trace(intel_path), read_trace(gantry_path)
    if profile in GEN9:
        intel = [with_cache_setting_2(line) for line in intel]
    if profile == "adln":
        intel = with_stalls_of_2023(intel)
    if faults := compare(profile, intel, gantry):
        sys.exit("\n".join(faults))
    print(f"{sum(len(dwords) for _, dwords in intel)} dwords compared")


if __name__ == "__main__":
    main()
