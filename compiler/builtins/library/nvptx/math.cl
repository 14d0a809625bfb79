// Math on the GPU's special function unit.
#include "common.h"

#define INSTRUCTION __attribute__((const))
// Within 2 ulp. The `flushing` forms treat denormals as zero, and are three instructions shorter.
INSTRUCTION float fast_exp2(float) __asm__("llvm.nvvm.ex2.approx.f32");
INSTRUCTION float flushing_exp2(float) __asm__("llvm.nvvm.ex2.approx.ftz.f32");
INSTRUCTION float fast_rsqrt(float) __asm__("llvm.nvvm.rsqrt.approx.f");
INSTRUCTION float flushing_rsqrt(float) __asm__("llvm.nvvm.rsqrt.approx.ftz.f");
INSTRUCTION float flushing_sqrt(float) __asm__("llvm.nvvm.sqrt.approx.ftz.f");
INSTRUCTION float flushing_reciprocal(float) __asm__("llvm.nvvm.rcp.approx.ftz.f");
// These have a small absolute error, but not a small relative one.
INSTRUCTION float rough_log2(float) __asm__("llvm.nvvm.lg2.approx.ftz.f");
INSTRUCTION float rough_sin(float) __asm__("llvm.nvvm.sin.approx.ftz.f");
INSTRUCTION float rough_cos(float) __asm__("llvm.nvvm.cos.approx.ftz.f");

BUILTIN float rsqrt(float x) { return fast_rsqrt(x); }
BUILTIN float exp2(float x) { return fast_exp2(x); }

BUILTIN float __gantry_quotient(float top, float bottom) {
    float inverse = flushing_reciprocal(bottom), rough = top * inverse;
    return fma(fma(-rough, bottom, top), inverse, rough);
}

BUILTIN float __gantry_root(float x) { return flushing_sqrt(x); }
BUILTIN float __gantry_inverse_root(float x) { return flushing_rsqrt(x); }

// The exact product, without a conversion, which takes several times as long.
BUILTIN float __gantry_steps(ushort count, float step) {
    return fma(as_float(as_uint(0x1p23f) | count), step, -0x1p23f * step);
}

// 2^n 2^f, where n stops at the limits of a normal number and f takes up the rest.
BUILTIN float exp(float x) {
    const float shifter = 0x1.8p23f + 127, log2_e_low = 0x1.4ae0cp-26f;
    float shifted = fma(fmin(fmax(x, -87.0f), 88.0f), M_LOG2E_F, shifter);
    float f = fma(x, log2_e_low, fma(x, M_LOG2E_F, shifter - shifted));
    return flushing_exp2(f) * as_float(as_uint(shifted) << 23);
}

BUILTIN float native_sin(float x) { return rough_sin(x); }
BUILTIN float native_cos(float x) { return rough_cos(x); }
BUILTIN float native_tan(float x) { return rough_sin(x) * flushing_reciprocal(rough_cos(x)); }
BUILTIN float native_exp(float x) { return flushing_exp2(x * M_LOG2E_F); }
BUILTIN float native_exp2(float x) { return flushing_exp2(x); }
BUILTIN float native_exp10(float x) { return flushing_exp2(x * (M_LN10_F * M_LOG2E_F)); }
BUILTIN float native_log(float x) { return rough_log2(x) * M_LN2_F; }
BUILTIN float native_log2(float x) { return rough_log2(x); }
BUILTIN float native_log10(float x) { return rough_log2(x) * (M_LN2_F * M_LOG10E_F); }
BUILTIN float native_powr(float x, float y) { return flushing_exp2(y * rough_log2(x)); }
BUILTIN float native_sqrt(float x) { return flushing_sqrt(x); }
BUILTIN float native_rsqrt(float x) { return flushing_rsqrt(x); }
BUILTIN float native_recip(float x) { return flushing_reciprocal(x); }
BUILTIN float native_divide(float x, float y) { return x * flushing_reciprocal(y); }

BUILTIN float half_rsqrt(float x) { return fast_rsqrt(x); }
