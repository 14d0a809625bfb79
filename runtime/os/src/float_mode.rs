//! The floating-point environment: rounding, denormals, traps and exception flags.
//!
//! Both units matter. Kernels use SSE, but libgcc's conversions and `long double` use the x87.

use std::arch::asm;

/// Both round to nearest, keep denormals, and mask every exception.
const DEFAULT_MXCSR: u32 = 0x1f80;
const DEFAULT_X87_CONTROL: u16 = 0x37f;
const FLUSH_TO_ZERO: u32 = 1 << 15;
const DENORMALS_ARE_ZERO: u32 = 1 << 6;
/// The exception flags, in MXCSR and in the x87's status word.
const FLAGS: u32 = 0x3f;

/// Runs `body` in the default floating-point mode, then restores the thread's mode and SSE's flags.
#[inline]
pub fn with_default_float_mode<T>(body: impl FnOnce() -> T) -> T {
    let _restore = Saved::enter_default();
    call(body)
}

/// Makes SSE treat denormal inputs and results as zero, until [`with_default_float_mode`] returns.
///
/// # Safety
///
/// No Rust code does floating-point arithmetic on this thread before then.
pub unsafe fn flush_denormals() {
    write_mxcsr(DEFAULT_MXCSR | FLUSH_TO_ZERO | DENORMALS_ARE_ZERO);
}

/// Rust assumes that the mode never changes, so it could move inlined arithmetic across the change.
#[inline(never)]
fn call<T>(body: impl FnOnce() -> T) -> T {
    std::hint::black_box(body)()
}

struct Saved {
    mxcsr: u32,
    x87_control: u16,
    /// Reading these takes as long as all the rest, so they are kept only if they could trap.
    x87_flags: Option<u32>,
}

impl Saved {
    #[inline]
    fn enter_default() -> Self {
        let (mxcsr, x87_control) = (read_mxcsr(), read_x87_control());
        if mxcsr & !FLAGS != DEFAULT_MXCSR {
            write_mxcsr(DEFAULT_MXCSR);
        }
        let is_unusual = x87_control != DEFAULT_X87_CONTROL;
        let x87_flags = is_unusual.then(|| replace_x87(DEFAULT_X87_CONTROL, None));
        Self {
            mxcsr,
            x87_control,
            x87_flags,
        }
    }
}

impl Drop for Saved {
    #[inline]
    fn drop(&mut self) {
        write_mxcsr(self.mxcsr);
        if read_x87_control() != self.x87_control {
            replace_x87(self.x87_control, self.x87_flags);
        }
    }
}

#[inline]
fn read_mxcsr() -> u32 {
    let mut value = 0;
    // SAFETY: this writes only `value`.
    unsafe { asm!("stmxcsr [{}]", in(reg) &mut value, options(nostack)) };
    value
}

#[inline]
fn write_mxcsr(value: u32) {
    // SAFETY: the value is the default that Rust code assumes, the one that the thread came with, or
    // one that only a kernel will use.
    unsafe { asm!("ldmxcsr [{}]", in(reg) &value, options(nostack)) };
}

#[inline]
fn read_x87_control() -> u16 {
    let mut value = 0;
    // SAFETY: this writes only `value`.
    unsafe { asm!("fnstcw [{}]", in(reg) &mut value, options(nostack)) };
    value
}

/// Sets the control word, and the flags if they are given. Returns the earlier flags.
///
/// `fldcw` would be shorter, but it cannot set the flags, and it raises a pending exception.
#[cold]
fn replace_x87(control: u16, flags: Option<u32>) -> u32 {
    /// What `fnstenv` stores.
    #[derive(Default)]
    #[repr(C)]
    struct Environment {
        control: u32,
        status: u32,
        rest: [u32; 5],
    }

    let mut environment = Environment::default();
    // SAFETY: this writes only `environment`, and masks the exceptions until it is loaded again.
    unsafe { asm!("fnstenv [{}]", in(reg) &mut environment, options(nostack)) };
    let earlier = environment.status & FLAGS;
    environment.control = control.into();
    environment.status = environment.status & !FLAGS | flags.unwrap_or(earlier);
    // SAFETY: as for `write_mxcsr`, and the register stack is as it was.
    unsafe { asm!("fldenv [{}]", in(reg) &environment, options(nostack)) };
    earlier
}
