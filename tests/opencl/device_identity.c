/* Each device has a UUID of its own that other processes see too, and its vendor's queries agree with
 * the standard ones. */
#include "support.h"

#include <CL/cl_ext.h>

#define NUMBER(name) INFO(cl_uint, clGetDeviceInfo, device, name)

typedef struct {
    cl_uchar bytes[CL_UUID_SIZE_KHR];
} Uuid;

static Uuid uuid_of(cl_device_id one)
{
    return INFO(Uuid, clGetDeviceInfo, one, CL_DEVICE_UUID_KHR);
}

static void amd_queries(void)
{
    struct topology {
        cl_uint type;
        cl_uchar unused[17], bus, device, function;
    } place = INFO(struct topology, clGetDeviceInfo, device, CL_DEVICE_TOPOLOGY_AMD);
    cl_device_pci_bus_info_khr pci = INFO(cl_device_pci_bus_info_khr, clGetDeviceInfo, device, CL_DEVICE_PCI_BUS_INFO_KHR);
    CHECK(place.type == 1 && place.bus == pci.pci_bus && place.device == pci.pci_device, "the topology is wrong");
    CONTAINS(INFO_TEXT(clGetDeviceInfo, device, CL_DEVICE_BOARD_NAME_AMD), INFO_TEXT(clGetDeviceInfo, device, CL_DEVICE_NAME));
    cl_uint major = NUMBER(CL_DEVICE_GFXIP_MAJOR_AMD);
    CHECK(major >= 9 && major <= 12, "the major version is %u", major);
    EQUAL(NUMBER(CL_DEVICE_WAVEFRONT_WIDTH_AMD), major == 9 ? 64 : 32);
}

static void intel_queries(void)
{
    cl_uint room = NUMBER(CL_DEVICE_NUM_SLICES_INTEL) * NUMBER(CL_DEVICE_NUM_SUB_SLICES_PER_SLICE_INTEL) *
                   NUMBER(CL_DEVICE_NUM_EUS_PER_SUB_SLICE_INTEL);
    cl_uint units = NUMBER(CL_DEVICE_MAX_COMPUTE_UNITS), threads = NUMBER(CL_DEVICE_NUM_THREADS_PER_EU_INTEL);
    CHECK(units <= room && room < 2 * units, "%u units lie in a topology of %u", units, room);
    CHECK(threads >= 6 && threads <= 10, "a unit has %u threads", threads);
    CHECK(NUMBER(CL_DEVICE_ID_INTEL) - 1 < 0xffff, "the id is no PCI id");
}

int main(void)
{
    watchdog();
    int ends[2];
    EQUAL(pipe(ends), 0);
    pid_t child = fork_child();
    Uuid own = uuid_of(first_device()), other;
    if (!child)
        exit(write(ends[1], &own, sizeof own) != sizeof own);
    expect_exit(child, 0, "the other process");
    EQUAL(read(ends[0], &other, sizeof other), sizeof other);
    CHECK(!memcmp(&own, &other, sizeof own), "another process sees another UUID");

    cl_device_id devices[4];
    cl_uint count = open_devices(devices, COUNT(devices));
    for (cl_uint i = 0; i < count; i++) {
        device = devices[i];
        other = uuid_of(device);
        EQUAL(!memcmp(&own, &other, sizeof own), i == 0);
        cl_uint vendor = INFO(cl_device_type, clGetDeviceInfo, device, CL_DEVICE_TYPE) == CL_DEVICE_TYPE_GPU
                             ? NUMBER(CL_DEVICE_VENDOR_ID) : 0;
        EQUAL(has_extension("cl_amd_device_attribute_query"), vendor == 0x1002);
        EQUAL(has_extension("cl_intel_device_attribute_query"), vendor == 0x8086);
        if (vendor == 0x1002)
            amd_queries();
        if (vendor == 0x8086)
            intel_queries();
    }
    return 0;
}
