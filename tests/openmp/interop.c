/* An interop object gives CUDA's handles, and `use` and `destroy` wait for the work in its stream. */
#include "cuda_driver.h"

static int data[WORDS];

int main(void) {
    int device = omp_get_default_device(), *on_device;
    omp_interop_t object = omp_interop_none;
#pragma omp target enter data map(alloc : data)
    on_device = omp_get_mapped_ptr(data, device);
#pragma omp interop init(targetsync : object)
    CHECK(object != omp_interop_none);

    __typeof__(omp_irc_success + 0) status;
    CHECK(omp_get_interop_int(object, omp_ipr_fr_id, (void *)&status) == omp_ifr_cuda && status == omp_irc_success);
    CHECK(omp_get_interop_int(object, omp_ipr_device_num, NULL) == device);
    CHECK(!__builtin_strcmp(omp_get_interop_str(object, omp_ipr_vendor_name, NULL), "nvidia"));
    CHECK(!omp_get_interop_ptr(object, omp_ipr_fr_name, (void *)&status) && status == omp_irc_type_str);
    int (*set_context)(void *) = driver_function("cuCtxSetCurrent");
    CHECK(set_context(omp_get_interop_ptr(object, omp_ipr_device_context, NULL)) == 0);
    void *stream = omp_get_interop_ptr(object, omp_ipr_targetsync, NULL);
    CHECK(stream);

    fill_in_stream(on_device, 7, stream);
#pragma omp interop use(object)
#pragma omp target update from(data)
    CHECK(data[0] == 7 && data[WORDS - 1] == 7);

    fill_in_stream(on_device, 9, stream);
#pragma omp interop destroy(object)
#pragma omp target update from(data)
    CHECK(object == omp_interop_none && data[0] == 9 && data[WORDS - 1] == 9);

#ifndef __clang__ /* It does not pass the preference on. */
#pragma omp interop init(prefer_type("hsa", "cuda_driver"), target : object)
    CHECK(omp_get_interop_int(object, omp_ipr_fr_id, NULL) == omp_ifr_cuda_driver);
    CHECK(!omp_get_interop_ptr(object, omp_ipr_targetsync, (void *)&status) && status == omp_irc_no_value);
#pragma omp interop destroy(object)
#endif
    return 0;
}
