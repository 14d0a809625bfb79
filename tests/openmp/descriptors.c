/* Pointer attachment as flang asks for it, where a pointer is the first field of a descriptor.
 * Clang never emits such items, so this passes them to the runtime itself. */
#include "device.h"

enum { TO = 0x1, PARAMETER = 0x20, PRIVATE = 0x80, ATTACH = 0x4000 };

struct descriptor {
    int *data;
    long length;
};

struct kernel_arguments {
    int version, count;
    void **bases, **begins;
    long *sizes, *types;
};

void __tgt_target_data_begin_mapper(void *, long, int, void **, void **, long *, long *, void *, void *);

static int data[4] = {1, 2, 3, 4};

static void attachment_brings_the_bounds(void) {
    struct descriptor view = {NULL, 0};
    int last;
#pragma omp target enter data map(to : view)
    view = (struct descriptor){data, 4};
    __tgt_target_data_begin_mapper(NULL, -1, 2, (void *[]){data, &view}, (void *[]){data, data},
                                   (long[]){sizeof data, sizeof view}, (long[]){TO, ATTACH}, NULL, NULL);
    data[3] = -1;
#pragma omp target map(from : last)
    last = view.data[view.length - 1];
    CHECK(last == 4);
}

/* Stands in front of the runtime's, to turn a region's first item into a private attached one. */
static void *attach_to;
int __real___tgt_target_kernel(void *, long, int, int, void *, struct kernel_arguments *);
int __wrap___tgt_target_kernel(void *where, long device, int teams, int threads, void *id,
                               struct kernel_arguments *arguments) {
    long types[2];
    if (attach_to) {
        CHECK(arguments->count == 2);
        int index = arguments->sizes[0] != sizeof(struct descriptor);
        types[index] = PARAMETER | PRIVATE | ATTACH;
        types[!index] = arguments->types[!index];
        arguments->types = types;
        arguments->begins[index] = attach_to;
    }
    return __real___tgt_target_kernel(where, device, teams, threads, id, arguments);
}

static void private_descriptor_is_attached(void) {
    struct descriptor view = {data, 4};
    int last;
    attach_to = &data[1];
#pragma omp target firstprivate(view) map(from : last)
    last = view.data[view.length - 1];
    CHECK(last == 4 && data[3] == -1);
}

void __tgt_target_data_begin(long, int, void **, void **, long *, long *);

static void mapping_without_mappers(void) {
    static int cell;
    __tgt_target_data_begin(-1, 1, (void *[]){&cell}, (void *[]){&cell}, (long[]){sizeof cell}, (long[]){TO});
    CHECK(omp_target_is_present(&cell, omp_get_default_device()));
}

int main(void) {
    check_that_regions_run_in_device_memory();
    attachment_brings_the_bounds();
    private_descriptor_is_attached();
    mapping_without_mappers();
    return 0;
}
