#!/bin/bash
# The cpu device computes four work-items with one NEON instruction.
# shellcheck source=tests/product/support.sh
source tests/product/support.sh
echo 'kernel void k(global float *x, global float *y) { int i = get_global_id(0); y[i] += x[i] * x[i]; }' >"$scratch/k.cl"
ends 0 gantry compile --device cpu --emit assembly "$scratch/k.cl"
says 'fmla\s+v[0-9]+\.4s'
