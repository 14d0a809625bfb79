/* `declare target` variables of several kinds, which regions reach by name. -DPOINTER adds a
 * pointer, which gcc leaves unattached unless the region names it. */
#include "memory.h"

#pragma omp declare target
int hits = 100;
int zeros[1000];
int *into_zeros[2] = {&zeros[7]};
const int primes[] = {2, 3, 5};
int *const counters[2] = {&hits};

#ifdef POINTER
int *pointer;

__attribute__((noinline)) static void add_first(void) { pointer[3] += pointer[0]; }
#endif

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
    int device_hits;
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
    *into_zeros[0] = -1;
    CHECK(zeros[999] == (shares ? 999 : 0));
#pragma omp target update from(zeros)
    CHECK(zeros[999] == 999 && zeros[7] == -1);

    /* A program may send its constants along with the rest. */
    volatile int last = 2;
    int prime;
#pragma omp target update to(primes, counters)
#pragma omp target map(always, to : primes) map(from : prime)
    prime = primes[last];
    CHECK(prime == 5);

#ifdef POINTER
    int data[4] = {1, 2, 3, 4};
    pointer = data;
#pragma omp target data map(tofrom : pointer[ : 4])
    {
#pragma omp target
        pointer[3] += pointer[0];
        CHECK(pointer == data);
    }
    CHECK(data[3] == 5 && pointer == data);
#pragma omp target map(tofrom : pointer[ : 4])
    add_first();
    CHECK(data[3] == 6 && pointer == data);
#endif
    return 0;
}
