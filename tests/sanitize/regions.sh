#!/bin/bash
# The planted bugs in regions are found, and a right program is left alone, however they are compiled.
# shellcheck source=tests/product/support.sh
source tests/product/support.sh
export OMP_NUM_THREADS=3
program=$scratch/program
gcc=(gcc-12 -fopenmp -foffload=disable)
clang=(clang-22 -fopenmp -fopenmp-targets=x86_64-pc-linux-gnu)

# Usage: finds SOURCE COMPILER...
finds() {
  "${@:2}" -g "$1" -o "$program"
  ends 0 tests/sanitize/check gantry "$1" "$program"
}

# Usage: leaves_alone COMPILER...
leaves_alone() {
  "$@" -std=c++17 tests/sanitize/clean.cpp -o "$program" -lstdc++ -lm
  ends 0 gantry sanitize -- "$program"
  says "^$("$program")\$" '^gantry: nothing found$'
}

finds tests/sanitize/regions.c "${gcc[@]}" -O0 -no-pie -fno-pie
finds tests/sanitize/regions.c "${gcc[@]}" -O2 -fno-plt
finds tests/sanitize/own_memory.c "${gcc[@]}" -O1
finds tests/sanitize/regions.c "${clang[@]}" -O0
finds tests/sanitize/regions.c "${clang[@]}" -O2
ends 1 gantry sanitize -- "$program"
says 'out of bounds in the region at .*regions.c:[0-9]+ in leaves_its_section' \
  'write of 4 bytes at offset 400 of data\[0:n\] \(400 bytes\)'
finds tests/sanitize/openacc.f90 gfortran-12 -fopenacc -foffload=disable -O1

leaves_alone "${gcc[@]}" -O2 -march=native
leaves_alone "${clang[@]}" -O1
