/* A query of another vendor's is refused every time, and logged once, by name, as a warning. */
#include "guest.h"
#include <CL/cl_ext.h>

int main(void)
{
    watchdog();
    setenv("GANTRY_LOG", "warning", 1);
    open_device();
    FILE *log = tmpfile();
    int original = dup(STDERR_FILENO), refusals = 0;
    dup2(fileno(log), STDERR_FILENO);
    for (int i = 0; i < 100; i++)
        refusals += clGetDeviceInfo(device, CL_DEVICE_WARP_SIZE_NV, 0, NULL, NULL) == CL_INVALID_VALUE;
    dup2(original, STDERR_FILENO);
    EQUAL(refusals, 100);

    char text[1000] = "";
    CHECK(pread(fileno(log), text, sizeof text - 1, 0) > 0, "nothing was logged");
    CONTAINS(text, "gantry: warning: clGetDeviceInfo: param_name CL_DEVICE_WARP_SIZE_NV");
    CHECK(strchr(text, '\n')[1] == 0, "the log has more than one line: %s", text);
    return 0;
}
