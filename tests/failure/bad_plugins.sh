#!/bin/bash
# A file that is no usable plugin is skipped with its reason, and the cpu device still works.
set -euo pipefail
root=$(dirname "$(command -v gantry)")/..
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
export GANTRY_PLUGIN_PATH=$folder
unset GANTRY_DEVICES

# Usage: plugin NAME QUERY_BODY
plugin() {
  cc -shared -fPIC -I"$root/include" -x c -o "$folder/libgantry_plugin_$1.so" - <<END
#include <gantry_plugin.h>
static GantryPlugin table = {sizeof table, GANTRY_ABI_MAJOR, GANTRY_ABI_MINOR};
const GantryPlugin *gantry_plugin_query(uint32_t major) { $2 }
END
}

echo "not a library" >"$folder/libgantry_plugin_text.so"
head -c 20000 "$root/lib/gantry/plugins/libgantry_plugin_cpu.so" >"$folder/libgantry_plugin_cut.so"
echo "int other;" | cc -shared -x c -o "$folder/libgantry_plugin_other.so" -
plugin refuses "return 0;"
plugin future "table.abi_major = 2; return &table;"
plugin hookless "return &table;"

listing=$(gantry devices)
echo "$listing"
for expected in \
  "^cpu:0 " \
  "^text .*not a valid ELF file" \
  "^cut .*cut off after 20000 bytes" \
  "^other .*does not export gantry_plugin_query" \
  "^refuses .*does not support ABI version 1" \
  "^future .*built for ABI version 2\." \
  "^hookless .*lacks the required hook init"; do
  grep -q "$expected" <<<"$listing" || { echo "missing: $expected" && exit 1; }
done

gantry devices --json | python3 -c '
import json, sys
report = json.load(sys.stdin)
assert any(device["plugin"] == "cpu" and device["name"] for device in report["devices"])
assert any(entry["plugin"] == "text" and entry["reason"] for entry in report["unavailable"])'

# Usage: refused DEVICE REASON
refused() {
  if message=$(gantry run --device "$1" -- true 2>&1) || [[ $message != *"$2"* ]]; then
    echo "--device $1 gave: $message" && exit 1
  fi
}
refused nonesuch "no such plugin"
refused cpu:5 "it has no device 5"
status=0
gantry run --device cpu -- sh -c 'exit 9' || status=$?
((status == 9))
