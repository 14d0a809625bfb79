"""LightGBM grows trees, and builds their histograms on the device."""

import lightgbm
import numpy as np
from harness import ON_GPU, measure, report

ROWS, FEATURES, TREES = (2_000_000 if ON_GPU else 200_000), 28, 3

random = np.random.default_rng(1)
features = random.standard_normal((ROWS, FEATURES), dtype=np.float32)
labels = features[:, 0] * features[:, 1] + np.sin(features[:, 2:8]).sum(axis=1)
settings = {"device": "gpu", "gpu_platform_id": 0, "gpu_device_id": 0, "max_bin": 63, "verbose": -1}
booster = lightgbm.Booster(settings, lightgbm.Dataset(features, labels, params=settings))
for _ in range(TREES):
    booster.update()
predictions = booster.predict(features[:10_000])
report("tree", measure(booster.update), predictions, 0.01)
