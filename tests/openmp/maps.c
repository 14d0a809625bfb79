/* The mapping rules, seen from a program. Every compiler builds this one. */
#include "device.h"

enum { N = 1000 };

#pragma omp declare target
int counter = 5;
#pragma omp end declare target
int linked[4];
#pragma omp declare target link(linked)

static int is_present(const void *pointer) {
    return omp_target_is_present(pointer, omp_get_default_device());
}

static void device_numbers(void) {
    int on_host = omp_get_device_num(), in_region = -1, in_threads = -1;
#pragma omp target map(from : in_region, in_threads)
    {
        in_region = omp_get_device_num();
#pragma omp parallel num_threads(2)
        if (omp_get_thread_num() == omp_get_num_threads() - 1)
            in_threads = omp_get_device_num();
    }
    CHECK(on_host == omp_get_initial_device());
    CHECK(in_region == omp_get_default_device() && in_threads == in_region);
}

static void reference_counts(void) {
    int x[2] = {1, 0}, seen;
#pragma omp target enter data map(to : x)
#pragma omp target enter data map(to : x)
    x[0] = 2;
#pragma omp target map(tofrom : x) map(from : seen)
    seen = x[0]++;
    CHECK(seen == 1 && x[0] == 2);
    x[0] = 10;
#pragma omp target map(always, tofrom : x)
    x[0]++;
    CHECK(x[0] == 11);
    x[0] = 0;
#pragma omp target exit data map(from : x)
    CHECK(x[0] == 0 && is_present(x));
#pragma omp target exit data map(from : x)
    CHECK(x[0] == 11 && !is_present(x));

#pragma omp target enter data map(alloc : x)
#pragma omp target enter data map(alloc : x)
#pragma omp target exit data map(delete : x)
    CHECK(!is_present(x));
}

/* From its second run on, such a region may have its results fetched along with its launch. */
static void repeated_small_results(void) {
    int total = 0, kept = 0;
#pragma omp target enter data map(to : kept)
    for (int round = 1; round <= 4; round++) {
        int twice;
#pragma omp target map(tofrom : total, kept) map(from : twice)
        total += round, twice = 2 * total, kept++;
        CHECK(twice == round * (round + 1) && 2 * total == twice && kept == 0);
    }
#pragma omp target exit data map(from : kept)
    CHECK(kept == 4);
}

int *global_pointer;

static void section_of_a_global_pointer(void) {
    int data[8] = {0, 1, 2, 3};
    global_pointer = data;
#pragma omp target map(tofrom : global_pointer[2 : 4])
    global_pointer[4] = global_pointer[2] + global_pointer[3];
    CHECK(data[4] == 5 && global_pointer == data);
}

/* A GPU's allocations may lie end to end, as these rows do, and one copy must not span two. */
static void neighbours_mapped_apart(void) {
    enum { ROW = 1024 };
    static int rows[3][ROW];
    int *first = rows[0], *second = rows[1], *third = rows[2];
    second[7] = 3, third[7] = 4;
#pragma omp target map(tofrom : first[0 : ROW], second[0 : ROW], third[0 : ROW])
    first[7] = second[7] * third[7];
    CHECK(first[7] == 12);
}

static void sections_and_updates(void) {
    int *data = calloc(N, sizeof *data);
#pragma omp target data map(to : data[100 : 200])
    {
        CHECK(!is_present(data + 99) && is_present(data + 299) && !is_present(data + 300));
#pragma omp target teams distribute parallel for map(tofrom : data[150 : 50])
        for (int i = 150; i < 200; i++)
            data[i] = i;
#pragma omp target update from(data[160 : 10])
    }
    for (int i = 0; i < N; i++)
        CHECK(data[i] == (i >= 160 && i < 170 ? i : 0));
    free(data);
}

struct holder {
    char tag;
    int before;
    double value;
    int *items;
    int after;
};

static void members_and_attached_pointers(void) {
    int items[3] = {1, 2, 3};
    struct holder holder = {'a', 1, 0.5, items, 7};
#pragma omp target map(tofrom : holder.before, holder.value)
    holder.value += holder.before++;
    CHECK(holder.before == 2 && holder.value == 1.5 && holder.tag == 'a');

#pragma omp target map(tofrom : holder, holder.items[1 : 2])
    holder.items[2] += holder.items[1] + holder.after++;
    CHECK(holder.items == items && items[2] == 12 && holder.after == 8 && !is_present(items + 1));
}

static void pointer_listed_with_its_section(void) {
#if __clang_major__ != 18 /* It does not attach the pointer. */
    int data[8] = {0}, *pointer = data;
#pragma omp target map(pointer, pointer[2 : 4])
    pointer[4] = 4;
    CHECK(data[4] == 4 && pointer == data);
#endif
}

static void private_copies(void) {
    double table[40] = {[39] = 2.5}, scale = 4, result;
    char small = 3;
    long a = 1, b = 2, c = 3, d = 4, e = 5, f = 6;
#pragma omp target firstprivate(table) map(from : result)
    result = (table[39] += scale) * small + a + b + c + d + e + f;
    CHECK(result == 40.5 && table[39] == 2.5);
}

static void declared_variables(void) {
    counter = 20;
    linked[1] = 3;
#pragma omp target update to(counter)
#pragma omp target map(tofrom : linked)
    linked[2] = counter += linked[1];
#pragma omp target update from(counter)
    CHECK(counter == 23 && linked[2] == 23);
#pragma omp target map(always, tofrom : counter)
    counter++;
    CHECK(counter == 24);
}

static void teams_and_reductions(void) {
    long sum = 0;
#pragma omp target teams distribute parallel for reduction(+ : sum) map(tofrom : sum)
    for (int i = 0; i < 100000; i++)
        sum += i;
    CHECK(sum == 4999950000);
#ifndef FOR_GPU /* GCC 12's GPU libraries keep the count from one region to the next. */
    int teams = 0;
#pragma omp target map(from : teams)
    teams = omp_get_num_teams();
    CHECK(teams == 1);
#endif
}

static void dependent_tasks(void) {
    int x = 1;
    for (int step = 1; step <= 5; step++) {
#pragma omp target nowait depend(inout : x) map(tofrom : x)
        x = x * 10 + step;
    }
#pragma omp taskwait
    CHECK(x == 112345);
}

static void threads_share_a_table(void) {
    int table[N], totals[8] = {0};
    for (int i = 0; i < N; i++)
        table[i] = i;
#pragma omp parallel for num_threads(8)
    for (int thread = 0; thread < 8; thread++) {
        for (int i = 0; i < 100; i++) {
#pragma omp target map(to : table) map(tofrom : totals[thread : 1])
            totals[thread] += table[N - 1 - i];
        }
    }
    for (int thread = 0; thread < 8; thread++)
        CHECK(totals[thread] == 94950);
    CHECK(!is_present(table));
}

static void memory_routines(void) {
    int device = omp_get_default_device(), host = omp_get_initial_device();
    int grid[3][4] = {{0, 1, 2, 3}, {4, 5, 6, 7}, {8, 9, 10, 11}}, corner[2][2], alias[12];
    int *memory = omp_target_alloc(sizeof grid, device), *found = NULL;
    CHECK(omp_target_memcpy(memory, grid, sizeof grid, 0, 0, device, host) == 0);
#pragma omp target is_device_ptr(memory)
    memory[6] = 60;
    size_t volume[] = {2, 2}, origin[] = {0, 0}, offsets[] = {1, 2}, shape[] = {3, 4};
    CHECK(omp_target_memcpy_rect(corner, memory, sizeof(int), 2, volume, origin, offsets, volume,
                                 shape, host, device) == 0);
    CHECK(corner[0][0] == 60 && corner[0][1] == 7 && corner[1][0] == 10 && corner[1][1] == 11);
#ifdef __clang__
    CHECK(omp_target_memcpy_rect(corner, memory, sizeof(int), 2, volume, NULL, offsets, volume,
                                 shape, host, device) != 0);
#endif

    int *pointer = alias;
    CHECK(omp_target_associate_ptr(alias, memory, sizeof alias, 0, device) == 0);
#pragma omp target update from(alias)
#pragma omp target data use_device_ptr(pointer)
    found = pointer;
    CHECK(alias[6] == 60 && found == memory);
    CHECK(omp_target_disassociate_ptr(alias, device) == 0 && !is_present(alias));
    omp_target_free(memory, device);
    CHECK(omp_target_alloc(1ul << 60, device) == NULL);
}

#ifdef __clang__
typedef struct {
    int length, *data;
} vector;
#pragma omp declare mapper(vector v) map(v, v.data[0 : v.length])

static void mappers(void) {
    int first[2] = {1, 2}, second[3] = {3, 4, 5};
    vector both[2] = {{2, first}, {3, second}};
#pragma omp target map(tofrom : both[0 : 2])
    both[1].data[2] += both[0].data[1];
    CHECK(second[2] == 7 && both[1].data == second && !is_present(first) && !is_present(both));
}

static void strided_updates(void) {
    int grid[4][6] = {0};
#pragma omp target data map(to : grid)
    {
#pragma omp target
        for (int i = 0; i < 24; i++)
            grid[i / 6][i % 6] = i;
#pragma omp target update from(grid[0 : 2 : 2][1 : 2 : 3])
    }
    for (int i = 0; i < 24; i++)
        CHECK(grid[i / 6][i % 6] == (i == 1 || i == 4 || i == 13 || i == 16 ? i : 0));
}

#if __clang_major__ >= 22 /* 19 passes garbage for a member */
static void strided_update_of_a_member(void) {
    struct { int before[3], row[8]; } holder = {0};
#pragma omp target data map(to : holder)
    {
#pragma omp target
        for (int i = 0; i < 8; i++)
            holder.before[i % 3] = holder.row[i] = 10 + i;
#pragma omp target update from(holder.row[1 : 3 : 2])
    }
    for (int i = 0; i < 8; i++)
        CHECK(holder.before[i % 3] == 0 && holder.row[i] == (i % 2 && i < 7 ? 10 + i : 0));
}
#endif

/* A pointer finds a section that was mapped through it, although it points outside that section. */
static void extended_address_ranges(void) {
    int *data = calloc(N, sizeof *data), *middle = data + 500, *found = NULL;
    struct holder holder = {.items = data};
    int device = omp_get_default_device();
#pragma omp target data map(tofrom : data[100 : 10])
    {
#pragma omp target
        data[101] = 1;
#pragma omp target map(holder, holder.items[ : 0])
        holder.items[102] = 2;
#pragma omp target data use_device_ptr(data)
        found = data;
        CHECK(found + 100 == omp_get_mapped_ptr(data + 100, device));
        CHECK(!is_present(data) && !omp_get_mapped_ptr(data, device));
    }
#pragma omp target data map(tofrom : middle[-20 : 10])
#pragma omp target
    middle[-15] = 3;
    CHECK(data[101] == 1 && data[102] == 2 && data[485] == 3);
    free(data);
}

static void update_across_two_mappings(void) {
    int data[8] = {0};
#pragma omp target data map(to : data[0 : 4])
#pragma omp target data map(to : data[4 : 4])
    {
        int *low = data, *high = data + 4;
#pragma omp target
        low[1] = high[1] = 7;
#pragma omp target update from(data)
    }
    CHECK(data[1] == 7 && data[5] == 7);
}

static void unmapped_pointers_keep_their_values(void) {
    int *memory = omp_target_alloc(sizeof *memory, omp_get_default_device()), *seen;
#pragma omp target map(from : seen)
    seen = memory;
    CHECK(seen == memory);
    omp_target_free(memory, omp_get_default_device());
}

static void holds(void) {
    int x = 1;
#pragma omp target data map(ompx_hold, tofrom : x)
    {
#pragma omp target exit data map(delete : x)
#pragma omp target map(present, alloc : x)
        x++;
    }
    CHECK(x == 2 && !is_present(&x));
}
#endif

int main(void) {
    check_that_regions_run_in_device_memory();
    device_numbers();
    reference_counts();
    repeated_small_results();
    section_of_a_global_pointer();
    neighbours_mapped_apart();
    sections_and_updates();
    members_and_attached_pointers();
    pointer_listed_with_its_section();
    private_copies();
    declared_variables();
    teams_and_reductions();
    dependent_tasks();
    threads_share_a_table();
    memory_routines();
#ifdef __clang__
    mappers();
    strided_updates();
#if __clang_major__ >= 22
    strided_update_of_a_member();
#endif
    extended_address_ranges();
    update_across_two_mappings();
    unmapped_pointers_keep_their_values();
    holds();
#endif
    return 0;
}
