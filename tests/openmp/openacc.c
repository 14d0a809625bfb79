/* OpenACC: data regions, reductions, and async queues that wait for each other. */
#include "device.h"
#include <openacc.h>

enum { N = 100000 };

int main(void) {
    static int a[N], b[N];
    int probe[1] = {1};
#pragma acc parallel copyin(probe)
    *(volatile int *)probe = 2;
    CHECK(probe[0] == 1);

    acc_device_t type = acc_get_device_type();
    int on_host, on_own_type;
    acc_set_device_num(acc_get_device_num(type), type);
#pragma acc parallel copyout(on_host, on_own_type)
    on_host = acc_on_device(acc_device_host), on_own_type = acc_on_device(type);
    CHECK(on_own_type && on_host == (type == acc_device_host));
    CHECK(acc_get_property(0, type, acc_property_memory) > 0);

    for (int i = 0; i < N; i++)
        a[i] = i;
#pragma acc enter data create(a, b)
#pragma acc update device(a) async(1)
    for (int term = 1; term <= 20; term++) {
#pragma acc parallel loop present(a) async(1)
        for (int i = 0; i < N; i++)
            a[i] += term;
    }
#pragma acc wait(1) async(2)
#pragma acc parallel loop present(a, b) async(2)
    for (int i = 0; i < N; i++)
        b[i] = 2 * a[i];
#pragma acc exit data copyout(b) async(2)
#pragma acc wait
    CHECK(acc_async_test_all() && !acc_is_present(b, sizeof b));
    for (int i = 0; i < N; i++)
        CHECK(a[i] == i && b[i] == 2 * (i + 210));

    /* gcc copies the counter both ways, through a temporary. */
    int marks[12] = {0};
#pragma acc data copy(marks)
    {
        for (int i = 0; i < 12; i++) {
#pragma acc kernels async(1)
            marks[i] += i + 1;
        }
#pragma acc wait
    }
    for (int i = 0; i < 12; i++)
        CHECK(marks[i] == i + 1);

    long sum = 0;
#pragma acc parallel loop gang worker vector reduction(+ : sum) present(a)
    for (int i = 0; i < N; i++)
        sum += a[i];
    CHECK(sum == 4999950000 + 210L * N);

    acc_set_device_type(type);
    CHECK(acc_is_present(a, sizeof a) && !acc_is_present(b, sizeof b));
#pragma acc exit data delete(a)
    acc_set_device_type(acc_device_host);
    CHECK(acc_is_present(b, sizeof b));
    return 0;
}
