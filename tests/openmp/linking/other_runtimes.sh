#!/bin/bash
# `gantry run` takes a program over, or says that it offloads through another runtime.
set -euo pipefail
here=$(realpath "$(dirname "$0")")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset OMP_TARGET_OFFLOAD

gcc=(gcc-12 -O1 -fopenmp -foffload=disable "$here/where.c")
clang=(clang-22 -O1 -fopenmp -fopenmp-targets=x86_64-pc-linux-gnu "$here/where.c")
libgomp=$(gcc-12 -print-file-name=libgomp.so.1)

# Usage: says PATTERN COMMAND...
says() {
  local output
  output=$(gantry run -- "${@:2}" 2>&1) && grep -q "^gantry: .*$1" <<<"$output" && return
  echo "${*:2} should have said '$1', and said: $output" && exit 1
}

# Usage: is_refused PATTERN COMMAND...
is_refused() {
  local output
  ! output=$(gantry run -- "${@:2}" 2>&1) && grep -q "^gantry: .*$1" <<<"$output" && return
  echo "${*:2} should have been refused with '$1', and said: $output" && exit 1
}

# Usage: is_taken_over COMMAND...
is_taken_over() {
  local output
  output=$(gantry run -- "$@" 2>&1) && [[ $output == "on a device" ]] && return
  echo "$* should have run on Gantry, and said: $output" && exit 1
}

# Usage: rename OLD NEW FILE...    Both names have the same length.
rename() {
  LC_ALL=C sed -i "s/$1/$2/g" "${@:3}"
}

gcc-12 -O1 "$here/opens_modules.c" -o opens_modules

"${clang[@]}" -o runpath -Wl,--enable-new-dtags,-rpath,/usr/lib/llvm-22/lib
is_taken_over ./runpath
"${clang[@]}" -o rpath -Wl,--disable-new-dtags,-rpath,/usr/lib/llvm-22/lib
is_taken_over ./rpath
is_taken_over sh -c './rpath "an argument" ""'
is_taken_over /lib64/ld-linux-x86-64.so.2 ./rpath
is_taken_over env -u LD_LIBRARY_PATH ./runpath
"${clang[@]}" -o rpath.so -shared -fPIC -Wl,--disable-new-dtags,-rpath,/usr/lib/llvm-22/lib
is_taken_over ./opens_modules 1 ./rpath.so
gcc-12 -shared -o outer.so -Wl,--no-as-needed "$scratch/rpath.so"
says "through /usr/lib/llvm-22/lib/libomptarget.so.22.1, not through Gantry" ./opens_modules 1 ./outer.so

# As another clang would link them.
"${clang[@]}" -o other "-Wl,-rpath,$scratch:/usr/lib/llvm-22/lib"
"${clang[@]}" -o other.so -shared -fPIC "-Wl,-rpath,$scratch:/usr/lib/llvm-22/lib"
cp /usr/lib/llvm-22/lib/libomptarget.so.22.1 libomptarget.so.99.1
rename libomptarget.so.22.1 libomptarget.so.99.1 other other.so libomptarget.so.99.1
is_refused "needs .*libomptarget.so.99.1" ./other
is_refused "needs .*libomptarget.so.99.1" ./opens_modules 1 ./other.so

# As a Python wheel brings it, alone and beside the system's.
"${gcc[@]}" -o system.so -shared -fPIC
"${gcc[@]}" -o wheel.so -shared -fPIC "-Wl,-rpath,$scratch"
cp "$libgomp" libgomp-a1b2
rename libgomp.so.1 libgomp-a1b2 wheel.so libgomp-a1b2
is_taken_over ./opens_modules 1 ./wheel.so
says "libgomp-a1b2, not through Gantry" ./opens_modules 1 ./system.so ./wheel.so

# As a libgomp that was built without plugins.
mkdir plain
cp "$libgomp" plain
rename nvptx,gcn nones,two plain/libgomp.so.1
"${gcc[@]}" -o no_plugins "-Wl,-rpath,$scratch/plain"
says "plain/libgomp.so.1, not through Gantry" ./no_plugins

"${gcc[@]}" -o finds_stock "-Wl,--disable-new-dtags,-rpath,$(dirname "$(realpath "$libgomp")")"
is_taken_over ./finds_stock
is_taken_over env -u LD_LIBRARY_PATH ./finds_stock

gcc-12 -O1 -fopenmp -foffload=disable "$here/foreign_tasks.c" -o foreign_tasks /usr/lib/llvm-22/lib/libomp.so
gantry run -- ./foreign_tasks

"${gcc[@]}" -o sanitized -fsanitize=address
is_taken_over ./sanitized

"${gcc[@]}" -o static -static -s -Wl,--gc-sections 2>/dev/null
says "has libgomp linked statically" ./static
"${gcc[@]}" -c -fPIC -o where.o
gcc-12 -foffload=disable where.o "$(gcc-12 -print-file-name=libgomp.a)" -o archive
says "libgomp is linked statically" sh -c ./archive

# The command holds the text by which it knows a static libgomp.
[[ -z $(gantry run -- gantry --version 2>&1 >/dev/null) ]]
