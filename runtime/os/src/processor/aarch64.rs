use std::arch::asm;
use std::ops::Range;

/// What Gantry calls the least that every such processor has.
pub const ARCHITECTURE: &str = "aarch64";
pub const ELF_MACHINE: u16 = libc::EM_AARCH64;

const INTEGER_REGISTERS: usize = 8;

/// It rounds to nearest, keeps denormals, and traps nothing.
const DEFAULT_FPCR: u64 = 0;
const FLUSH_TO_ZERO: u64 = 1 << 24;

pub(crate) struct SavedFloatMode {
    control: u64,
    flags: u64,
}

impl SavedFloatMode {
    #[inline]
    pub(crate) fn enter_default() -> Self {
        let flags;
        // SAFETY: this only reads a register.
        unsafe { asm!("mrs {}, fpsr", out(reg) flags, options(nostack)) };
        Self {
            control: replace_fpcr(DEFAULT_FPCR),
            flags,
        }
    }
}

impl Drop for SavedFloatMode {
    #[inline]
    fn drop(&mut self) {
        replace_fpcr(self.control);
        // SAFETY: the thread came with these flags.
        unsafe { asm!("msr fpsr, {}", in(reg) self.flags, options(nostack)) };
    }
}

pub(crate) fn set_flushing_float_mode() {
    replace_fpcr(DEFAULT_FPCR | FLUSH_TO_ZERO);
}

/// Writing the register drains the pipeline, so that is done only for a change.
#[inline]
fn replace_fpcr(value: u64) -> u64 {
    let earlier;
    // SAFETY: the value is the default that Rust code assumes, the one that the thread came with, or
    // one that only a kernel will use.
    unsafe {
        asm!("mrs {}, fpcr", out(reg) earlier, options(nostack));
        if earlier != value {
            asm!("msr fpcr, {}", in(reg) value, options(nostack));
        }
    }
    earlier
}

/// Calls a C function with any number of parameters of integer class.
///
/// # Safety
///
/// `address` is such a function, and it is sound to call with these values.
pub unsafe fn call_with_words(address: u64, words: &[u64]) {
    let register = |index: usize| words.get(index).copied().unwrap_or(0);
    let on_stack = words.get(INTEGER_REGISTERS..).unwrap_or_default();
    // SAFETY: this follows the procedure call standard, and restores the stack pointer.
    unsafe {
        asm!(
            "mov x20, sp",
            "sub sp, sp, x12",
            "2:",
            "cbz x11, 3f",
            "sub x11, x11, 1",
            "ldr x12, [x10, x11, lsl 3]",
            "str x12, [sp, x11, lsl 3]",
            "b 2b",
            "3:",
            "blr x9",
            "mov sp, x20",
            in("x9") address,
            in("x10") on_stack.as_ptr(),
            in("x11") on_stack.len(),
            in("x12") size_of_val(on_stack).next_multiple_of(16),
            in("x0") register(0),
            in("x1") register(1),
            in("x2") register(2),
            in("x3") register(3),
            in("x4") register(4),
            in("x5") register(5),
            in("x6") register(6),
            in("x7") register(7),
            out("x20") _,
            clobber_abi("C"),
        );
    }
}

/// Copies without filling the caches. These cores notice a long run of stores, and do that themselves.
///
/// # Safety
///
/// Both sides have `length` valid bytes, and do not overlap.
pub unsafe fn copy_past_caches(from: *const u8, to: *mut u8, length: usize) {
    // SAFETY: the caller's promise.
    unsafe { to.copy_from_nonoverlapping(from, length) };
}

/// Lets new code run: the instruction caches do not see stores.
pub fn publish_code(addresses: Range<usize>) {
    unsafe extern "C" {
        fn __clear_cache(start: usize, end: usize);
    }
    // SAFETY: it changes no memory.
    unsafe { __clear_cache(addresses.start, addresses.end) };
}
