// The functions of sub-groups and work-groups that Clang declares only in its full header, or not at all.

#define __GANTRY_GROUP __attribute__((overloadable, convergent))

#define __GANTRY_WIDTHS(MACRO, type) \
    MACRO(type) MACRO(type##2) MACRO(type##3) MACRO(type##4) MACRO(type##8) MACRO(type##16)

#define __GANTRY_SCANS(prefix, operation, type)                   \
    type __GANTRY_GROUP prefix##reduce_##operation(type);         \
    type __GANTRY_GROUP prefix##scan_inclusive_##operation(type); \
    type __GANTRY_GROUP prefix##scan_exclusive_##operation(type);

#ifdef cl_khr_fp16
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define __GANTRY_IF_HALF(...) __VA_ARGS__
#else
#define __GANTRY_IF_HALF(...)
#endif
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define __GANTRY_IF_DOUBLE(...) __VA_ARGS__
#else
#define __GANTRY_IF_DOUBLE(...)
#endif

// Those of cl_khr_work_group_uniform_arithmetic. No device lists it, since the CTS rejects that name.
#ifdef __opencl_c_work_group_collective_functions
#define __GANTRY_WORK_GROUP_INTEGER(type)                                         \
    __GANTRY_SCANS(work_group_, mul, type) __GANTRY_SCANS(work_group_, and, type) \
    __GANTRY_SCANS(work_group_, or, type) __GANTRY_SCANS(work_group_, xor, type)
__GANTRY_WORK_GROUP_INTEGER(int)
__GANTRY_WORK_GROUP_INTEGER(uint)
__GANTRY_WORK_GROUP_INTEGER(long)
__GANTRY_WORK_GROUP_INTEGER(ulong)
__GANTRY_SCANS(work_group_, mul, float)
__GANTRY_IF_HALF(__GANTRY_SCANS(work_group_, mul, half))
__GANTRY_IF_DOUBLE(__GANTRY_SCANS(work_group_, mul, double))
__GANTRY_SCANS(work_group_, logical_and, int)
__GANTRY_SCANS(work_group_, logical_or, int)
__GANTRY_SCANS(work_group_, logical_xor, int)
#endif

// Intel's functions work on every device with sub-groups, even one that does not list them.
#ifdef __opencl_subgroup_builtins
#define __GANTRY_SHUFFLES(type)                                          \
    type __GANTRY_GROUP intel_sub_group_shuffle(type, uint);            \
    type __GANTRY_GROUP intel_sub_group_shuffle_xor(type, uint);        \
    type __GANTRY_GROUP intel_sub_group_shuffle_down(type, type, uint); \
    type __GANTRY_GROUP intel_sub_group_shuffle_up(type, type, uint);
__GANTRY_WIDTHS(__GANTRY_SHUFFLES, int)
__GANTRY_WIDTHS(__GANTRY_SHUFFLES, uint)
__GANTRY_WIDTHS(__GANTRY_SHUFFLES, float)
__GANTRY_SHUFFLES(long)
__GANTRY_SHUFFLES(ulong)
__GANTRY_IF_HALF(__GANTRY_SHUFFLES(half))
__GANTRY_IF_DOUBLE(__GANTRY_SHUFFLES(double))

#define __GANTRY_BROADCAST(type) type __GANTRY_GROUP intel_sub_group_broadcast(type, uint);
#define __GANTRY_NARROW(type)                                                                 \
    __GANTRY_WIDTHS(__GANTRY_SHUFFLES, type) __GANTRY_WIDTHS(__GANTRY_BROADCAST, type)        \
    __GANTRY_SCANS(intel_sub_group_, add, type) __GANTRY_SCANS(intel_sub_group_, min, type)   \
    __GANTRY_SCANS(intel_sub_group_, max, type)
__GANTRY_NARROW(char)
__GANTRY_NARROW(uchar)
__GANTRY_NARROW(short)
__GANTRY_NARROW(ushort)

#define __GANTRY_MEMORY_BLOCK(name, block, type, space)                        \
    block __GANTRY_GROUP intel_sub_group_block_read##name(const space type *); \
    void __GANTRY_GROUP intel_sub_group_block_write##name(space type *, block);
#define __GANTRY_IMAGE_BLOCK(name, block, reads, writes)                          \
    block __GANTRY_GROUP intel_sub_group_block_read##name(reads image2d_t, int2); \
    void __GANTRY_GROUP intel_sub_group_block_write##name(writes image2d_t, int2, block);

#ifdef __IMAGE_SUPPORT__
#define __GANTRY_IF_IMAGES(...) __VA_ARGS__
#else
#define __GANTRY_IF_IMAGES(...)
#endif
#ifdef __opencl_c_read_write_images
#define __GANTRY_IF_READ_WRITE(...) __VA_ARGS__
#else
#define __GANTRY_IF_READ_WRITE(...)
#endif

#define __GANTRY_BLOCK(name, block, type)                                              \
    __GANTRY_MEMORY_BLOCK(name, block, type, __global)                                 \
    __GANTRY_MEMORY_BLOCK(name, block, type, __local)                                  \
    __GANTRY_IF_IMAGES(__GANTRY_IMAGE_BLOCK(name, block, __read_only, __write_only))   \
    __GANTRY_IF_READ_WRITE(__GANTRY_IMAGE_BLOCK(name, block, __read_write, __read_write))
#define __GANTRY_BLOCKS(suffix, type)                                                     \
    __GANTRY_BLOCK(suffix, type, type) __GANTRY_BLOCK(suffix##2, type##2, type)           \
    __GANTRY_BLOCK(suffix##4, type##4, type) __GANTRY_BLOCK(suffix##8, type##8, type)     \
    __GANTRY_BLOCK(suffix##16, type##16, type)
__GANTRY_BLOCKS(, uint)
__GANTRY_BLOCKS(_uc, uchar)
__GANTRY_BLOCKS(_us, ushort)
__GANTRY_BLOCKS(_ui, uint)
__GANTRY_BLOCKS(_ul, ulong)
#endif

// The program starts with this off, as it would without this header.
#ifdef cl_khr_fp16
#pragma OPENCL EXTENSION cl_khr_fp16 : disable
#endif
