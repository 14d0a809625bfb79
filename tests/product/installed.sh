#!/bin/bash
# An installed tree works from anywhere, and the example plugins, built outside the checkout against
# it, run unchanged OpenCL and OpenMP programs. So does one built on each released header.
# shellcheck source=tests/product/support.sh
source tests/product/support.sh
unset LD_PRELOAD LD_LIBRARY_PATH
prefix=$scratch/prefix
ends 0 scripts/install target/release "$prefix"
export PATH=$prefix/bin:$PATH PKG_CONFIG_PATH=$prefix/lib/pkgconfig OMP_TARGET_OFFLOAD=mandatory

ends 0 gantry devices
says "^cpu:0 " "^cuda" "^hsa" "^i915" "^levelzero"
ends 0 zcat "$prefix/share/man/man1/gantry.1.gz"
says "^.SH DOCTOR" 'per.-rank' "GANTRY_PLUGIN_PATH"
ends 0 bash -c "source $prefix/share/bash-completion/completions/gantry && complete -p gantry"
ends 0 cat "$prefix/share/doc/gantry/copyright"
says "^  blake3 " "LLVM Exceptions"
ends 0 cargo metadata --no-deps --format-version 1 --manifest-path "$prefix/share/gantry/Cargo.toml"
says '"name":"gantry-sdk"'

# A library that does not say otherwise makes the stack executable, and glibc 2.41 refuses to open it.
find "$prefix/lib" -name '*.so*' | while read -r library; do
  ends 0 readelf --segments --wide "$library"
  says "GNU_STACK.* RW "
done

# One variable names the driver, since a loader that reads both would list it twice.
OCL_ICD_FILENAMES=other.so ends 0 gantry run -- sh -c '! printenv OCL_ICD_FILENAMES && clinfo -l'
says "Platform #0: Gantry"
mv "$prefix" "$prefix-moved"
ends 0 "$prefix-moved/bin/gantry" run -- sh -c '! printenv OCL_ICD_FILENAMES && clinfo -l && LD_LIBRARY_PATH= clinfo -l | grep Gantry'
says "Platform #0: Gantry"
mv "$prefix-moved" "$prefix:moved"
ends 1 "$prefix:moved/bin/gantry" run -- true
says "cannot hold a colon"
mv "$prefix:moved" "$prefix"

# Usage: works FOLDER PLUGIN OPENMP_PROGRAM...
works() {
  export GANTRY_PLUGIN_PATH=$1
  ends 0 gantry check --device "$2"
  ends 0 gantry run --device "$2" -- target/examples/matrix_multiply
  says "example.*: right"
  for program in "${@:3}"; do
    ends 0 gantry run --device "$2" -- "target/tests/openmp/$program"
  done
}

cp -r "$prefix/share/gantry/examples/plugin-c" "$scratch/c"
ends 0 make -C "$scratch/c" CFLAGS="-O2 -Wall -Werror"
works "$scratch/c" serial maps-clang22

for release in tests/product/released/*/; do
  cc -shared -fPIC -I"$release" examples/plugin-c/serial.c -o "$scratch/c/libgantry_plugin_serial.so"
  works "$scratch/c" serial maps-clang22
done

# The user's folder and the system's need no variable, and the user's comes first.
unset GANTRY_PLUGIN_PATH XDG_CONFIG_HOME
install -D -t "$scratch/home/.config/gantry/plugins" "$scratch/c/libgantry_plugin_serial.so"
install -D -t "$scratch/etc/gantry/plugins" "$scratch/c/libgantry_plugin_serial.so"
HOME=$scratch/home ends 0 gantry devices
says "^serial:0 "
if bwrap --dev-bind / / true; then
  ends 0 bwrap --dev-bind / / --bind "$scratch/etc" /etc gantry devices
  says "^serial:0 "
  HOME=$scratch/home ends 1 bwrap --dev-bind / / --bind "$scratch/etc" /etc gantry doctor
  says "/home/.config/gantry/plugins/.* hides /etc/gantry/plugins/"
fi

install -D -t "$scratch/rust" target/release/libgantry_plugin_worker.so
works "$scratch/rust" worker maps-clang22 maps-gcc
