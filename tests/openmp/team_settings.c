/* The cpu device has its own number of teams and limit of their threads. */
#include "device.h"

static void expect(int teams, int threads) {
    int max_teams, limit, num_teams, num_threads;
#pragma omp target map(from : max_teams, limit)
    max_teams = omp_get_max_teams(), limit = omp_get_teams_thread_limit();
#pragma omp target teams map(from : num_teams, num_threads)
#pragma omp parallel num_threads(8)
#pragma omp master
    if (omp_get_team_num() == 0) num_teams = omp_get_num_teams(), num_threads = omp_get_num_threads();
    CHECK(max_teams == teams && limit == threads && num_teams == teams && num_threads == threads);
}

int main(void) {
    setenv("OMP_NUM_TEAMS_DEV", "4", 1);
    setenv("OMP_NUM_TEAMS_DEV_0", "6", 1);
    setenv("OMP_TEAMS_THREAD_LIMIT_ALL", "3", 1);
    omp_set_num_teams(9);
    expect(6, 3);
#pragma omp target
    omp_set_num_teams(5), omp_set_teams_thread_limit(2);
    expect(5, 2);
    CHECK(omp_get_max_teams() == 9 && omp_get_teams_thread_limit() == 0);
    return 0;
}
