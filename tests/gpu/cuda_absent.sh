#!/bin/bash
# With no driver, no GPU or too old a driver, `gantry devices` says which.
set -euo pipefail
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT

# Usage: expect REASON
expect() {
  local listing
  listing=$(GANTRY_DEVICES=cuda,cpu LD_LIBRARY_PATH=$folder gantry devices)
  if ! grep -q "^cuda .*$1" <<<"$listing" || ! grep -q "^cpu:0" <<<"$listing"; then
    echo "expected '$1' in: $listing" && exit 1
  fi
}

# A driver of this version, all of whose other functions give this status.
# Usage: driver VERSION STATUS
driver() {
  {
    echo "int cuDriverGetVersion(int *version) { *version = $1; return 0; }"
    sed -n "s/.* = \"\(cu[A-Za-z0-9_]*\)\".*/int \1(void) { return $2; }/p" \
      "$(dirname "$0")/../../plugins/cuda/src/driver.rs"
  } | cc -shared -fPIC -x c -o "$folder/libcuda.so.1" -
}

: >"$folder/libcuda.so.1"
expect "driver is not installed"
driver 10020 0
expect "driver is too old: it offers CUDA 10.2"
driver 12040 100
expect "found no GPU"
driver 12040 803
expect "driver cannot start.*803"
