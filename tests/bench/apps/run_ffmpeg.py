"""ffmpeg runs a synthetic video through its OpenCL filters."""

import re

import numpy as np
from harness import IS_FIRST_RUN, output_of, report

WIDTH, HEIGHT = 1280, 720
FRAME_BYTES = WIDTH * HEIGHT * 3 // 2
# Each has the number of frames that it is timed over.
FILTERS = {
    "unsharp": ("unsharp_opencl=lx=7:ly=7", 100),
    "avgblur": ("avgblur_opencl=5", 100),
    "sobel": ("sobel_opencl", 100),
    "erosion": ("erosion_opencl", 100),
    "convolution": ("convolution_opencl=0m='1 2 1 2 4 2 1 2 1':0rdiv=0.0625", 100),
    "nlmeans": ("nlmeans_opencl=s=3:r=5", 8),
}


def run(chain: str, frames: int, *output: str) -> float:
    """Gives the time for each frame."""
    device = ["-init_hw_device", "opencl=device:0.0", "-filter_hw_device", "device"]
    source = ["-f", "lavfi", "-i", f"testsrc2=size={WIDTH}x{HEIGHT}", "-frames:v", str(frames)]
    graph = ["-vf", f"format=yuv420p,hwupload,{chain},hwdownload,format=yuv420p"]
    log = output_of("ffmpeg", "-y", "-nostdin", "-benchmark", *device, *source, *graph, *output)
    return float(re.findall(r"rtime=([\d.]+)s", log)[0]) / frames


for name, (chain, frames) in FILTERS.items():
    seconds = run(chain, 2, "-f", "rawvideo", "out.yuv")
    if not IS_FIRST_RUN:
        seconds = run(chain, frames, "-f", "null", "-")
    report(name, seconds, np.fromfile("out.yuv", np.uint8)[FRAME_BYTES:], 0.01)
