"""SasView's models compute small-angle scattering, averaged over orientations and sizes."""

import os
import sys
from functools import partial

import numpy as np
from harness import report_each

os.environ["SAS_OPENCL"] = "0:0"
from sasmodels import core, direct_model, kernelcl

q = np.logspace(-3, 0, 256)
operations = {}
for name, precision, spread in [
    ("cylinder", "single", {"radius_pd": 0.1, "radius_pd_n": 20}),
    ("ellipsoid", "double", {"radius_polar_pd": 0.1, "radius_polar_pd_n": 20}),
    ("parallelepiped", "single", {}),
    ("fcc_paracrystal", "double", {}),
]:
    model = core.load_model(name, dtype=precision, platform="ocl")
    if not isinstance(model, kernelcl.GpuModel):
        sys.exit(f"sasmodels has not used OpenCL for {name}")
    operations[name] = (partial(direct_model.call_kernel, model.make_kernel([q]), spread), 1e-3)
report_each(operations, lambda: None, lambda result: result)
