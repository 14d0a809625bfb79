#!/usr/bin/env python3
"""Whatever a released header declares, today's has with the same type, offset and value.

Never edit a header under released/: add a folder for each new minor version.
"""

import re
import subprocess
import tempfile
from pathlib import Path

Fields = list[tuple[str, str]]


def structs(header: Path) -> dict[str, Fields]:
    """The name and the declaration of each field of each struct."""
    text = re.sub(r"//.*", "", header.read_text())
    found = {}
    for name, body in re.findall(r"typedef struct (\w+) \{(.*?)\}", text, re.DOTALL):
        declarations = [" ".join(part.split()) for part in body.split(";")[:-1]]
        found[name] = [(re.findall(r"(\w+)(?:\)\(|\[|$)", each)[0], each) for each in declarations]
    return found


def facts_of(header: Path) -> list[str]:
    """C expressions whose values must never change."""
    constants = re.findall(r"#define (GANTRY_\w+) \d", header.read_text())
    facts = [name for name in constants if name != "GANTRY_ABI_MINOR"]
    for name, fields in structs(header).items():
        for field, _ in fields:
            facts += [f"offsetof({name}, {field})", f"sizeof((({name} *)0)->{field})"]
        if fields[0][0] != "struct_size":
            facts.append(f"sizeof({name})")
    return facts


def evaluate(facts: list[str], header: Path) -> set[str]:
    lines = "".join(f'printf("{fact} = %lld\\n", (long long)({fact}));' for fact in facts)
    source = f'#include <stdio.h>\n#include "{header.resolve()}"\nint main(void) {{ {lines} }}'
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run(["cc", "-x", "c", "-o", f"{scratch}/facts", "-"], input=source, text=True, check=True)
        return set(subprocess.check_output([f"{scratch}/facts"], text=True).splitlines())


current = Path("include/gantry_plugin.h")
releases = sorted(Path("tests/product/released").glob("*/gantry_plugin.h"))
assert releases
for released in releases:
    facts = facts_of(released)
    pinned = evaluate(facts, released)
    assert "offsetof(GantryPlugin, run) = 112" in pinned
    assert not (changed := pinned - evaluate(facts, current)), f"no longer true: {changed}"
    for name, fields in structs(released).items():
        assert structs(current)[name][: len(fields)] == fields, f"{name} has changed since {released}"
