#!/bin/bash
# After a crash, a hang or a lost device, the kernel is named and its output is not lost.
# shellcheck source=tests/product/support.sh
source tests/product/support.sh
export GANTRY_DEVICES=cpu
ulimit -c 0
program=target/tests/debuggers/run_kernels
trace=(gantry trace -o "$scratch/trace.json" --)

ends 139 "$program" '' wild
says '^reached 10$'

# What is written at once does not overtake an earlier launch's output that had to wait.
ends 0 "$program" '' count count
diff <(seq 0 1499 && seq 0 1499 && echo 'results: 0 0') "$scratch/output"

ends 139 "${trace[@]}" "$program" '' reverse wild count
says '^gantry: kernel wild was running on cpu:0 when process [0-9]+ ended$'

# The program gets a Ctrl-C once its kernel has printed.
# shellcheck disable=SC2016
interrupt='(until grep -q waiting "$0"; do sleep 0.02; done; kill -INT $$) & exec "$@"'
ends 130 "${trace[@]}" sh -c "$interrupt" "$scratch/output" "$program" '' reverse forever count
says 'kernel forever was running on cpu:0'

GANTRY_TIME_LIMIT=0.5 ends 3 "$program" '' reverse forever count
says '^waiting$' 'cpu:0 is lost: .*GANTRY_TIME_LIMIT.*, while kernel forever was running$'

export GANTRY_DEVICES=fault GANTRY_PLUGIN_PATH=target/tests/fault-plugin
GANTRY_FAULT=wait:2:lose ends 3 "$program" '' busy
says 'fault:0 is lost: .*, while kernel busy was running$'
