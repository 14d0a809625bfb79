; The local memory of work_group_arithmetic.cl: a cache line, and then the slots.

@scratch = internal addrspace(3) global [4160 x i8] undef, align 64

define ptr addrspace(3) @__gantry_group_scratch() nounwind memory(none) {
  ret ptr addrspace(3) @scratch
}
