// An object that -mcmodel=medium puts beyond the reach of an instruction, with a constructor.
#include "memory.h"

#pragma omp declare target
struct Squares {
    int values[40000];

    Squares() {
        for (int i = 0; i < 40000; i++)
            values[i] = i * i;
    }
} squares;
#pragma omp end declare target

int main() {
    device_shares_memory();
    int square;
#pragma omp target map(from : square)
    square = squares.values[7];
    CHECK(square == 49);
    return 0;
}
