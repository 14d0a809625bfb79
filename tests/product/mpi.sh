#!/bin/bash
# Each rank gets a device of its own, and ranks fill one cache at the same time.
# shellcheck source=tests/product/support.sh
source tests/product/support.sh
mpirun=(mpirun --allow-run-as-root --oversubscribe --mca btl "self,vader" --mca pml ob1 -n 2)

ends 0 "${mpirun[@]}" gantry run --per-rank --device cpu -- target/examples/mpi_pi
says "rank 0 on cpu:0: pi is 3.141592654" "rank 1 on cpu:0: pi is 3.141592654"

export GANTRY_PLUGIN_PATH=target/tests/fault-plugin GANTRY_DEVICES=cpu,fault
ends 0 "${mpirun[@]}" gantry run --per-rank -- target/examples/mpi_pi
says "rank 0 on fault:0: pi is 3.141592654" "rank 1 on fault:1: pi is 3.141592654"

export XDG_CACHE_HOME=$scratch/cache
ends 0 "${mpirun[@]}" gantry run --per-rank -- target/examples/matrix_multiply
ends 0 gantry cache
# One for the program, and one for its kernel's code.
says ": 2 entries"

SLURM_LOCALID=3 ends 0 gantry run --per-rank -- printenv GANTRY_DEVICES
says "^fault:1$" "local rank 3 shares fault:1"
ends 1 gantry run --per-rank -- true
says "needs a launcher"
