/* A region prints what the host prints for the same calls. With an argument, an assertion fails. */
#include "device.h"

#include <assert.h>
#include <string.h>
#include <unistd.h>

#pragma omp declare target
static void print_all(int seven) {
    char own[] = {'a', 'b', 'c' + seven};
    printf("no conversion\n");
    printf("%d %s %f %c|%5.2f%%|%-6x|%+ld %zu\n", -seven, "text", seven / 2.0, 'x', 99.5, 255, -(1L << 40), sizeof(long));
    printf("%*d|%-*.*f|%.3s|%hhd|%#llo|%g", seven, 1, 9, 2, 1.0 / 3, own, 300, 8ULL, 1e-20);
    printf("%'d items\n", seven);
}
#pragma omp end declare target

int main(int count, char **unused) {
    static char text[4096];
    if (count > 1) {
#pragma omp target
        assert(count == 1);
    }
    FILE *file = tmpfile();
    CHECK(dup2(fileno(file), STDOUT_FILENO) >= 0);
    print_all(6 + count);
    fflush(stdout);
    long once = lseek(STDOUT_FILENO, 0, SEEK_CUR);
#pragma omp target
    print_all(6 + count);
#pragma omp target parallel for
    for (int i = 0; i < 100; i++) printf("%d%c", i / 100, '\n');
    fflush(stdout);
    CHECK(pread(STDOUT_FILENO, text, sizeof text, 0) == 2 * once + 200 && !memcmp(text, text + once, once));
    for (int i = 0; i < 100; i++) CHECK(!memcmp(text + 2 * once + 2 * i, "0\n", 2));
    return 0;
}
