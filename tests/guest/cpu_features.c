/* The cpu device reports all that docs/opencl.md says it has. Other tests adapt to what a device
 * reports, so without this one a feature could go missing and no test fail. */
#include "guest.h"

static const char *extensions[] = {
    "cl_khr_fp16", "cl_khr_fp64", "cl_khr_il_program", "cl_khr_image2d_from_buffer",
    "cl_khr_3d_image_writes", "cl_khr_int64_base_atomics", "cl_khr_int64_extended_atomics",
    "cl_khr_subgroup_ballot", "cl_khr_subgroup_non_uniform_vote", "cl_khr_subgroup_shuffle",
    "cl_khr_subgroups", "cl_khr_subgroup_rotate", "cl_intel_subgroups", "cl_intel_required_subgroup_size",
};

static const char *features[] = {
    "__opencl_c_atomic_order_acq_rel", "__opencl_c_atomic_order_seq_cst",
    "__opencl_c_atomic_scope_device", "__opencl_c_atomic_scope_all_devices", "__opencl_c_fp64",
    "__opencl_c_generic_address_space", "__opencl_c_images", "__opencl_c_read_write_images",
    "__opencl_c_program_scope_global_variables", "__opencl_c_subgroups",
    "__opencl_c_work_group_collective_functions",
};

static int has_feature(const char *name)
{
    cl_name_version listed[64];
    size_t size;
    CL(clGetDeviceInfo(device, CL_DEVICE_OPENCL_C_FEATURES, sizeof listed, listed, &size));
    for (size_t i = 0; i < size / sizeof *listed; i++)
        if (!strcmp(listed[i].name, name))
            return 1;
    return 0;
}

int main(void)
{
    watchdog();
    setenv("GANTRY_CPU_THREADS", "4", 1);
    open_device();
    EQUAL(INFO(cl_device_type, clGetDeviceInfo, device, CL_DEVICE_TYPE), CL_DEVICE_TYPE_CPU);
    for (size_t i = 0; i < COUNT(extensions); i++)
        CHECK(has_extension(extensions[i]), "%s is not listed", extensions[i]);
    for (size_t i = 0; i < COUNT(features); i++)
        CHECK(has_feature(features[i]), "%s is not listed", features[i]);
    CONTAINS(INFO_TEXT(clGetDeviceInfo, device, CL_DEVICE_IL_VERSION), "SPIR-V_1.6");
    EQUAL(INFO(cl_bool, clGetDeviceInfo, device, CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT), CL_TRUE);
    EQUAL(INFO(cl_uint, clGetDeviceInfo, device, CL_DEVICE_PARTITION_MAX_SUB_DEVICES), 4);
    EQUAL(INFO(cl_bitfield, clGetDeviceInfo, device, CL_DEVICE_QUEUE_ON_HOST_PROPERTIES),
          CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE);
    EQUAL(INFO(cl_bitfield, clGetDeviceInfo, device, CL_DEVICE_SVM_CAPABILITIES),
          CL_DEVICE_SVM_COARSE_GRAIN_BUFFER | CL_DEVICE_SVM_FINE_GRAIN_BUFFER |
              CL_DEVICE_SVM_FINE_GRAIN_SYSTEM | CL_DEVICE_SVM_ATOMICS);
    CHECK(INFO(size_t, clGetDeviceInfo, device, CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE) > 0,
          "program-scope variables have no room");
    return 0;
}
