//! The floating-point environment: rounding, denormals, traps and exception flags.
//!
//! Both units matter. Kernels use SSE, but libgcc's conversions and `long double` use the x87.

use std::arch::asm;

/// Both round to nearest, keep denormals, and mask every exception.
const DEFAULT_MXCSR: u32 = 0x1f80;
const DEFAULT_X87_CONTROL: u16 = 0x37f;
/// The exception flags, in MXCSR and in the x87's status word.
const FLAGS: u16 = 0x3f;

/// Runs `body` in the default floating-point mode, then restores the thread's mode and its flags.
#[inline]
pub fn with_default_float_mode<T>(body: impl FnOnce() -> T) -> T {
    let _restore = Saved::enter_default();
    call(body)
}

/// Rust assumes that the mode never changes, so it could move inlined arithmetic across the change.
#[inline(never)]
fn call<T>(body: impl FnOnce() -> T) -> T {
    std::hint::black_box(body)()
}

struct Saved {
    mxcsr: u32,
    x87: X87,
}

// Reading these registers takes a few cycles and writing them takes many, so they are written only
// if they differ.
impl Saved {
    #[inline]
    fn enter_default() -> Self {
        let (mxcsr, x87) = (read_mxcsr(), X87::read());
        if mxcsr & !u32::from(FLAGS) != DEFAULT_MXCSR {
            write_mxcsr(DEFAULT_MXCSR);
        }
        if x87.control != DEFAULT_X87_CONTROL {
            X87::DEFAULT.write();
        }
        Self { mxcsr, x87 }
    }
}

impl Drop for Saved {
    #[inline]
    fn drop(&mut self) {
        if read_mxcsr() != self.mxcsr {
            write_mxcsr(self.mxcsr);
        }
        if X87::read() != self.x87 {
            self.x87.write();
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

fn write_mxcsr(value: u32) {
    // SAFETY: the value is the default that Rust code assumes, or the one that the thread came with.
    unsafe { asm!("ldmxcsr [{}]", in(reg) &value, options(nostack)) };
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct X87 {
    control: u16,
    flags: u16,
}

impl X87 {
    const DEFAULT: Self = Self {
        control: DEFAULT_X87_CONTROL,
        flags: 0,
    };

    #[inline]
    fn read() -> Self {
        let mut control: u16 = 0;
        let status: u16;
        // SAFETY: this writes only the two variables.
        unsafe {
            asm!("fnstcw [{}]", "fnstsw ax", in(reg) &mut control, out("ax") status, options(nostack));
        }
        Self {
            control,
            flags: status & FLAGS,
        }
    }

    /// `fldcw` would be shorter, but it cannot set the flags, and it raises a pending exception.
    #[cold]
    fn write(self) {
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
        environment.control = self.control.into();
        environment.status = environment.status & !u32::from(FLAGS) | u32::from(self.flags);
        // SAFETY: as for `write_mxcsr`, and the register stack is as it was.
        unsafe { asm!("fldenv [{}]", in(reg) &environment, options(nostack)) };
    }
}
