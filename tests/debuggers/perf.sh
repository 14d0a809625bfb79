#!/bin/bash
# perf annotate shows a kernel's instructions, and after -g its source.
# shellcheck source=tests/product/support.sh
source tests/product/support.sh
export GANTRY_DEVICES=cpu TMPDIR=$scratch HOME=$scratch
record=(perf record --quiet --no-buildid --no-bpf-event --event cpu-clock:u --output "$scratch/perf.data")

if command -v perf >/dev/null && ! "${record[@]}" true 2>/dev/null; then
  echo "this system does not allow perf_event_open" && exit 77
fi
ends 0 "${record[@]}" target/tests/debuggers/run_kernels -g busy
ends 0 perf annotate --stdio --input "$scratch/perf.data" __gantry_entry_busy
says 'x = x \* x \+ round;' '^ +[0-9]*[1-9][0-9]*\.[0-9]+ +: +[0-9a-f]+: '
