#!/usr/bin/env python3
"""Writes large kernels of many kinds, each at one size and at ten times that, for timing builds.

Each is launched on a small grid and on a large one, for which a runtime may build other code.

Usage: large_kernels.py FOLDER
"""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from random import Random

GRIDS = {"small": 256, "large": 16384}
LAUNCH = """// cpu: {items}
// gpu: {items}
// global: N
// local: 64
// args: out:u32[N] in:u32[262144] int=4
"""
START = "(global uint *out, global const uint *in, int n) { int i = get_global_id(0), l = get_local_id(0); uint h = in[i];"
KERNEL = "kernel void run" + START
BARRIER = "barrier(CLK_LOCAL_MEM_FENCE);"

# Each kind gives the lines of a program, up to where its kernel stores `h`.
Lines = Iterator[str]


def straight(size: int, random: Random) -> Lines:
    yield KERNEL + "uint " + ", ".join(f"v{j} = h + {j}" for j in range(16)) + ";"
    for _ in range(size):
        a, b, c = random.sample(range(16), 3)
        yield f"v{a} = rotate(v{a} + v{b}, {random.randint(1, 31)}u) ^ v{c};"
    yield "h = " + " ^ ".join(f"v{j}" for j in range(16)) + ";"


def reaction_rates(size: int, random: Random) -> Lines:
    yield KERNEL + "double t = 1 + (h & 15) * .01, sum = 0;"
    for j in range(size):
        yield f"double r{j} = exp({random.random():.4f} * t - {random.random():.4f} / t);"
    for j in range(size):
        yield f"sum += r{j} * r{random.randrange(size)};"
    yield "h = sum;"


def branches(size: int, _: Random) -> Lines:
    yield KERNEL
    for j in range(size):
        yield f"if (h >> {j % 29} & 1) h += in[(h + {j}) & 4095]; else h = h * 3 + {j};"


def forest(size: int, random: Random) -> Lines:
    def tree(depth: int) -> str:
        if depth == 0:
            return f"h += {random.randrange(999)};"
        test = f"in[i * 8 + {random.randrange(8)}] < {random.getrandbits(32)}u"
        return f"if ({test}) {{ {tree(depth - 1)} }} else {{ {tree(depth - 1)} }}"

    yield KERNEL
    yield from (tree(5) for _ in range(size))


def interpreter(size: int, random: Random) -> Lines:
    yield KERNEL + f"uint a = 1, b = 2; for (int p = 0; p < n; p++) switch (in[p + i] % {size}u) {{"
    for j in range(size):
        to, left, right = random.choices("abh", k=3)
        yield f"case {j}: {to} = {left} * {2 * j + 1}u + in[{j}] + {right}; break;"
    yield "} h += a + b;"


def barriers(size: int, _: Random) -> Lines:
    yield KERNEL + "local uint tile[64]; uint " + ", ".join(f"v{j} = in[i + {j}]" for j in range(64)) + ";"
    for j in range(size // 2):
        yield f"tile[l] = v{j % 64}; {BARRIER} v{(j + 1) % 64} += tile[l ^ {j % 63 + 1}]; {BARRIER}"
    yield "h = " + " ^ ".join(f"v{j}" for j in range(64)) + ";"


def early_return(size: int, _: Random) -> Lines:
    yield KERNEL + "local uint tile[64]; if (i >= n * 64) return;"
    for j in range(size // 2):
        yield f"tile[l] = h; {BARRIER} h = h * 3 + tile[l ^ {j % 63 + 1}]; {BARRIER}"


def wide_helper(size: int, _: Random) -> Lines:
    yield "ulong16 mix(ulong16 a, ulong16 b) {"
    yield from (f"a = (a ^ b.s123456789abcdef0) + (b >> {j + 1}); b += a;" for j in range(40))
    yield "return a + b; }"
    yield KERNEL + "ulong16 a = h, b = l;" + "a = mix(a, b); b = mix(b, a);" * size + "h = a.s0 + b.s5;"


def unrolled(size: int, _: Random) -> Lines:
    yield KERNEL
    yield "#pragma unroll"
    yield f"for (int j = 0; j < {size}; j++) h = h * 3 + in[min(i + j, 4095)];"


def table_cipher(size: int, random: Random) -> Lines:
    yield "constant uchar table[256] = {" + ", ".join(str(random.randrange(256)) for _ in range(256)) + "};"
    yield KERNEL
    for j in range(size):
        yield f"h = rotate(h, 3u) + table[h >> {8 * (j % 4)} & 255];"


def wide_vectors(size: int, _: Random) -> Lines:
    yield KERNEL + "uint16 a = vload16(i, in), b = a + 1;"
    for j in range(size):
        yield f"a = a * b.s123456789abcdef0 + vload16((h + {j}) & 255, in); b ^= a;"
    yield "h = a.s0 + a.sf + b.s3;"


def vector_calls(size: int, _: Random) -> Lines:
    yield "__attribute__((noinline, cold)) ulong16 mix(ulong16 a, ulong16 b, ulong16 c, ulong16 d) {"
    yield "return (a ^ b) + (c >> 3) + d.s123456789abcdef0; }"
    yield KERNEL + "ulong16 a = h;" + "a = mix(a, a, a, a);" * size + "h = a.s0;"


def unused_kernels(size: int, _: Random) -> Lines:
    for j in range(size):
        yield f"kernel void other{j}{START} for (int j = 0; j < n; j++) h = h * {j} + in[i + j];"
        yield "out[i] = h + (uint)sin((float)h); }"
    yield KERNEL


def loops(size: int, _: Random) -> Lines:
    yield KERNEL
    for j in range(size):
        yield f"for (int j = 0; j < (l & 3); j++) h = h * 5 + in[(i + j + {j}) & 4095] + 1;"


def math(size: int, random: Random) -> Lines:
    yield KERNEL + "float x = (h & 255) * .01f;"
    calls = ["sin(x)", "cos(x)", "pow(fabs(x) + 1, .3f)", "atan2(x, 2.f)", "log(x * x + 2)"]
    for _ in range(size):
        yield f"x = {random.choice(calls)} + {random.random():.3f}f;"
    yield "h = x * 100;"


def atomics(size: int, _: Random) -> Lines:
    yield KERNEL + f"local uint bins[64]; bins[l] = 0; {BARRIER}"
    for j in range(size):
        yield f"atomic_add(&bins[(h + {j}) & 63], h >> {j % 20});"
    yield f"{BARRIER} h = bins[l];"


# Each has its smaller size.
KINDS: dict[Callable[[int, Random], Lines], int] = {
    straight: 500,
    reaction_rates: 30,
    branches: 60,
    forest: 3,
    interpreter: 40,
    barriers: 16,
    early_return: 16,
    wide_helper: 2,
    unrolled: 100,
    table_cipher: 100,
    wide_vectors: 10,
    vector_calls: 12,
    unused_kernels: 30,
    loops: 20,
    math: 20,
    atomics: 20,
}


def main() -> None:
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for kind, size in KINDS.items():
        for factor in (1, 10):
            lines = [*kind(size * factor, Random(1)), "out[i] = h; }"]
            for grid, items in GRIDS.items():
                text = LAUNCH.format(items=items) + "\n".join(lines) + "\n"
                (folder / f"{kind.__name__}_{grid}_x{factor}.cl").write_text(text)


if __name__ == "__main__":
    main()
