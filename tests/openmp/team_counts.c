/* Regions that several threads start at once each divide their loop among their own number of teams. */
#include "device.h"

enum { N = 4096, THREADS = 4, ROUNDS = 50 };

int main(void) {
    static int counts[THREADS][N];
    /* Newer libgomps give threads no default device if they start before the first such call. */
    CHECK(omp_get_num_devices() > 0);
#pragma omp parallel for num_threads(THREADS)
    for (int thread = 0; thread < THREADS; thread++) {
        int *own = counts[thread];
        for (int round = 0; round < ROUNDS; round++) {
#pragma omp target teams num_teams(1 + 5 * thread) map(own[0 : N]) nowait depend(inout : own[0])
            for (int pass = 0; pass < 20; pass++) {
#pragma omp distribute
                for (int i = 0; i < N; i++) own[i]++;
            }
        }
#pragma omp taskwait
    }
    for (int i = 0; i < THREADS * N; i++) CHECK(counts[i / N][i % N] == 20 * ROUNDS);
    return 0;
}
