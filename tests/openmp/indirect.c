/* Many teams call `declare target indirect` functions through the host's pointers. */
#include "device.h"

#define EACH(DO) DO(0) DO(1) DO(2) DO(3) DO(4) DO(5) DO(6) DO(7) DO(8) DO(9) DO(10) DO(11)
#define DEFINE(n) int add_##n(int x) { return x + n + 1000 * omp_is_initial_device(); }
#define NAME(n) add_##n,
enum { FUNCTIONS = 12, CALLS = 48 };

#pragma omp begin declare target indirect
EACH(DEFINE)
#pragma omp end declare target

int main(void) {
    int (*functions[FUNCTIONS])(int) = {EACH(NAME)}, results[CALLS];
#pragma omp target teams distribute num_teams(4) map(to : functions) map(from : results)
    for (int i = 0; i < CALLS; i++) results[i] = functions[i % FUNCTIONS](i);
    for (int i = 0; i < CALLS; i++) CHECK(results[i] == i + i % FUNCTIONS);
    return 0;
}
