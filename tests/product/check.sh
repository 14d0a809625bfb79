#!/bin/bash
# gantry check passes good devices, and catches each way in which the fault plugin misbehaves.
# shellcheck source=tests/product/support.sh
source tests/product/support.sh

# The cpu device has every hook and capability, but no extension.
ends 0 gantry check --device cpu
says "cpu:0: [0-9]+ passed, 0 failed, 9 skipped"
# A report is written for a missing device too, and keeps the home folder's name to itself.
HOME=$scratch/ann XDG_CACHE_HOME='' ends 1 gantry check --device nonesuch --report "$scratch/report"
says "no such plugin"
ends 0 cat "$scratch/report"
says "ok +cpu:0 " " ~/.cache/gantry/kernels" "nonesuch is unavailable"
ends 1 grep /ann "$scratch/report"
# A report that nobody reads is cut short, and so is no pass.
exec {unread}> >(:)
wait $!
ends 1 bash -c "gantry check --device cpu >&$unread"

export GANTRY_PLUGIN_PATH=target/tests/fault-plugin
ends 0 gantry check --device fault:1 --only copies

# Usage: catches FAULT TEST PATTERN
catches() {
  GANTRY_FAULT=$1 ends 1 gantry check --device fault:0 --only "$2" --time-limit "${LIMIT:-60}"
  says "$2 +FAILED: .*$3"
}

for hook in device_init device_fini fini allocate free load_image unload_image find_kernel \
  queue_create queue_destroy run copy wait; do
  catches "$hook:1:fail" order "injected fault"
  catches "$hook:1:panic" order "injected fault"
done
catches find_global:1:fail missing_names "injected fault"
catches fill:1:fail fills "injected fault"
catches queue_wait:1:fail two_queues "injected fault"
catches timing:1:fail timing "injected fault"
for test in shared_objects host_functions; do
  catches run:1:panic $test "injected fault"
  catches run:1:ignore $test "word 0 of 9 is"
done
catches find_global:1:fail shared_objects "injected fault"
catches run:3:lose order "is lost"
catches run:3:late order "is lost"
catches run:3:exit order "exit status: 42"
catches device_fini:1:block order "fini hook of fault:0 did not run to its end"
LIMIT=1 catches wait:1:block order "did not finish within 1s"
catches run:3:ignore order "word 0 of 256 is"
catches copy:4:ignore copies "byte 0 of 10 is"
catches fill:2:ignore fills "pattern of 2 bytes"

# The benchmark checks its results.
GANTRY_FAULT=run:%1:ignore ends 1 gantry check --device fault:0 --only description --report "$scratch/report"
says "1 passed" "FAILED: memory bandwidth: word 0 of 1024"
