#!/bin/bash
# What a user reads when offloading cannot go on, and when the host stands in.
set -euo pipefail
programs=target/tests/openmp
export GANTRY_DEVICES=cpu
unset OMP_TARGET_OFFLOAD

# Usage: expect STATUS PATTERN COMMAND...
expect() {
  local wanted=$1 pattern=$2 status=0 output
  shift 2
  output=$("$@" 2>&1) || status=$?
  if ((status != wanted)) || ! grep -q -- "$pattern" <<<"$output" ||
    (($(grep -c '^gantry:' <<<"$output") != wanted)); then
    echo "$* ended with $status and said: $output" && exit 1
  fi
}

clang=$programs/mistakes-clang22
expect 0 "on the device" $clang none
expect 0 "on the host" env OMP_TARGET_OFFLOAD=disabled $clang none
expect 0 "on the host" env OMP_DEFAULT_DEVICE=1 $clang none
expect 1 "there is no device 7" env OMP_DEFAULT_DEVICE=7 $clang none
expect 1 "mistakes.c:[0-9]* in main: table (400 bytes): it must be present" $clang absent
expect 1 "table\[5:10\] (40 bytes): it extends 40 bytes .* on cpu:0" $clang overlap
expect 1 "table (400 bytes): it must be present, and only part" $clang half_present
expect 1 "table (400 bytes): it must be present, and only part" $clang half_present_at_exit
expect 1 "map type has the bits 0x10000" $clang future_map_type
expect 1 "strided section .* a directive of its own" $clang strided_members
expect 1 "version 4, and Gantry reads versions 2, 3 and 5" $clang future_abi

log=$(LIBOMPTARGET_INFO=1 $clang overlap 2>&1 || true)
grep -q "^gantry: cpu:0: enter data at .*mistakes.c:[0-9]* in main" <<<"$log"
grep -q "^gantry: cpu:0:   copy in table\[0:10\] (40 bytes)" <<<"$log"

# Without PIE, a function's address is also an ordinary integer, so the host stands in.
fixed=$programs/function_pointers-clang22-fixed
expect 1 "cpu:0 needs .* -pie" env OMP_TARGET_OFFLOAD=mandatory $fixed

for_gpu=$programs/mistakes-clang19-nvptx
expect 0 "on the host" $for_gpu none
expect 1 "has code for nvptx64 bitcode; cpu:0 is x86-64" env OMP_TARGET_OFFLOAD=mandatory $for_gpu none

expect 0 "on the device" $programs/mistakes-gcc none
expect 1 "late.so may have .declare target. variables" $programs/mistakes-gcc hidden_dlopen $programs/late.so

# Every front end must reach the same runtime, which then starts and ends each device once.
trace=$(mktemp)
trap 'rm -f "$trace"' EXIT
GANTRY_PLUGIN_PATH=target/tests/fault-plugin GANTRY_DEVICES=fault:0,cpu GANTRY_FAULT_TRACE=$trace \
  $programs/mixed
[[ $(<"$trace") == $'started 0\ndevice_fini 0\nfini' ]] || { cat "$trace" && exit 1; }
