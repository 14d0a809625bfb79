// Reads and writes the bytes of a 2D image, with no regard to its format.
#include "image/image.h"

#define FOR_RAW_TYPES(MACRO) MACRO(uchar) MACRO(ushort) MACRO(uint) MACRO(ulong)

// `x` counts bytes. Outside the image, the pixels at its edges repeat, and writes are dropped.
#define RAW_FUNCTIONS(type)                                  \
    type __gantry_read_##type(Image image, long x, long y); \
    void __gantry_write_##type(Image image, long x, long y, type value);
FOR_RAW_TYPES(RAW_FUNCTIONS)
