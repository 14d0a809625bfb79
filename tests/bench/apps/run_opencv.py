"""OpenCV filters, transforms and compares pictures through its transparent API."""

import os
import sys

import numpy as np
from harness import ON_GPU, Operations, report_each, smooth_noise

os.environ["OPENCV_OPENCL_DEVICE"] = ":GPU:" if ON_GPU else ":CPU:"
# Otherwise OpenCV takes its own code, without a word, where a kernel fails.
os.environ["OPENCV_OPENCL_RAISE_ERROR"] = "1"
import cv2

if not cv2.ocl.useOpenCL():
    sys.exit("OpenCV has found no OpenCL device")

HEIGHT, WIDTH = (2160, 3840) if ON_GPU else (1080, 1920)
floats = smooth_noise(HEIGHT, WIDTH)
bytes_ = (floats * 255).astype(np.uint8)
grey, colour = cv2.UMat(bytes_), cv2.UMat(np.dstack([bytes_, bytes_[::-1], bytes_[:, ::-1]]))
square = cv2.UMat(floats[:512, :512].copy())
before, after = (cv2.UMat(bytes_[shift : 480 + shift, :640].copy()) for shift in (0, 2))
rotation = cv2.getRotationMatrix2D((WIDTH / 2, HEIGHT / 2), 20, 0.9)

OPERATIONS: Operations = {
    "gaussian": (lambda: cv2.GaussianBlur(colour, (7, 7), 0), 0.005),
    "bilateral": (lambda: cv2.bilateralFilter(grey, 7, 30, 3), 0.005),
    "median": (lambda: cv2.medianBlur(grey, 5), 0),
    "dilate": (lambda: cv2.dilate(colour, np.ones((5, 5), np.uint8)), 0),
    "to_hsv": (lambda: cv2.cvtColor(colour, cv2.COLOR_BGR2HSV), 0.005),
    "resize": (lambda: cv2.resize(colour, None, fx=0.7, fy=0.7), 0.005),
    "warp": (lambda: cv2.warpAffine(colour, rotation, (WIDTH, HEIGHT)), 0.005),
    "equalise": (lambda: cv2.equalizeHist(grey), 0),
    "canny": (lambda: cv2.Canny(grey, 60, 120), 0.05),
    "dft": (lambda: cv2.dft(square), 1e-4),
    "gemm": (lambda: cv2.gemm(square, square, 1, None, 0), 1e-4),
    "flow": (lambda: cv2.calcOpticalFlowFarneback(before, after, None, 0.5, 3, 15, 3, 5, 1.2, 0), 0.05),
}
report_each(OPERATIONS, cv2.ocl.finish, lambda result: result.get())
