# What the rigs' scripts share. Each sources this, defines its part_NAME functions, and ends
# with run_parts.
# shellcheck shell=bash
set -uo pipefail
script=$(realpath "$0")
cd "$(dirname "$script")/../../.." || exit
script=${script#"$(pwd -P)"/}

gantry=$PWD/target/dist/bin/gantry
programs=target/tests
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export XDG_CACHE_HOME=$scratch/cache
ulimit -c 0
failures=0

# The OpenCL programs that run on every simulated GPU.
common_programs=(
  barriers_in_control_flow build_options_quoted_path cache_sees_changed_include
  callbacks_hold_up_no_stranger closed_streams_stay_closed command_buffer_model exit_from_callback
  exit_with_unsignalled_event exit_with_work_in_flight failed_event_fails_dependants
  failed_event_queue_survives float_mode_is_the_programs int_index_with_long_bias
  invalid_launch_refused link_calls_and_tables new_memory_is_zero padded_convolution
  release_while_held_back release_while_running same_launch_same_bits signal_handlers_untouched
  struct_arguments_by_value sum_under_condition_in_loop threads_from_first_call
)
common_programs=("${common_programs[@]/#/$programs/opencl/}")

# Usage: check WHAT COMMAND...
check() {
  local what=$1 start=$SECONDS
  shift
  if "$@" >"$scratch/output" 2>&1; then
    echo "ok    $what ($((SECONDS - start)) s)"
  else
    echo "FAIL  $what"
    tail -n 20 "$scratch/output" | sed 's/^/      /'
    failures=$((failures + 1))
  fi
}

# Usage: on PROFILE COMMAND...
on() {
  timeout 120 tests/with-sim "$1" "$gantry" run -- "${@:2}"
}

# Usage: planted_bugs PROFILE DEVICE
planted_bugs() {
  local kernels=tests/sanitize/kernels.cl
  GANTRY_DEVICES=$2 check "planted bugs on $1" timeout 120 tests/with-sim "$1" \
    tests/sanitize/check "$gantry" $kernels $programs/sanitize/launch $kernels
}

# A skip would mean that the GPU was not found, so here it is a failure.
# Usage: suite PROFILE PROGRAM...
suite() {
  tests/with-sim "$1" tests/run-programs --no-skips "$gantry" "${@:2}" || failures=$((failures + 1))
}

# Usage: ends_with STATUS MESSAGE COMMAND...
ends_with() {
  local said status
  said=$("${@:3}" 2>&1)
  status=$?
  echo "status $status: $said"
  ((status == $1)) && [[ $said == *"$2"* ]]
}

# A benchmark kernel at a small size: the cpu saves its results, and the GPU is checked against them.
# Usage: benchmark_agrees FILE LAUNCHER...
benchmark_agrees() {
  local size=4096 small=$scratch/small.cl reference=$scratch/reference
  grep -q '^// global: N,N' "$1" && size=32
  grep -q '^// global: N/64' "$1" && size=16384
  [[ $1 == */nbody.cl ]] && size=128
  sed -E "s,^// (cpu|gpu): .*,// \1: $size," "$1" >"$small"
  rm -f "$reference"
  GANTRY_DEVICES=cpu "$gantry" run -- $programs/sim/clbench once "$small" "$reference" &&
    CLBENCH_GPU=1 "${@:2}" $programs/sim/clbench once "$small" "$reference"
}

# Runs the named parts. Several run two at a time, each in a process of its own.
# Usage: run_parts PART...
run_parts() {
  local part
  for part in "$@"; do
    if [[ $(type -t "part_$part") != function ]]; then
      echo "the parts are: $(compgen -A function part_ | sed 's/^part_//' | xargs)" >&2
      return 2
    fi
  done
  if (($# > 1)); then
    # Each part's lines are held back until it ends, so that they stay together.
    # shellcheck disable=SC2016
    printf '%s\n' "$@" |
      xargs -P 2 -n 1 sh -c 'lines=$("$0" "$1" 2>&1); status=$?; echo "$lines"; exit $status' "$script"
    return
  fi
  echo "== $script $1"
  "part_$1"
  echo "== $failures failed, in $SECONDS s"
  ((failures == 0))
}
