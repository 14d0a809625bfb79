#!/bin/sh
# The system's unchanged clinfo reads every field without an error, and builds its probe kernel.
set -eu

fail() {
    printf '%s\nFAIL: %s\n' "$report" "$1" >&2
    exit 1
}

report=$(clinfo 2>&1)
echo "$report" | grep -q 'Platform Name  *Gantry$' || fail "the platform is not Gantry"
echo "$report" | grep -q 'Device Version  *OpenCL 3\.1' || fail "there is no OpenCL 3.1 device"
echo "$report" | grep -q 'work group size multiple (kernel)  *[1-9]' || fail "the probe kernel did not build"
# clinfo shows a failed query, or an answer of the wrong size, in angle brackets.
if echo "$report" | grep -E '<[^>]*(error|size mismatch)'; then
    fail "a field has an error"
fi
