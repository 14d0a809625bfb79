#!/usr/bin/env python3
"""Updates random array sections, which must move exactly their elements or be refused.

Usage: strided.py GANTRY COMPILER_COMMAND...

Clang describes some sections as other valid ones. Only the source text, which -g adds, shows that.
So without -g, a section may be wrong only if the build with -g refuses it for that reason.
"""

import itertools
import math
import os
import random
import shlex
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

SEED = int(os.environ.get("SEED", "1"))
SECTIONS = int(os.environ.get("SECTIONS", "120"))
# How the runtime refuses a section that clang has described as another.
MISDESCRIBED = ("has left out its stride", "leaves out the subscripts")


@dataclass
class Section:
    element: str
    shape: list[int]
    # "array", "pointer" or "member"
    reached_as: str
    subscripts: str
    # The indices that it has in each dimension.
    ranges: list[range]
    # Clang 19 to 22 describe it in full, given -g.
    must_work: bool = False

    def indices(self) -> list[int]:
        pitches = [math.prod(self.shape[depth + 1 :]) for depth in range(len(self.shape))]
        positions = itertools.product(*self.ranges)
        return [sum(index * pitch for index, pitch in zip(position, pitches)) for position in positions]

    def function(self, name: str) -> str:
        extents = [f"[{extent}]" for extent in self.shape]
        root = {"array": "array", "pointer": "pointer", "member": "holder.array"}[self.reached_as]
        whole = "holder" if self.reached_as == "member" else "array"
        return f"""
static int {name}(void) {{
    typedef {self.element} element;
    static element array{"".join(extents)};
    static struct {{ long before; element array{"".join(extents)}; }} holder;
    element (*pointer){"".join(extents[1:])} = array, *flat = (element *){root};
    enum {{ COUNT = {math.prod(self.shape)} }};
    char wanted[COUNT] = {{{", ".join(f"[{index}] = 1" for index in self.indices())}}};
    for (int i = 0; i < COUNT; i++) flat[i] = 1;
#pragma omp target enter data map(to: {whole})
    for (int i = 0; i < COUNT; i++) flat[i] = 0;
#pragma omp target update from({root}{self.subscripts})
    for (int i = 0; i < COUNT; i++) if (flat[i] != wanted[i]) return 2;
    return 0;
}}"""


def random_section(chance: random.Random) -> Section:
    def number(value: int, may_vary: bool = True) -> str:
        return f"(zero + {value})" if chance.random() < 0.2 and may_vary else str(value)

    shape = [chance.choice([4, 5, 6, 8]) for _ in range(chance.randint(1, 3))]
    subscripts, ranges = [], []
    for extent in shape:
        step = chance.choice([1, 1, 2, 3])
        start = chance.choice([0, chance.randrange(extent)])
        length = chance.randint(1, len(range(start, extent, step)))
        if chance.random() < 0.15:
            subscripts.append(f"[{number(start)}]")
            ranges.append(range(start, start + 1))
        else:
            stride = f":{number(step)}" if step > 1 else ""
            # Clang takes an inner dimension for whole unless its constants show that it is not, and
            # leaves no trace of that, even with -g.
            is_outer = not subscripts
            subscripts.append(f"[{number(start, is_outer)}:{number(length, is_outer or start > 0)}{stride}]")
            ranges.append(range(start, start + length * step, step))
    element = chance.choice(["char", "short", "int", "double"])
    return Section(element, shape, chance.choice(["array", "array", "pointer", "member"]), "".join(subscripts), ranges)


def everyday_sections() -> list[Section]:
    return [
        Section("int", [8, 8], "array", "[1:6][1:6]", [range(1, 7), range(1, 7)], must_work=True),
        Section("int", [8, 8], "array", "[1:zero+6][1:zero+6]", [range(1, 7), range(1, 7)], must_work=True),
        Section("int", [8, 8], "pointer", "[1:6][7]", [range(1, 7), range(7, 8)], must_work=True),
        Section("int", [8, 8], "array", "[1:3:2][0:2]", [range(1, 7, 2), range(2)], must_work=True),
        Section("int", [4, 5, 6], "array", "[2:1][1:3][1:2]", [range(2, 3), range(1, 4), range(1, 3)], must_work=True),
        Section("int", [8, 4], "array", "[1:3:2][0:4]", [range(1, 7, 2), range(4)]),
        Section("int", [4, 5, 6], "array", "[2][1:3][1:2]", [range(2, 3), range(1, 4), range(1, 3)]),
    ]


def program(sections: list[Section]) -> str:
    names = [f"section_{index}" for index in range(len(sections))]
    functions = "".join(section.function(name) for section, name in zip(sections, names))
    return f"""#include <stdlib.h>
static volatile int zero;
{functions}
int main(int count, char **words) {{
#pragma omp target
    ;
    return (int (*[])(void)){{{", ".join(names)}}}[atoi(words[1])]();
}}
"""


def outcomes(gantry: str, compiler: list[str], source: Path, count: int) -> Iterator[tuple[str, str]]:
    """For each section: "right", "refused" or "wrong", and what the program said."""
    binary = source.with_suffix("")
    subprocess.run([*compiler, "-w", source, "-o", binary], check=True)
    for index in range(count):
        done = subprocess.run([gantry, "run", "--", binary, str(index)], capture_output=True, text=True, check=False)
        is_refused = done.returncode == 1 and done.stderr.startswith("gantry: target update")
        yield "right" if done.returncode == 0 else "refused" if is_refused else "wrong", done.stderr


def main() -> int:
    gantry, *compilers = sys.argv[1:]
    os.environ.update(GANTRY_DEVICES="cpu", OMP_TARGET_OFFLOAD="mandatory")
    chance = random.Random(SEED)
    sections = everyday_sections() + [random_section(chance) for _ in range(SECTIONS)]
    failures = 0
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "sections.c")
        source.write_text(program(sections))
        for compiler in map(shlex.split, compilers):
            with_text = list(outcomes(gantry, [*compiler, "-g"], source, len(sections)))
            without = list(outcomes(gantry, compiler, source, len(sections)))
            for section, (verdict, said), (bare_verdict, _) in zip(sections, with_text, without):
                is_misdescribed = any(cause in said for cause in MISDESCRIBED)
                is_bad = verdict == "wrong" or (section.must_work and verdict != "right")
                if is_bad or (bare_verdict == "wrong" and not is_misdescribed):
                    print(f"FAIL {compiler[0]}: {verdict} with -g, {bare_verdict} without: {section} {said}")
                    failures += 1
            tallies = [dict(Counter(verdict for verdict, _ in seen)) for seen in (with_text, without)]
            print(f"strided updates, {compiler[0]}: with -g {tallies[0]}, without {tallies[1]}")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
