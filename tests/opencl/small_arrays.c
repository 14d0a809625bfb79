/* Small private arrays with indices that vary, which a GPU keeps in registers. */
#include "support.h"

enum { ITEMS = 256, WINDOW = 9, RESULTS = 4 };

/* The host runs the same text. */
#define BODY                                                                       \
    int sorted[9], left[3] = {1, 2, 3}, right[2] = {in[0], in[1]};                 \
    short pairs[6] = {0};                                                          \
    for (int k = 0; k < 9; k++) {                                                  \
        int value = in[k], at = k;                                                 \
        for (; at > 0 && sorted[at - 1] > value; at--)                             \
            sorted[at] = sorted[at - 1];                                           \
        sorted[at] = value;                                                        \
    }                                                                              \
    out[0] = sorted[4] - sorted[in[2] % 9];                                        \
    int *chosen = in[3] & 1 ? left + 1 : right;                                    \
    chosen[in[4] & 1] += 100;                                                      \
    out[1] = left[0] + 3 * left[1] + 5 * left[2] + 7 * right[0] + 11 * right[1];   \
    for (int k = 0; k < 6; k++)                                                    \
        pairs[k] = in[k] - 128;                                                    \
    pairs[in[5] % 6] = -1;                                                         \
    out[2] = pairs[0] + 2 * pairs[1] + 3 * pairs[2] + 4 * pairs[3] + 5 * pairs[5]; \
    for (int *walker = sorted; *walker < sorted[8] && *walker < in[6]; walker++)   \
        out[3] += *walker;
#define TEXT_OF(...) #__VA_ARGS__
#define TEXT(...) TEXT_OF(__VA_ARGS__)

int main(void)
{
    watchdog();
    open_device();
    static cl_int input[ITEMS + WINDOW], got[ITEMS * RESULTS];
    for (size_t i = 0; i < COUNT(input); i++)
        input[i] = random_below(256);
    cl_kernel kernel = build_kernel("kernel void k(global int *in, global int *out) {"
                                    "in += get_global_id(0), out += 4 * get_global_id(0);" TEXT(BODY) "}", "");
    cl_mem from = new_buffer(sizeof input, input), to = new_buffer(sizeof got, got);
    SET_ARG(kernel, 0, from);
    SET_ARG(kernel, 1, to);
    launch(kernel, ITEMS, 0);
    read_buffer(to, sizeof got, got);
    for (int item = 0; item < ITEMS; item++) {
        int *in = input + item, out[RESULTS] = {0};
        BODY
        for (int i = 0; i < RESULTS; i++)
            EQUAL(got[item * RESULTS + i], out[i]);
    }
    return 0;
}
