#!/bin/bash
# gantry compile and gantry cache, and the names of kernels for perf.
# shellcheck source=tests/product/support.sh
source tests/product/support.sh
export XDG_CACHE_HOME=$scratch/cache
kernel=$scratch/scale.cl
echo 'kernel void scale(global float *x) { x[get_global_id(0)] *= FACTOR; }' >"$kernel"

ends 0 gantry cache
says ": 0 entries"
ends 0 gantry compile --device cpu --options -DFACTOR=3 "$kernel" -o "$scratch/scale.bin"
says "kernel scale: vectorised"
ends 0 head -c 8 "$scratch/scale.bin"
says GANTRYPB
ends 0 gantry cache
says ": 1 entries"
ends 0 gantry cache clear
says ": 0 entries"

ends 0 gantry compile --device cpu --options "-DFACTOR=3 -cl-opt-disable" "$kernel"
says "kernel scale: not vectorised: optimisation is off"
for pair in x86-64-v4:vmulps.*zmm sm_90:mul.*f32 gfx90a:v_mul_f32; do
  ends 0 gantry compile --target "${pair%:*}" --emit assembly --options -DFACTOR=3 "$kernel"
  says "${pair#*:}"
done

ends 0 gantry compile --target sm_90 --emit assembly "$scratch/scale.bin"
says "entry gantry_kernel_scale"
head -c 100 "$scratch/scale.bin" >"$scratch/cut.bin"
ends 1 gantry compile --device cpu "$scratch/cut.bin"
says "cut short"

ends 1 gantry compile --device cpu "$kernel" -o "$scratch/scale.bin"
says ":1:[0-9]+: error: .*FACTOR"
test -s "$scratch/scale.bin"
for target in z80 sm_999 sm_91 sm_90x sm_ gfx999 x86-64-v9 skylark spirv9; do
  ends 1 gantry compile --target $target --options -DFACTOR=3 "$kernel"
  says "(no target|processor|architecture) '?$target"
done
ends 1 gantry compile "$scratch/none.cl"
says "cannot read .*none.cl"

# The shell becomes the program, so both have one process id.
# shellcheck disable=SC2016
with_map='rm -f /tmp/perf-$$.map; echo $$ >"$0"; exec target/examples/matrix_multiply'
GANTRY_PERF_MAP=1 ends 0 gantry run --device cpu -- sh -c "$with_map" "$scratch/pid"
mv "/tmp/perf-$(cat "$scratch/pid").map" "$scratch/output"
says "^[0-9a-f]+ [0-9a-f]+ .*multiply$"
ends 0 gantry run --device cpu -- sh -c "$with_map" "$scratch/pid"
test ! -e "/tmp/perf-$(cat "$scratch/pid").map"
