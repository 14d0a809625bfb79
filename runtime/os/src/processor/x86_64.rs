use std::arch::asm;
use std::arch::x86_64::{__m128i, _mm_sfence, _mm_stream_si128};

/// What Gantry calls the least that every such processor has.
pub const ARCHITECTURE: &str = "x86-64";
pub const ELF_MACHINE: u16 = libc::EM_X86_64;

const INTEGER_REGISTERS: usize = 6;
const LINE_BYTES: usize = 64;

/// Both round to nearest, keep denormals, and mask every exception.
const DEFAULT_MXCSR: u32 = 0x1f80;
const DEFAULT_X87_CONTROL: u16 = 0x37f;
const FLUSH_TO_ZERO: u32 = 1 << 15;
const DENORMALS_ARE_ZERO: u32 = 1 << 6;
/// The exception flags, in MXCSR and in the x87's status word.
const FLAGS: u32 = 0x3f;

/// Both units matter. Kernels use SSE, but libgcc's conversions and `long double` use the x87.
pub(crate) struct SavedFloatMode {
    mxcsr: u32,
    x87_control: u16,
    /// Reading these takes as long as all the rest, so they are kept only if they could trap.
    x87_flags: Option<u32>,
}

impl SavedFloatMode {
    #[inline]
    pub(crate) fn enter_default() -> Self {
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

impl Drop for SavedFloatMode {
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

pub(crate) fn set_flushing_float_mode() {
    write_mxcsr(DEFAULT_MXCSR | FLUSH_TO_ZERO | DENORMALS_ARE_ZERO);
}

/// Calls a C function with any number of parameters of integer class.
///
/// # Safety
///
/// `address` is such a function, and it is sound to call with these values.
pub unsafe fn call_with_words(address: u64, words: &[u64]) {
    let register = |index: usize| words.get(index).copied().unwrap_or(0);
    let on_stack = words.get(INTEGER_REGISTERS..).unwrap_or_default();
    // SAFETY: this follows the System V convention, and restores the stack pointer.
    unsafe {
        asm!(
            "mov r12, rsp",
            // The stack must be aligned to 16 bytes at the call.
            "test r11, 1",
            "jz 2f",
            "push rax",
            "2:",
            "test r11, r11",
            "jz 3f",
            "push qword ptr [r10 + r11 * 8 - 8]",
            "dec r11",
            "jmp 2b",
            "3:",
            "call rax",
            "mov rsp, r12",
            in("rax") address,
            in("r10") on_stack.as_ptr(),
            in("r11") on_stack.len(),
            in("rdi") register(0),
            in("rsi") register(1),
            in("rdx") register(2),
            in("rcx") register(3),
            in("r8") register(4),
            in("r9") register(5),
            out("r12") _,
            clobber_abi("C"),
        );
    }
}

/// Copies with stores that go straight to memory.
///
/// # Safety
///
/// Both sides have `length` valid bytes, and do not overlap.
pub unsafe fn copy_past_caches(from: *const u8, to: *mut u8, length: usize) {
    let head = to.align_offset(LINE_BYTES).min(length);
    let tail = length - (length - head) % LINE_BYTES;
    // SAFETY: every access is within `length`, and the streaming stores are aligned and fenced.
    unsafe {
        to.copy_from_nonoverlapping(from, head);
        for at in (head..tail).step_by(LINE_BYTES) {
            let line = from.add(at).cast::<[__m128i; 4]>().read_unaligned();
            for (index, quarter) in line.into_iter().enumerate() {
                _mm_stream_si128(to.add(at).cast::<__m128i>().add(index), quarter);
            }
        }
        _mm_sfence();
        to.add(tail)
            .copy_from_nonoverlapping(from.add(tail), length - tail);
    }
}

/// Lets new code run. This processor's caches see to that themselves.
pub fn publish_code(_addresses: std::ops::Range<usize>) {}
