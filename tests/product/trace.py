#!/usr/bin/env python3
"""gantry trace sees all three front ends, survives a crash, and keeps names as text."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path


def trace(scratch: str, *command: str, device: str = "cpu", status: int = 0) -> tuple[list[dict[str, object]], str]:
    output = Path(scratch) / "trace.json"
    done = subprocess.run(
        ["gantry", "trace", "-o", str(output), "--device", device, "--", *command],
        capture_output=True, text=True, check=False,
    )
    assert done.returncode == status, done
    return json.loads(output.read_text())["traceEvents"], done.stderr


def names(events: list[dict[str, object]], category: str) -> set[object]:
    return {event["name"] for event in events if event.get("cat") == category}


with tempfile.TemporaryDirectory() as scratch:
    events, summary = trace(scratch, "target/tests/openmp/mixed")
    assert {"clCreateBuffer", "__tgt_target_kernel", "mapping data"} <= names(events, "call"), events
    assert {"copy to device", "copy to host"} <= names(events, "transfer"), events
    assert any(str(name).startswith("__omp_offloading") for name in names(events, "kernel")), events

    # The program crashes after its work; the shell is a second process.
    events, summary = trace(scratch, "sh", "-c", "target/examples/matrix_multiply; kill -SEGV $$", status=139)
    assert names(events, "kernel") == {"multiply"} and "load an image" in names(events, "build"), events
    assert any("cpu:0" in line and line.endswith(" multiply") for line in summary.splitlines()), summary
    assert "512x512 in groups of" in summary and "; the baseline; " in summary and " lanes" in summary, summary
    builds = {str(name).removesuffix(", from the cache") for name in names(events, "build")}
    assert {"compile multiply", "generate multiply"} <= builds, builds
    assert "copy to host: 1.0 MiB" in summary, summary

    # A long kernel on a small grid puts off its vectors, unless it prints and so is never tuned.
    launcher, kernel = f"{scratch}/clbench", Path(scratch) / "long.cl"
    subprocess.run(["cc", "tests/bench/clbench.c", "-o", launcher, "-lOpenCL", "-lm"], check=True)
    for ending, is_put_off in (("", True), ('if (x == 77) printf("seen");', False)):
        body = "float x = p[get_global_id(0)];" + "x = sin(x) + log(x * x + 2);" * 20 + ending
        header = "// cpu: 64\n// global: N\n// args: out:f32[N]\n"
        kernel.write_text(f"{header}kernel void run(global float *p) {{ {body} p[get_global_id(0)] = x; }}")
        events, summary = trace(scratch, launcher, "build", str(kernel))
        assert ("vectors would take longer to build" in summary) == is_put_off, summary
        assert (" lanes" in summary) != is_put_off, summary

    # A program's own profiling still works, and it has the same times to ask for.
    trace(scratch, "target/tests/opencl/events")

    name = 'we"ird<b>\x1b[2J'
    shutil.copy("target/tests/fault-plugin/libgantry_plugin_fault.so", f"{scratch}/libgantry_plugin_{name}.so")
    os.environ["GANTRY_PLUGIN_PATH"] = scratch
    events, summary = trace(scratch, "target/examples/matrix_multiply", device=f"{name}:0")
    assert any(event.get("args") == {"name": f"{name}:0 queue 0"} for event in events), events
    assert "\x1b" not in summary and 'we"ird<b>\\u{1b}[2J:0' in summary, summary

    # Nobody reads the summary, as behind `head`.
    reader, writer = os.pipe()
    os.close(reader)
    unread = ["gantry", "trace", "-o", f"{scratch}/unread.json", "--", "sh", "-c", "exit 9"]
    assert subprocess.run(unread, stderr=writer, check=False).returncode == 9

    events, summary = trace(scratch, "false", status=1)
    assert events == [] and "never called Gantry" in summary
