// Computes pi across MPI ranks, each of which sums its share on its own device.
//
//   mpicc -fopenmp mpi_pi.c -o mpi_pi
//   mpirun -n 2 gantry run --per-rank -- ./mpi_pi
#include <math.h>
#include <mpi.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

enum { STEPS = 1 << 22 };

int main(int argc, char **argv) {
    int rank, ranks, ran_on_host = 1;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);

#pragma omp target map(from : ran_on_host)
    ran_on_host = omp_is_initial_device();
    if (ran_on_host) {
        fprintf(stderr, "rank %d has no device\n", rank);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }

    double share = 0, pi = 0;
#pragma omp target teams distribute parallel for map(tofrom : share) reduction(+ : share)
    for (int step = rank; step < STEPS; step += ranks) {
        double x = (step + 0.5) / STEPS;
        share += 4 / (1 + x * x) / STEPS;
    }
    MPI_Allreduce(&share, &pi, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);

    const char *device = getenv("GANTRY_DEVICES");
    printf("rank %d on %s: pi is %.9f\n", rank, device ? device : "the first device", pi);
    MPI_Finalize();
    return fabs(pi - M_PI) > 1e-9;
}
