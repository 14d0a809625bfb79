#!/bin/bash
# After -g, NVIDIA's assembler and disassembler know a kernel's lines. Without it, the PTX has none.
# shellcheck source=tests/product/support.sh
source tests/product/support.sh
tools=target/tools/nvidia/nvidia

# Usage: compile ARCHITECTURE OPTIONS
compile() {
  ends 0 gantry compile --target "$1" --options "$2" --emit assembly tests/debuggers/kernels.cl -o "$scratch/k.ptx"
}

compile sm_61 -g
ends 0 "$tools/cuda_nvcc/bin/ptxas" -arch sm_61 --generate-line-info "$scratch/k.ptx" -o "$scratch/k.cubin"
compile sm_90 -g
ends 0 "$tools/cu13/bin/ptxas" -arch sm_90 --generate-line-info "$scratch/k.ptx" -o "$scratch/k.cubin"
ends 0 "$tools/cu13/bin/nvdisasm" --print-code --print-line-info "$scratch/k.cubin"
says 'source.cl", line 5\b' 'source.cl", line 17\b'
compile sm_90 ''
ends 1 grep -E '\.(file|loc)\s' "$scratch/k.ptx"
