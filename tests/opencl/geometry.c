/* length and normalize, from denormal components to infinite ones. */
#include "support.h"
#include <float.h>
#include <math.h>

enum { ITEMS = 512 };

static void expect_near(float got, double want, const float *point)
{
    double error = fabs(got - want);
    int is_right = isnan(want) ? isnan(got) : got == (float)want || error <= 5 * FLT_EPSILON * fabs(want) + FLT_MIN;
    CHECK(is_right, "(%g, %g, %g) gives %g, not %g", point[0], point[1], point[2], got, want);
}

int main(void)
{
    watchdog();
    open_device();
    static float points[ITEMS][4] = {
        {0, 0, 0}, {INFINITY, -1, -INFINITY}, {NAN, 1, 2}, {FLT_MAX, -FLT_MAX, FLT_MAX}, {FLT_MIN, 0, -FLT_MIN},
    }, got[ITEMS][4];
    for (int i = 5; i < ITEMS; i++)
        for (int axis = 0; axis < 3; axis++)
            points[i][axis] = ldexpf(random_below(2000) - 1000.5f, i % 240 - 124);
    cl_kernel kernel = build_kernel("kernel void k(global float4 *all) {"
                                    "  global float4 *p = all + get_global_id(0);"
                                    "  *p = (float4)(normalize(p->xyz), length(p->xyz)); }", "");
    cl_mem buffer = new_buffer(sizeof points, points);
    SET_ARG(kernel, 0, buffer);
    launch(kernel, ITEMS, 0);
    read_buffer(buffer, sizeof got, got);
    for (int i = 0; i < ITEMS; i++) {
        const float *point = points[i];
        double length = sqrt((double)point[0] * point[0] + (double)point[1] * point[1] + (double)point[2] * point[2]);
        expect_near(got[i][3], length, point);
        for (int axis = 0; axis < 3; axis++) {
            double direction = isinf(point[axis]) ? copysign(M_SQRT1_2, point[axis]) : point[axis] / length;
            expect_near(got[i][axis], length == 0 ? 0 : direction, point);
        }
    }
    return 0;
}
