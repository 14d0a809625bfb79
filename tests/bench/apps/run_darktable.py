"""darktable develops a raw photograph with its default modules."""

import re
import sys
from pathlib import Path

import numpy as np
import tifffile
from harness import IS_FIRST_RUN, output_of, report, smooth_noise

WHITE = 16383
COLOUR_FILTER_ARRAY = 32803
# The tags that make a TIFF file a DNG with a Bayer pattern: code, type, count and value.
DNG_TAGS = [
    (271, "s", 0, "Gantry"),
    (272, "s", 0, "Bench"),
    (33421, "H", 2, (2, 2)),
    (33422, "B", 4, (0, 1, 1, 2)),
    (50706, "B", 4, (1, 4, 0, 0)),
    (50708, "s", 0, "Gantry Bench"),
    (50717, "I", 1, WHITE),
    (50721, "2i", 9, (7, 10, -1, 10, -1, 10, -4, 10, 12, 10, 2, 10, -1, 10, 2, 10, 6, 10)),
    (50728, "2I", 3, (1, 2, 1, 1, 2, 3)),
    (50778, "H", 1, 21),
]


def device_setting() -> str:
    """darktable discards a CPU device unless it already has settings for it."""
    name = re.findall(r"Device #0: (.*)", output_of("clinfo", "--list"))[0]
    return f"cldevice_v4_{re.sub('[^a-z0-9]', '', name.lower())}=0 0 0 16 16 128 0 0 0.001"


def export() -> float:
    Path("out.tif").unlink(missing_ok=True)
    settings = [device_setting(), "opencl=true", "opencl_scheduling_profile=very fast GPU"]
    settings += ["plugins/imageio/format/tiff/bpp=16", "plugins/imageio/format/tiff/compress=0"]
    options = [word for setting in settings for word in ("--conf", setting)]
    log = output_of("darktable-cli", "in.dng", "out.tif", "--core", "-d", "perf", "-d", "opencl", *options)
    if "processed `demosaic' on GPU" not in log or "falling back to cpu" in log:
        sys.exit(f"darktable has not kept to OpenCL:\n{log[-3000:]}")
    return float(re.findall(r"pixel pipeline processing took ([\d.]+) secs", log)[-1])


pixels = (smooth_noise(2000, 3000) * 0.6 * WHITE).astype(np.uint16)
tifffile.imwrite("in.dng", pixels, photometric=COLOUR_FILTER_ARRAY, extratags=DNG_TAGS, metadata=None)
times = sorted(export() for _ in range(1 if IS_FIRST_RUN else 3))
report("export", times[len(times) // 2], tifffile.imread("out.tif"), 0.01)
