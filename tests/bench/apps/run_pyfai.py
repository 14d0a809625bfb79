"""pyFAI integrates a diffraction pattern over its rings."""

from functools import partial
from typing import Any

import pyFAI
from harness import report_each, smooth_noise

integrator = pyFAI.load({"detector": "Pilatus300k", "dist": 0.1, "poni1": 0.05, "poni2": 0.04, "wavelength": 1e-10})
pattern = 1000 * smooth_noise(*integrator.detector.shape)


def integrate(name: str, splitting: str, algorithm: str, *bins: int) -> Any:
    result = getattr(integrator, name)(pattern, *bins, unit="2th_deg", method=(splitting, algorithm, "opencl", (0, 0)))
    if result.method.impl_lower != "opencl":
        raise SystemExit(f"pyFAI has used {result.method}")
    return result.intensity


report_each(
    {
        "sparse": (partial(integrate, "integrate1d", "bbox", "csr", 1000), 1e-4),
        "histogram": (partial(integrate, "integrate1d", "no", "histogram", 1000), 1e-3),
        "table": (partial(integrate, "integrate1d", "bbox", "lut", 1000), 1e-4),
        "sectors": (partial(integrate, "integrate2d", "bbox", "csr", 300, 36), 1e-4),
    },
    lambda: None,
    lambda result: result,
)
