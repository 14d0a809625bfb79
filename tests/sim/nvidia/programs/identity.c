/* Each GPU of the stand-in has its own UUID and PCI address, and answers NVIDIA's queries. */
#include "../../../opencl/support.h"
#include <CL/cl_ext.h>

#define NUMBER(name) INFO(cl_uint, clGetDeviceInfo, device, name)

int main(void)
{
    watchdog();
    cl_platform_id platform = INFO(cl_platform_id, clGetDeviceInfo, first_device(), CL_DEVICE_PLATFORM);
    cl_device_id devices[2];
    cl_uint count;
    CL(clGetDeviceIDs(platform, CL_DEVICE_TYPE_GPU, 2, devices, &count));
    EQUAL(count, 2);
    for (cl_uint i = 0; i < count; i++) {
        device = devices[i];
        EQUAL(has_extension("cl_khr_device_uuid") + has_extension("cl_khr_pci_bus_info"), 2);
        char uuid[CL_UUID_SIZE_KHR + 1] = "";
        CL(clGetDeviceInfo(device, CL_DEVICE_UUID_KHR, CL_UUID_SIZE_KHR, uuid, NULL));
        CONTAINS(uuid, i ? "simulated GPU #1" : "simulated GPU #0");
        EQUAL(NUMBER(CL_DEVICE_LUID_VALID_KHR), CL_FALSE);
        EQUAL(INFO(cl_device_pci_bus_info_khr, clGetDeviceInfo, device, CL_DEVICE_PCI_BUS_INFO_KHR).pci_bus, i + 1);

        EQUAL(has_extension("cl_nv_device_attribute_query"), 1);
        EQUAL(NUMBER(CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV), 9);
        EQUAL(NUMBER(CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV), 0);
        EQUAL(NUMBER(CL_DEVICE_REGISTERS_PER_BLOCK_NV), 65536);
        EQUAL(NUMBER(CL_DEVICE_WARP_SIZE_NV), 32);
        EQUAL(NUMBER(CL_DEVICE_KERNEL_EXEC_TIMEOUT_NV), CL_FALSE);
        EXPECT(CL_INVALID_VALUE, clGetDeviceInfo(device, CL_DEVICE_WARP_SIZE_NV, 2, uuid, NULL));
        EXPECT(CL_INVALID_VALUE, clGetDeviceInfo(device, CL_DEVICE_BOARD_NAME_AMD, 0, NULL, NULL));
    }
    return 0;
}
