#!/bin/bash
# The fault plugin's devices have their own memory, so they test what the cpu alone cannot:
# buffers that move inside a context, and failures that reach the context's callback.
set -euo pipefail
export GANTRY_PLUGIN_PATH=target/tests/fault-plugin

GANTRY_DEVICES=fault,cpu target/tests/opencl/buffer_model | grep '^3 device(s)'
GANTRY_DEVICES=fault,cpu target/tests/opencl/memory_graphs
GANTRY_DEVICES=fault,cpu target/tests/opencl/command_buffer_model
for device in fault:0 fault:1; do
    for program in events images printf; do
        GANTRY_DEVICES=$device "target/tests/opencl/$program"
    done
    GANTRY_DEVICES=$device target/tests/opencl/new_memory_is_zero
done
for fault in fail lose; do
    GANTRY_DEVICES=fault:0 GANTRY_FAULT=run:1:$fault target/tests/failure/context_callback $fault
    GANTRY_DEVICES=fault:0 GANTRY_FAULT=run:3:$fault target/tests/failure/failed_recording $fault
done
