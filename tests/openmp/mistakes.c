/* Programs that must not run on, for messages.sh. Usage: mistakes NAME */
#include "device.h"
#include <dlfcn.h>
#include <string.h>

static int table[100];

static void region(void) {
    int is_host;
#pragma omp target map(from : is_host)
    is_host = omp_is_initial_device();
    puts(is_host ? "on the host" : "on the device");
}

#ifdef LIBRARY
#pragma omp declare target
int late_variable;
#pragma omp end declare target
#endif

int main(int count, char **arguments) {
    const char *name = arguments[1];
    if (strcmp(name, "overlap") == 0) {
#pragma omp target enter data map(to : table[0 : 10])
#pragma omp target enter data map(to : table[5 : 10])
    }
    if (strcmp(name, "late_library") == 0) {
        region();
        CHECK(dlopen(arguments[2], RTLD_NOW));
    }
#ifdef __clang__
    if (strcmp(name, "absent") == 0) {
#pragma omp target map(present, to : table)
        table[0] = 1;
    }
    if (strcmp(name, "strided_members") == 0) {
        struct { int first, row[8]; } holder;
#pragma omp target update from(holder.first, holder.row[1 : 3 : 2])
    }
    if (strcmp(name, "future_abi") == 0) {
        int (*launch)(void *, long, int, int, void *, unsigned *);
        launch = dlsym(RTLD_DEFAULT, "__tgt_target_kernel");
        launch(NULL, -1, 0, 0, NULL, (unsigned[32]){4});
    }
#endif
    region();
    return 0;
}
