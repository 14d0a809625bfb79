/* Queued launches share one block of private memory, so more of them need no more memory. */
#include "../../../opencl/support.h"

enum { LAUNCHES = 4, SMALL = 16 << 20 };

int main(void)
{
    watchdog();
    open_device();
    /* On the whole GPU, the array takes well over 100 MB. */
    cl_kernel kernel = build_kernel("kernel void k(volatile global int *words) {"
                                    "    int own[20000];"
                                    "    while (!words[0]);"
                                    "    own[words[0]] = words[2] + 1;"
                                    "    words[2] = own[words[1]]; }",
                                    NULL);
    /* The simulated GPU has no caches, so the host may write these while a kernel reads them. */
    volatile cl_int *words = clSVMAlloc(context, 0, 3 * sizeof *words, 0);
    void *room_for_batches = clSVMAlloc(context, 0, SMALL, 0);
    CHECK(words && room_for_batches, "there is no shared memory");
    words[1] = 7;
    CL(clSetKernelArgSVMPointer(kernel, 0, (void *)words));
    launch(kernel, 1, 1);

    size_t size = INFO(cl_ulong, clGetDeviceInfo, device, CL_DEVICE_MAX_MEM_ALLOC_SIZE);
    while (size >= SMALL)
        if (!clSVMAlloc(context, 0, size, 0))
            size /= 2;
    clSVMFree(context, room_for_batches);
    for (int turn = 1; turn < LAUNCHES; turn++)
        launch(kernel, 1, 1);
    words[0] = 7;
    CL(clFinish(queue));
    EQUAL(words[2], LAUNCHES);
    return 0;
}
