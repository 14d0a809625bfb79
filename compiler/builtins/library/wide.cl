// Division and conversion of 128-bit integers, which `long long` is. Each function first tries 64
// bits, so that nothing else remains where a suffix such as `ULL` only widened a `ulong`.
#include "common.h"

typedef long long signed_wide;
typedef unsigned long long wide;

HELPER ulong high_half(wide x) { return x >> 64; }
HELPER bool fits_in_long(signed_wide x) { return x == (long)x; }
HELPER wide magnitude(signed_wide x) { return x < 0 ? -(wide)x : x; }
HELPER signed_wide with_sign(wide x, bool is_negative) { return is_negative ? -x : x; }

// Knuth's algorithm D, with digits of 32 bits. The quotient must fit in 64 bits.
HELPER ulong narrow_quotient(wide top, ulong bottom) {
    uint shift = clz(bottom);
    top <<= shift;
    bottom <<= shift;
    ulong rest = high_half(top), quotient = 0;
    for (int place = 32; place >= 0; place -= 32) {
        wide part = (wide)rest << 32 | (uint)((ulong)top >> place);
        ulong digit = min(rest / (bottom >> 32), (ulong)UINT_MAX);
        while ((wide)digit * bottom > part)
            digit--;
        rest = (ulong)part - digit * bottom;
        quotient = quotient << 32 | digit;
    }
    return quotient;
}

RARE wide full_quotient(wide top, wide bottom) {
    if (bottom == 0)
        return top;
    if (high_half(bottom) == 0) {
        ulong upper = high_half(top) / (ulong)bottom;
        wide rest = top - ((wide)(upper * (ulong)bottom) << 64);
        return (wide)upper << 64 | narrow_quotient(rest, bottom);
    }
    // The divisor's leading 64 bits give the quotient, or one more.
    uint shift = clz(high_half(bottom));
    ulong estimate = narrow_quotient(top >> 1, high_half(bottom << shift)) >> (63 - shift);
    estimate -= estimate != 0;
    return estimate + (top - estimate * bottom >= bottom);
}

wide __gantry_unsigned_wide_quotient(wide top, wide bottom) {
    if (UNLIKELY(high_half(top | bottom)))
        return full_quotient(top, bottom);
    return (ulong)top / (ulong)bottom;
}

wide __gantry_unsigned_wide_remainder(wide top, wide bottom) {
    if (UNLIKELY(high_half(top | bottom)))
        return top - full_quotient(top, bottom) * bottom;
    return (ulong)top % (ulong)bottom;
}

signed_wide __gantry_signed_wide_quotient(signed_wide top, signed_wide bottom) {
    wide quotient = __gantry_unsigned_wide_quotient(magnitude(top), magnitude(bottom));
    return with_sign(quotient, (top ^ bottom) < 0);
}

signed_wide __gantry_signed_wide_remainder(signed_wide top, signed_wide bottom) {
    return with_sign(__gantry_unsigned_wide_remainder(magnitude(top), magnitude(bottom)), top < 0);
}

// To a floating type, the leading 64 bits are converted. Their last is set if any lower bit is, so
// that they round as the whole does. From a floating type, the result saturates.
#define CONVERSIONS(real)                                                       \
    real __gantry_unsigned_wide_to_##real(wide x) {                             \
        if (high_half(x) == 0)                                                  \
            return (ulong)x;                                                    \
        uint shift = clz(high_half(x));                                         \
        ulong leading = high_half(x << shift) | ((ulong)(x << shift) != 0);     \
        return (real)leading * 2 * (real)(1UL << (63 - shift));                 \
    }                                                                           \
    real __gantry_signed_wide_to_##real(signed_wide x) {                        \
        if (fits_in_long(x))                                                    \
            return (long)x;                                                     \
        real size = __gantry_unsigned_wide_to_##real(magnitude(x));             \
        return x < 0 ? -size : size;                                            \
    }                                                                           \
    wide __gantry_unsigned_wide_from_##real(real x) {                           \
        if (x * 0x1p-64f >= 0x1p64f)                                            \
            return -1;                                                          \
        ulong high = convert_ulong_sat(x * 0x1p-64f);                           \
        return (wide)high << 64 | convert_ulong_sat(x - (real)high * 0x1p64f);  \
    }                                                                           \
    signed_wide __gantry_signed_wide_from_##real(real x) {                      \
        if (fabs(x) >= 0x1p127f)                                                \
            return ((wide)1 << 127) - (x > 0);                                  \
        return with_sign(__gantry_unsigned_wide_from_##real(fabs(x)), x < 0);   \
    }
CONVERSIONS(float)
CONVERSIONS(double)
