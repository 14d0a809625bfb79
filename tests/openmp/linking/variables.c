/* `declare target` variables of several kinds, which regions reach by name. */
#include "memory.h"

#pragma omp declare target
long hits = 100;
static int zeros[1000];
int *pointer, *into_zeros = &zeros[7];

__attribute__((noinline)) static int next_ticket(void) {
    static int ticket = 40;
    return ++ticket;
}
#pragma omp end declare target

int main(void) {
    /* The device starts from the initial values, whatever the host has done by then. */
    hits += 10;
    CHECK(next_ticket() == 41);
    int shares = device_shares_memory(), ticket;
    long device_hits;
#pragma omp target map(from : device_hits, ticket)
    device_hits = hits += 5, ticket = next_ticket();
    CHECK(device_hits == (shares ? 115 : 105) && hits == (shares ? 115 : 110));
    CHECK(ticket == (shares ? 42 : 41));
#pragma omp target update from(hits)
    CHECK(hits == device_hits);

#pragma omp target teams distribute parallel for
    for (int i = 0; i < 1000; i++)
        zeros[i] += i;
#pragma omp target
    *into_zeros = -1;
    CHECK(zeros[999] == (shares ? 999 : 0));
#pragma omp target update from(zeros)
    CHECK(zeros[999] == 999 && zeros[7] == -1);

    int data[4] = {1, 2, 3, 4};
    pointer = data;
#pragma omp target data map(tofrom : pointer[ : 4])
    {
#pragma omp target
        pointer[3] += pointer[0];
        CHECK(pointer == data);
    }
    CHECK(data[3] == 5 && pointer == data);
    return 0;
}
