#!/bin/bash
# A driver's exit handler runs, and only after those of the program.
set -euo pipefail
here=$(realpath "$(dirname "$0")")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

gcc-12 -DDRIVER -shared -fPIC "$here/driver.c" -o libcuda.so
gcc-12 "$here/driver.c" -L. -lcuda "-Wl,-rpath,$scratch" -o program
said=$(./program)
[[ $said == stopped ]]
