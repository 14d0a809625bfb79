#!/bin/bash
# A program that is built with what `gantry flags` prints runs on the device that it was asked about.
set -euo pipefail
here=$(realpath "$(dirname "$0")")
with_sim=$here/../../with-sim
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# Usage: runs_on DEVICE COMPILER [WRAPPER...]
runs_on() {
  local flags
  read -ra flags < <("${@:3}" gantry flags --device "$1" "$2")
  "$2" -O1 "${flags[@]}" "$here/where.c" -o program
  [[ $("${@:3}" gantry run --device "$1" -- ./program) == "on a device" ]]
}

runs_on cpu clang-22
runs_on cpu gcc-12
runs_on hsa gcc-12 "$with_sim" gfx906
[[ $("$with_sim" sm_61 gantry flags --device cuda --openacc gfortran-12) == "-fopenacc "*"=-misa=sm_53 "* ]]
[[ $("$with_sim" sm_90 gantry flags --device cuda clang-19) == *"--offload-arch=sm_90 -fopenmp-target-jit "* ]]
[[ $(gantry flags --openacc clang-22 2>&1) == *"only gcc and gfortran offload OpenACC" ]]
[[ $(gantry flags true 2>&1) == *"true is none of clang"* ]]
