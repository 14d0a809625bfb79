#!/bin/bash
# gantry doctor names each broken plugin and driver, and none of them can crash or hang it.
# shellcheck source=tests/product/support.sh
source tests/product/support.sh
root=$(realpath "$(dirname "$(command -v gantry)")/..")
vendors=$scratch/vendors
mkdir "$vendors" "$scratch/plugins"
export OCL_ICD_VENDORS=$vendors

# Usage: library FILE SOURCE
library() {
  cc -w -shared -fPIC -x c -o "$scratch/$1" - <<<"$2"
}

cp "$root/etc/OpenCL/vendors/gantry.icd" "$vendors/a.icd"
library idle.so 'int list(void) { return -6; } void *clGetExtensionFunctionAddress(void) { return list; }'
echo "$scratch/idle.so" >"$vendors/idle.icd"
gantry doctor >"$scratch/output" || true # This machine's own GPUs may have problems.
says "note .*idle.icd: .* offers no platform, and answers with error -6"
says "ok +cpu:0 " "ok .*built a kernel" "ok .*/gantry/kernels: " "ok .*a.icd: .* offers Gantry"

library crashes.so '__attribute__((constructor)) void start(void) { *(volatile int *)0 = 1; }'
library hangs.so '__attribute__((constructor)) void start(void) { for (;;) pause(); }'
library exits.so '__attribute__((constructor)) void start(void) { _exit(0); }'
library other.so 'int other;'
for name in crashes hangs exits other absent; do
  echo "$scratch/$name.so" >"$vendors/$name.icd"
done
touch "$vendors/empty.icd"
cp "$vendors/a.icd" "$vendors/b.icd"
cp "$root/lib/libgantry.so.1" "$scratch/old.so"
echo "$scratch/old.so" >"$vendors/old.icd"
cp "$scratch/crashes.so" "$scratch/plugins/libgantry_plugin_crashes.so"
cp "$scratch/other.so" "$scratch/plugins/libgantry_plugin_cuda.so"
touch "$scratch/file"

GANTRY_PLUGIN_PATH=$scratch/plugins GANTRY_DEVICES=cpu GANTRY_COMPILER=$scratch/none \
  XDG_CACHE_HOME=$scratch/file ends 1 gantry doctor --time-limit 2
says "ok +cpu:0 " \
  "PROBLEM .*libgantry_plugin_crashes.so: .*SIGSEGV" \
  "PROBLEM .*libgantry_plugin_cuda.so was skipped: it is no Gantry plugin" \
  "PROBLEM .*plugins/libgantry_plugin_cuda.so hides $root" \
  "PROBLEM .*compiler is missing; it should be at $scratch/none" \
  "PROBLEM +cannot write to $scratch/file" \
  "PROBLEM .*crashes.icd is broken: .*SIGSEGV" \
  "PROBLEM .*hangs.icd is broken: .*did not finish" \
  "PROBLEM .*exits.icd is broken: .*ended the process" \
  "PROBLEM .*other.icd is broken: it is no OpenCL driver" \
  "PROBLEM .*absent.icd is broken: .*No such file" \
  "PROBLEM .*empty.icd is broken: it names no library" \
  "PROBLEM .*b.icd duplicates .*a.icd" \
  "PROBLEM .*old.icd points at another copy of Gantry"

# What the dynamic loader refuses comes with its reason and a remedy.
rm "$vendors"/* "$scratch"/plugins/*
mkdir "$scratch/future"
echo 'GLIBC_9.99 { global: novelty; };' >"$scratch/future/versions"
cc -shared -fPIC -Wl,-soname,libm.so.6,--version-script="$scratch/future/versions" -x c -o "$scratch/future/libm.so" - <<<'int novelty;'
cc -x c -o "$scratch/too-new" - -L"$scratch/future" -lm <<<'extern int novelty; int main(void) { return novelty; }'
library future/libgone.so 'int gone;'
cc -shared -fPIC -x c -o "$scratch/plugins/libgantry_plugin_needy.so" - -L"$scratch/future" -lgone <<<'extern int gone; int *used = &gone;'
GANTRY_PLUGIN_PATH=$scratch/plugins GANTRY_COMPILER=$scratch/too-new ends 1 gantry doctor
says "GLIBC_9.99' not found" "portable archive" "needy.so was skipped: .*libgone.so: cannot open" "Install the library that is named"
