#!/bin/bash
# A launch that never ends still has its bug reported.
# shellcheck source=tests/product/support.sh
source tests/product/support.sh
echo 'kernel void search(volatile global int *a) { int i = 0; while (a[i] != -1) i = min(i + 1, 999); }' >"$scratch/k.cl"
GANTRY_DEVICES=cpu GANTRY_TIME_LIMIT=2 ends 1 gantry sanitize -- target/tests/sanitize/launch "$scratch/k.cl"
says 'out of bounds in search' 'ran past GANTRY_TIME_LIMIT'
