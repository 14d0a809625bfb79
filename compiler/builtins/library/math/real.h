// Tools for the type `real`, which float.cl and double.cl each define.

#define SIGN_BIT ((bits)1 << (8 * sizeof(bits) - 1))
#define LOG2_E REAL(1.4426950408889634074)
#define LOG10_E REAL(0.43429448190325182765)
#define LOG2_10 REAL(3.3219280948873623479)
#define LN2 REAL(0.69314718055994530942)
#define LN10 REAL(2.3025850929940456840)
#define INVERSE_PI REAL(0.31830988618379067154)

// Unlike clamp, this keeps a NaN.
HELPER real bound(real x, real lowest, real highest) {
    x = x < lowest ? lowest : x;
    return x > highest ? highest : x;
}

HELPER real negate_if(bool condition, real x) { return AS_REAL(AS_BITS(x) ^ (condition ? SIGN_BIT : 0)); }

HELPER real flip_sign_by(real sign, real x) { return AS_REAL(AS_BITS(x) ^ (AS_BITS(sign) & SIGN_BIT)); }

// A whole number, in both its forms.
typedef struct {
    real value;
    bits integer;
} Whole;

// The whole number nearest to x * y + z, which must be small. Adding a number whose last place is
// worth 1 does the rounding, and leaves the integer in the low bits.
HELPER Whole nearest(real x, real y, real z) {
    const real shifter = (real)((bits)3 << (FRACTION_BITS - 1));
    real shifted = z == 0 ? x * y + shifter : (x * y + z) + shifter;
    return (Whole){shifted - shifter, AS_BITS(shifted) - AS_BITS(shifter)};
}

HELPER real two_to_the(bits n) { return AS_REAL((n + EXPONENT_BIAS) << FRACTION_BITS); }

// x * 2^n, in two steps so that the result may be denormal or overflow.
HELPER real scale(real x, bits n) { return x * two_to_the(n >> 1) * two_to_the(n - (n >> 1)); }

// An unevaluated sum, with nearly twice the precision of `real`.
typedef struct {
    real high, low;
} Wide;

HELPER Wide widen(real x) { return (Wide){x, REAL(-0.0)}; }

// a + b, where a is zero or |a| >= |b|.
HELPER Wide add_smaller(Wide a, Wide b) {
    real high = a.high + b.high;
    return (Wide){high, (a.high - high) + b.high + (a.low + b.low)};
}

HELPER Wide multiply(Wide a, Wide b) {
    real high = a.high * b.high;
    return (Wide){high, a.low * b.high + (a.high * b.low + fma(a.high, b.high, -high))};
}

// For |r| <= pi / 4.
HELPER real small_sine(real r) { return (r * r * r) * sine_series(r * r) + r; }

HELPER real small_cosine(real r) { return (r * r) * cosine_series(r * r) + 1; }
