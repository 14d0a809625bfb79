/* In every version of OpenCL C, each extension that the device lists defines its macro, takes its
 * pragma without a warning, and works. */
#include "support.h"

#define ATOMIC(type, space, function) \
    "volatile " #space " " #type " *cell = &" #space "_" #type "; *cell = 0; " #function "(cell, 1); good = *cell == 1;"

/* Each sets `good` to 1. Extensions of the API have nothing for a kernel to use. */
static const struct {
    const char *name, *use;
} uses[] = {
    {"cl_amd_device_attribute_query", NULL},
    {"cl_amd_media_ops", "good = amd_bitalign((uint2)0, (uint2)8, (uint2)3).y;"},
    {"cl_ext_buffer_device_address", NULL},
    {"cl_ext_cxx_for_opencl", NULL},
    {"cl_ext_float_atomics",
     "\n#if __OPENCL_C_VERSION__ >= 200\n"
     "global_int = 0; atomic_fetch_add((global atomic_float *)&global_int, 1.0f); good = as_float(global_int);"
     "\n#else\n good = 1; \n#endif\n"},
    {"cl_intel_device_attribute_query", NULL},
    {"cl_intel_unified_shared_memory", NULL},
    {"cl_intel_required_subgroup_size", NULL},
    {"cl_intel_spirv_subgroups", NULL},
    {"cl_intel_subgroup_local_block_io", "local_int = 1; good = intel_sub_group_block_read((local uint *)&local_int);"},
    {"cl_intel_subgroups", "good = intel_sub_group_shuffle((float4)1, 0).w;"},
    {"cl_intel_subgroups_char", "good = intel_sub_group_reduce_add((char)1);"},
    {"cl_intel_subgroups_long", "global_long = 1; good = intel_sub_group_block_read_ul((global ulong *)&global_long);"},
    {"cl_intel_subgroups_short", "good = intel_sub_group_broadcast((short2)1, 0).y;"},
    {"cl_khr_3d_image_writes", "if (!out) write_imagef(volume, (int4)0, (float4)0); good = 1;"},
    {"cl_khr_byte_addressable_store", "((global char *)out)[0] = 1; good = *out & 1;"},
    {"cl_khr_command_buffer", NULL},
    {"cl_khr_command_buffer_mutable_dispatch", NULL},
    {"cl_khr_create_command_queue", NULL},
    {"cl_khr_device_uuid", NULL},
    {"cl_khr_expect_assume", NULL},
    {"cl_khr_extended_bit_ops", "good = bit_reverse((uchar2)128).y;"},
    {"cl_khr_extended_versioning", NULL},
    {"cl_khr_fp16", "good = fmax((half2)1, (half2)0).y;"},
    {"cl_khr_fp64", "good = sqrt((double2)1).y;"},
    {"cl_khr_global_int32_base_atomics", ATOMIC(int, global, atom_add)},
    {"cl_khr_global_int32_extended_atomics", ATOMIC(int, global, atom_max)},
    {"cl_khr_icd", NULL},
    {"cl_khr_il_program", NULL},
    {"cl_khr_image2d_from_buffer", NULL},
    {"cl_khr_int64_base_atomics", ATOMIC(long, global, atom_add)},
    {"cl_khr_int64_extended_atomics", ATOMIC(long, global, atom_or)},
    {"cl_khr_integer_dot_product", "good = dot((char4)1, (char4)1) - dot_4x8packed_uu_uint(1, 3);"},
    {"cl_khr_kernel_clock", "ulong start = clock_read_device(); good = start <= clock_read_device();"},
    {"cl_khr_local_int32_base_atomics", ATOMIC(int, local, atom_xchg)},
    {"cl_khr_local_int32_extended_atomics", ATOMIC(int, local, atom_xor)},
    {"cl_khr_pci_bus_info", NULL},
    {"cl_khr_spirv_linkonce_odr", NULL},
    {"cl_khr_spirv_no_integer_wrap_decoration", NULL},
    {"cl_khr_spirv_queries", NULL},
    {"cl_khr_subgroup_ballot", "good = sub_group_ballot(1).x & get_sub_group_eq_mask().x;"},
    {"cl_khr_subgroup_clustered_reduce", "good = sub_group_clustered_reduce_mul(1.0f, 1);"},
    {"cl_khr_subgroup_extended_types", "good = sub_group_broadcast((char4)1, 0).w * sub_group_reduce_max((short)1);"},
    {"cl_khr_subgroup_non_uniform_arithmetic", "good = sub_group_non_uniform_reduce_xor(1);"},
    {"cl_khr_subgroup_non_uniform_vote", "good = sub_group_elect() && sub_group_non_uniform_all_equal(2.0f);"},
    {"cl_khr_subgroup_rotate", "good = sub_group_rotate(1, 0);"},
    {"cl_khr_subgroup_shuffle", "good = sub_group_shuffle(1, get_sub_group_local_id());"},
    {"cl_khr_subgroup_shuffle_relative", "good = sub_group_shuffle_up(1, 0);"},
    {"cl_khr_subgroups", "sub_group_barrier(CLK_LOCAL_MEM_FENCE); good = sub_group_reduce_add(1) * get_num_sub_groups();"},
    {"cl_khr_suggested_local_work_size", NULL},
    {"cl_nv_device_attribute_query", NULL},
};

static const char *use_of(const char *name)
{
    for (size_t i = 0; i < COUNT(uses); i++)
        if (!strcmp(uses[i].name, name))
            return uses[i].use ?: "good = 1;";
    FAIL("this test has no use of %s", name);
}

/* A kernel that stores how many of the listed extensions work. */
static char *source_for_all(int *count)
{
    char *source, *listed = INFO_TEXT(clGetDeviceInfo, device, CL_DEVICE_EXTENSIONS);
    size_t size;
    FILE *text = open_memstream(&source, &size);
    char *names = strdup(listed);
    for (char *name = strtok(names, " "); name; name = strtok(NULL, " "), ++*count)
        if (strcmp(name, "cl_ext_cxx_for_opencl")) /* it is a language, and has no macro */
            fprintf(text, "#if %1$s != 1\n#error %1$s\n#endif\n#pragma OPENCL EXTENSION %1$s : enable\n", name);
    fputs("#define global_int out[2]\n"
          "#define global_long ((global long *)out)[1]\n"
          "kernel void k(global int *out, write_only image3d_t volume) {\n"
          "    local int local_int;\n"
          "    int good, total = 0;\n", text);
    for (char *name = strtok(listed, " "); name; name = strtok(NULL, " "))
        fprintf(text, "    { %s total += good == 1; }\n", use_of(name));
    fputs("    *out = total;\n}\n", text);
    fclose(text);
    return source;
}

int main(void)
{
    watchdog();
    open_device();
    int count = 0;
    char *source = source_for_all(&count);
    cl_image_format format = {CL_RGBA, CL_FLOAT};
    cl_mem volume = NEW(clCreateImage3D(context, CL_MEM_WRITE_ONLY, &format, 2, 2, 2, 0, 0, NULL, &err));
    const char *options[] = {"-Werror", "-Werror -cl-std=CL1.0", "-Werror -cl-std=CL1.1",
                             "-Werror -cl-std=CL1.2", "-Werror -cl-std=CL2.0", "-Werror -cl-std=CL3.1"};
    for (size_t i = 0; i < COUNT(options); i++) {
        cl_kernel kernel = build_kernel(source, options[i]);
        cl_int got[4] = {0};
        cl_mem out = new_buffer(sizeof got, got);
        SET_ARG(kernel, 0, out);
        SET_ARG(kernel, 1, volume);
        launch(kernel, 1, 1);
        read_buffer(out, sizeof got, got);
        CHECK(got[0] == count, "with %s, %d of %d extensions work", options[i], got[0], count);
    }
    return 0;
}
