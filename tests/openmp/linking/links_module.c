/* A program that is linked with module.c. With -DACROSS, its own region uses that library. */
#include "memory.h"

int check_module(void);

#ifdef ACROSS
#pragma omp declare target
extern int factor;
int scaled(int x);
#pragma omp end declare target
#endif

int main(void) {
    int shares = device_shares_memory();
    CHECK(check_module());
#ifdef ACROSS
    int seen, result;
    factor = 7;
#pragma omp target update to(factor)
    factor = 9;
#pragma omp target map(from : seen, result)
    seen = factor, result = scaled(10);
    CHECK(seen == (shares ? 9 : 7) && result == 10 * seen);
#endif
    return 0;
}
