/* The program's own CUDA work keeps its order with OpenACC's, in a queue's stream and in the default one. */
#include "cuda_driver.h"

#include <openacc.h>

static int data[WORDS];

static void check_all(int want) { CHECK(data[0] == want && data[WORDS - 1] == want); }

static void between_two_updates(int *on_device, int queue, void *stream, int value) {
    for (int round = 0; round < 20; round++) {
#pragma acc update device(data) async(queue)
    }
    fill_in_stream(on_device, value, stream);
#pragma acc update host(data) async(queue)
#pragma acc wait(queue)
    check_all(value);
}

/* It gives the program an image. */
void clear(void) {
#pragma acc parallel loop
    for (int i = 0; i < WORDS; i++) data[i] = 0;
}

int main(void) {
    int *on_device = acc_create(data, sizeof data);
    void *context, *own;
    int (*get_context)(void **) = driver_function("cuCtxGetCurrent");
    CHECK(get_context(&context) == 0 && context && context == acc_get_current_cuda_context());
    CHECK(*(int *)acc_get_current_cuda_device() == acc_get_device_num(acc_device_nvidia));

    fill_in_stream(on_device, 3, NULL);
#pragma acc update host(data)
    check_all(3);

    /* libgomp gives the default stream for a queue that has not been used. */
    between_two_updates(on_device, 1, acc_get_cuda_stream(1), 5);
    CHECK(acc_get_cuda_stream(1));
    between_two_updates(on_device, 1, acc_get_cuda_stream(1), 7);

    int (*create_stream)(void **, unsigned) = driver_function("cuStreamCreate");
    CHECK(create_stream(&own, 1) == 0 && acc_set_cuda_stream(2, own) == 1 && acc_get_cuda_stream(2) == own);
    between_two_updates(on_device, 2, own, 9);
    return 0;
}
