// Lengths and directions. The sum of the squares is nearly always a normal number, which needs no care.
#include "common.h"

// primitives.cl defines these, for normal numbers.
BUILTIN __attribute__((const)) float __gantry_root(float x);
BUILTIN __attribute__((const)) float __gantry_inverse_root(float x);
HELPER double __gantry_root(double x) { return sqrt(x); }
HELPER double __gantry_inverse_root(double x) { return 1 / sqrt(x); }

// Below `LEAST`, a denormal square may have lost digits that count. Scaling by `UP` or `DOWN` brings
// any sum that is too small or too large into range.
#define LEAST_float 0x1p-100f
#define UP_float 0x1p100f
#define DOWN_float 0x1p-66f
#define LEAST_double 0x1p-960
#define UP_double 0x1p600
#define DOWN_double 0x1p-514

#define GEOMETRY(n, real)                                                                     \
    HELPER real squares(real##n p) {                                                          \
        real sum = p.x * p.x;                                                                 \
        _Pragma("unroll") for (int i = 1; i < n; i++) sum = p[i] * p[i] + sum;                \
        return sum;                                                                           \
    }                                                                                         \
    BUILTIN real length(real##n p) {                                                          \
        real sum = squares(p);                                                                \
        if (UNLIKELY(sum < LEAST_##real || sum == INFINITY)) {                                \
            bool is_small = sum < 1;                                                          \
            sum = squares(p * (is_small ? UP_##real : DOWN_##real));                          \
            return sqrt(sum) * (is_small ? 1 / UP_##real : 1 / DOWN_##real);                  \
        }                                                                                     \
        return __gantry_root(sum);                                                            \
    }                                                                                         \
    BUILTIN real distance(real##n p, real##n q) { return length(p - q); }                     \
    BUILTIN real##n normalize(real##n p) {                                                    \
        real sum = squares(p);                                                                \
        if (UNLIKELY(sum < LEAST_##real || sum == INFINITY)) {                                \
            p *= sum < 1 ? UP_##real : DOWN_##real;                                           \
            /* Beside an infinite component, the finite ones count as zeros. */               \
            if (squares(p) == INFINITY)                                                       \
                p = copysign(isinf(p) ? (real##n)1 : (real##n)0, p);                          \
            sum = squares(p);                                                                 \
            sum = sum == 0 ? 1 : sum;                                                         \
        }                                                                                     \
        return p * __gantry_inverse_root(sum);                                                \
    }

GEOMETRY(2, float)
GEOMETRY(3, float)
GEOMETRY(4, float)
GEOMETRY(2, double)
GEOMETRY(3, double)
GEOMETRY(4, double)
