#!/bin/bash
# gdb shows a kernel's lines and variables after -g, and its name without that.
# shellcheck source=tests/product/support.sh
source tests/product/support.sh
export GANTRY_DEVICES=cpu GANTRY_CPU_THREADS=1 TMPDIR=$scratch
program=target/tests/debuggers/run_kernels

# Usage: debug OPTIONS KERNEL COMMAND...
debug() {
  printf '%s\n' 'set breakpoint pending on' "${@:3}" >"$scratch/commands"
  ends 0 gdb -nx -batch -x "$scratch/commands" --args "$program" "$1" "$2"
}

debug -g reverse 'break reverse' run 'print scale' next 'print i' delete \
  'break source.cl:14 if i == 6' continue step next 'print product' backtrace delete \
  'break 17 if i == 5' continue 'info locals' 'print data[4]' 'set var other = 0' delete \
  'break 17 if i == 7' continue 'set var other = 1000' delete continue
says 'reverse \(data=0x[0-9a-f]+, scale=10\) at .*source.cl:11' '^11\s+int i = get_global_id' \
  '^[$]1 = 10$' '^[$]2 = 0$' 'scaled \(value=6, factor=10\) at .*source.cl:5' '^[$]3 = 60$' \
  '^#1 +reverse .*source.cl:14' '^other = 60$' '^pair = \{id = 5, half_of_it = 2.5\}' \
  '^steps = \{5, 6, 7, 8\}' '^tile = \{40, 50, 60, 70\}' '^[$]4 = 81$' 'results: 33 1017'

debug '' wild run backtrace
says SIGSEGV '^#0 .* in __gantry_entry_wild ' '^#1 .* in gantry_'

# The sanitizer keeps the lines.
printf '%s\n' 'set breakpoint pending on' 'break source.cl:17' run delete continue >"$scratch/commands"
ends 0 gantry sanitize --no-leaks -- gdb -nx -batch -x "$scratch/commands" --args "$program" -g reverse
says 'reverse .*source.cl:17' 'results: 33 57'
