// Division for the other math functions, apart from them so that a target can replace it.
#include "common.h"

BUILTIN float __gantry_quotient(float top, float bottom) { return top / bottom; }
