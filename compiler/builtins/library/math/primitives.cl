// Steps of the other functions, apart from them so that a target can replace them.
#include "common.h"

BUILTIN float __gantry_quotient(float top, float bottom) { return top / bottom; }
BUILTIN float __gantry_root(float x) { return sqrt(x); }
BUILTIN float __gantry_inverse_root(float x) { return 1 / sqrt(x); }
BUILTIN float __gantry_steps(ushort count, float step) { return count * step; }
