/* Says where a region has run, from the program or, as a module, for opens_modules.c. */
#include "../device.h"

int check_module(void) {
    int is_host = 1;
#pragma omp target map(from : is_host)
    is_host = omp_is_initial_device();
    puts(is_host ? "on the host" : "on a device");
    return 1;
}

int main(void) { return !check_module(); }
