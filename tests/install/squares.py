"""Squares numbers on the one platform that is named Gantry."""

import numpy
import pyopencl
import pyopencl.array

platforms = [platform for platform in pyopencl.get_platforms() if platform.name == "Gantry"]
assert len(platforms) == 1, f"Gantry is listed {len(platforms)} times"
queue = pyopencl.CommandQueue(pyopencl.Context(platforms[0].get_devices()[:1]))
numbers = numpy.arange(1000, dtype=numpy.int32)
on_device = pyopencl.array.to_device(queue, numbers)
assert ((on_device * on_device).get() == numbers * numbers).all()
