// See raw.h. A value need not be aligned, and may lie across an edge.
#include "image/raw.h"

HELPER long row_bytes(Image image) { return (long)image->width * __gantry_pixel_bytes(image); }

HELPER global uchar *address(Image image, long x, long y) { return image->pixels + y * image->row_pitch + x; }

HELPER bool leaves(Image image, long x, long y, long bytes) {
    return (x < 0) | (x + bytes > row_bytes(image)) | (y < 0) | (y >= image->height);
}

HELPER uchar read_clamped(Image image, long x, long y) {
    long size = __gantry_pixel_bytes(image);
    long pixel = clamp(x & -size, 0l, row_bytes(image) - size);
    return *address(image, pixel + (x & (size - 1)), clamp(y, 0l, image->height - 1l));
}

#define DEFINE(type)                                                       \
    typedef type __attribute__((aligned(1))) unaligned_##type;             \
    type __gantry_read_##type(Image image, long x, long y) {               \
        if (UNLIKELY(leaves(image, x, y, sizeof(type)))) {                 \
            ulong bytes = 0;                                               \
            _Pragma("nounroll") for (uint i = 0; i < sizeof(type); i++)    \
                bytes |= (ulong)read_clamped(image, x + i, y) << 8 * i;    \
            return bytes;                                                  \
        }                                                                  \
        return *(global unaligned_##type *)address(image, x, y);           \
    }                                                                      \
    void __gantry_write_##type(Image image, long x, long y, type value) {  \
        if (UNLIKELY(leaves(image, x, y, sizeof(type)))) {                 \
            _Pragma("nounroll") for (uint i = 0; i < sizeof(type); i++)    \
                if (!leaves(image, x + i, y, 1))                           \
                    *address(image, x + i, y) = (ulong)value >> 8 * i;     \
            return;                                                        \
        }                                                                  \
        *(global unaligned_##type *)address(image, x, y) = value;          \
    }
FOR_RAW_TYPES(DEFINE)
