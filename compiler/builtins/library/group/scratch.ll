; The local memory of scratch.h. OpenCL C can declare local memory only in a kernel.

@scratch = internal addrspace(3) global [129 x i64] undef, align 8

define ptr addrspace(3) @__gantry_group_scratch() nounwind memory(none) {
  ret ptr addrspace(3) @scratch
}
