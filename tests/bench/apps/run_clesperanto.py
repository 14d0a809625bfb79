"""clEsperanto filters and segments a volume, as microscopists do."""

import numpy as np
import pyclesperanto as cle
from harness import ON_GPU, report_each, smooth_noise

device = cle.select_device()
device.set_wait_to_finish(True)
SIDE = 1024 if ON_GPU else 256
plane = smooth_noise(SIDE, SIDE)
volume = cle.push(np.stack([np.roll(plane, shift, 0) for shift in range(16)]))
mask = cle.greater_constant(cle.gaussian_blur(volume, sigma_x=2, sigma_y=2), scalar=0.7)

report_each(
    {
        "gaussian": (lambda: cle.gaussian_blur(volume, sigma_x=3, sigma_y=3, sigma_z=1), 1e-4),
        "top_hat": (lambda: cle.top_hat(volume, radius_x=5, radius_y=5, radius_z=1), 1e-4),
        "median": (lambda: cle.median(volume, radius_x=1, radius_y=1, radius_z=0), 1e-4),
        "sobel": (lambda: cle.sobel(volume), 1e-4),
        "projection": (lambda: cle.maximum_z_projection(volume), 0),
        "threshold": (lambda: cle.threshold_otsu(volume), 0.05),
        "labels": (lambda: cle.connected_component_labeling(mask) > 0, 0.01),
    },
    lambda: None,
    cle.pull,
)
