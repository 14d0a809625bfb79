#!/bin/bash
# Sourced by the tests in this folder.
set -euo pipefail
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
unset GANTRY_DEVICES

# Runs a command, which must end with this status. Its output is kept for `says`.
# Usage: ends STATUS COMMAND...
ends() {
  local expected=$1 status=0
  shift
  "$@" >"$scratch/output" 2>&1 || status=$?
  if ((status != expected)); then
    cat "$scratch/output"
    echo "status $status, not $expected, from: $*" && exit 1
  fi
}

# The last command's output must match each of these extended regular expressions.
says() {
  local pattern
  for pattern in "$@"; do
    if ! grep -qaE -- "$pattern" "$scratch/output"; then
      cat "$scratch/output"
      echo "the output lacks: $pattern" && exit 1
    fi
  done
}
