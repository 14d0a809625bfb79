#!/bin/bash
# Static data on the cpu device, however a program is built and linked. Each program checks its own
# results. This checks that the device has memory of its own wherever that can be right.
set -euo pipefail
here=$(realpath "$(dirname "$0")")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

gcc=(gcc-12 -O1 -fopenmp -foffload=disable)
clang=(clang-22 -O1 -fopenmp -fopenmp-targets=x86_64-pc-linux-gnu)

# Usage: runs own|shared COMMAND...
runs() {
  local output
  if ! output=$(timeout 60 "${@:2}" 2>&1) ||
    [[ $(grep -v '^constructed$' <<<"$output" | sort -u | xargs) != "$1 memory" ]]; then
    echo "${*:2} should have run in $1 memory, and said: $output" && exit 1
  fi
}

# Usage: has own|shared COMPILER_COMMAND...
has() {
  echo "${*:2}"
  "${@:2}" -o program
  runs "$1" ./program
}

# Usage: is_refused WORDS
is_refused() {
  local output status=0
  output=$(timeout 60 ./program 2>&1) || status=$?
  if [[ $status != 1 || $output != *"$1"* ]]; then
    echo "the program should have been refused, and ended with $status: $output" && exit 1
  fi
}

for flag in -O0 -O3 -s -fPIC -fno-plt -fuse-ld=gold -fcf-protection -Wl,-z,now; do
  has own "${gcc[@]}" $flag "$here/variables.c"
done
for flag in -no-pie -Wl,--gc-sections; do
  has shared "${gcc[@]}" $flag "$here/variables.c"
  has shared "${gcc[@]}" $flag -DLINK "$here/by_name.c"
done
has shared "${gcc[@]}" -DLINK "$here/by_name.c"
has shared "${gcc[@]}" "$here/by_name.c"
has shared "${gcc[@]}" -fno-pic -no-pie "$here/by_name.c"
has shared "${gcc[@]}" -DPOINTER "$here/variables.c"
has shared "${gcc[@]}" -O2 "$here/neighbours.c"
has shared "${gcc[@]}" -mcmodel=medium -Wl,-z,now "$here/large_object.cpp"
has own "${gcc[@]}" "$here/associates.c"
has own "${clang[@]}" -DLINK "$here/by_name.c"
has own "${clang[@]}" -DPOINTER "$here/variables.c"

for level in -O0 -O2; do
  for way in ON_REGION ONE_CONSTANT IN_MEMBER PART_OF_STRUCT POINTED_STRUCT ON_PARALLEL_REGION IN_LOOP HALO \
    THROUGH_POINTER UNROLLED IN_LIBRARY STEPPING IN_CALLEE; do
    has shared "${gcc[@]}" $level -D$way "$here/rows.c"
    "${gcc[@]}" $level -D$way -DASSOCIATES "$here/rows.c" -o program
    is_refused "was not attached"
  done
  has own "${gcc[@]}" $level -DIN_LOOP -DBY_HAND -DASSOCIATES "$here/rows.c"
  has own "${gcc[@]}" $level -DBESIDE_ALIAS -DASSOCIATES "$here/rows.c"
  has own "${gcc[@]}" $level -DATTACHED "$here/rows.c"
done

has own "${gcc[@]}" "$here/objects.cpp" -lstdc++
[[ $(./program | grep -c constructed) == 1 ]]
for way in CONSTRUCTOR POINTER VIRTUAL; do
  has shared "${gcc[@]}" -D$way "$here/objects.cpp" -lstdc++
done

has shared gfortran-12 "${gcc[@]:1}" "$here/fields.f90"
has shared gfortran-12 "${gcc[@]:1}" "$here/components.f90"
has shared gfortran-12 -O1 -fopenacc -foffload=disable "$here/openacc_fields.f90"
has own gcc-12 -O1 -fopenacc -foffload=disable "$here/openacc_variables.c"
has shared gcc-12 -O1 -fopenacc -foffload=disable -DDIRECTIVE "$here/openacc_variables.c"
has shared gcc-12 -O1 -fopenacc -foffload=disable -DPOINTER "$here/openacc_variables.c"
has shared gcc-12 -O1 -fopenacc -foffload=disable -no-pie "$here/openacc_variables.c"

gcc-12 -O1 "$here/opens_modules.c" -o opens_modules
# Usage: libraries MEMORY_IF_UNSURE COMPILER_COMMAND...
libraries() {
  local unsure=$1 linked=("$here/links_module.c" -L. -lmodule "-Wl,-rpath,$scratch")
  shift
  "$@" -shared -fPIC "$here/module.c" -o libmodule.so
  "$@" -shared -fPIC "$here/module.c" -o second.so -DAT_LOAD
  has own "$@" "${linked[@]}"
  has "$unsure" "$@" -DACROSS "${linked[@]}"
  runs "$unsure" ./opens_modules 50 ./libmodule.so ./second.so
  runs "$unsure" ./opens_modules 50 ./second.so
}
libraries shared "${gcc[@]}"
libraries own "${clang[@]}"

# Its name starts as that of GCC's runtime does.
"${gcc[@]}" -shared -fPIC "$here/module.c" -o libgompertz.so
has own "${gcc[@]}" "$here/links_module.c" -L. -lgompertz "-Wl,-rpath,$scratch"

"${gcc[@]}" "$here/large_stack.c" -o program
runs own bash -c 'ulimit -s 65536 && ./program'
runs own bash -c 'ulimit -s hard && ulimit -v 4000000 && ./program'
runs own env OMP_STACKSIZE=64M ./program
runs own ./program thread
