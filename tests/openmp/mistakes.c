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

int main(int count, char **arguments) {
    const char *name = arguments[1];
    if (strcmp(name, "overlap") == 0) {
#pragma omp target enter data map(to : table[0 : 10])
#pragma omp target enter data map(to : table[5 : 10])
    }
    if (strcmp(name, "hidden_dlopen") == 0) {
        region();
        void *(*open_library)(const char *, int) = dlsym(RTLD_DEFAULT, "dlopen");
        CHECK(open_library(arguments[2], RTLD_NOW));
    }
#ifdef __clang__
    if (strcmp(name, "absent") == 0) {
#pragma omp target map(present, to : table)
        table[0] = 1;
    }
    if (strcmp(name, "half_present") == 0) {
#pragma omp target enter data map(to : table[0 : 50])
#pragma omp target update from(present : table)
    }
    if (strcmp(name, "half_present_at_exit") == 0) {
#pragma omp target enter data map(to : table[0 : 50])
#pragma omp target exit data map(present, from : table)
    }
    if (strcmp(name, "future_map_type") == 0) {
        void (*update)(void *, long, int, void **, void **, long *, long *, void *, void *);
        update = dlsym(RTLD_DEFAULT, "__tgt_target_data_update_mapper");
        void *address[] = {table};
        update(NULL, -1, 1, address, address, (long[]){4}, (long[]){0x10002}, NULL, NULL);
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
