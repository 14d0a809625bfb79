//! The way from a trampoline into Rust.

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::site::{Action, Site};

/// The program's stack pointer lies this far above a trampoline's, when that calls its stub: the red
/// zone, and two saved registers.
const TRAMPOLINE_FRAME_BYTES: u64 = 128 + 16;
const REGISTER_ARGUMENTS: usize = 6;
/// More than any function with a hook takes.
const STACK_ARGUMENTS: usize = 24;

/// Stands in for a function whose arguments and result are integers or pointers.
pub type Hook = fn(&Call) -> usize;

#[derive(Clone)]
pub struct Call {
    /// Those past the function's own hold anything.
    pub arguments: [usize; REGISTER_ARGUMENTS + STACK_ARGUMENTS],
    pub(crate) site: &'static Site,
    /// The caller's stack pointer.
    pub(crate) stack: u64,
    function: usize,
}

impl Call {
    /// Calls the function that the program meant.
    #[rustfmt::skip]
    pub fn forward(&self) -> usize {
        type Function = unsafe extern "C-unwind" fn(usize, ...) -> usize;
        let a = &self.arguments;
        // SAFETY: these are the program's own arguments, and a callee ignores further ones.
        unsafe {
            std::mem::transmute::<usize, Function>(self.function)(
                a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9],
                a[10], a[11], a[12], a[13], a[14], a[15], a[16], a[17], a[18], a[19],
                a[20], a[21], a[22], a[23], a[24], a[25], a[26], a[27], a[28], a[29],
            )
        }
    }
}

pub(super) fn address_for(action: Action) -> usize {
    match action {
        Action::Call { .. } => call_stub as *const () as usize,
        _ => check_stub as *const () as usize,
    }
}

/// Takes the address in `rdi` and the site in `rsi`, and changes no other register and no flag.
#[unsafe(naked)]
extern "C" fn check_stub() {
    #[cfg(target_arch = "x86_64")]
    std::arch::naked_asm!(
        "push rax; lahf; seto al",
        "push rdi; sub rdi, [rsi + {first}]; cmp rdi, [rsi + {count}]; pop rdi",
        "jae 3f",
        "2: add al, 127; sahf; pop rax; ret",
        "3: push rax; push rbx; push rcx; push rdx; push r8; push r9; push r10; push r11",
        // The x87, SSE, AVX and AVX-512 registers take 2,688 bytes. The header must start as zeros.
        "mov rbx, rsp; sub rsp, 2688; and rsp, -64; xor edx, edx",
        ".irp offset, 512, 520, 528, 536, 544, 552, 560, 568",
        "mov [rsp + \\offset], rdx",
        ".endr",
        "mov eax, 0xe7; xsave [rsp]",
        "mov rdx, rcx; lea rcx, [rbx + 80 + {frame}]; call {ask}",
        "mov eax, 0xe7; xor edx, edx; xrstor [rsp]; mov rsp, rbx",
        "pop r11; pop r10; pop r9; pop r8; pop rdx; pop rcx; pop rbx; pop rax",
        "jmp 2b",
        first = const std::mem::offset_of!(Site, first_passing),
        count = const std::mem::offset_of!(Site, passing_count),
        frame = const TRAMPOLINE_FRAME_BYTES,
        ask = sym ask,
    );
    #[cfg(target_arch = "aarch64")]
    std::arch::naked_asm!("udf {}", "b {}", const TRAMPOLINE_FRAME_BYTES, sym ask);
}

extern "C" fn ask(address: u64, site: &'static Site, count: u64, stack: u64) {
    keeping_errno(|| match site.action {
        Action::Access(access) if access.is_repeated => {
            let size = access.size.saturating_mul(count);
            crate::memory::check(site, address, super::Access { size, ..access }, stack);
        }
        Action::Access(access) => crate::memory::check(site, address, access, stack),
        _ => _ = crate::with_memory(|memory| memory.release(address)),
    });
}

/// The program may be between a system call and its look at the error.
pub(crate) fn keeping_errno(body: impl FnOnce()) {
    // SAFETY: it is this thread's own variable.
    unsafe {
        let errno = *libc::__errno_location();
        let _ = catch_unwind(AssertUnwindSafe(body));
        *libc::__errno_location() = errno;
    }
}

/// Is entered like the function that the program calls, with the site in `r11`.
#[unsafe(naked)]
extern "C" fn call_stub() {
    #[cfg(target_arch = "x86_64")]
    std::arch::naked_asm!(
        ".cfi_startproc",
        "push rax; push r9; push r8; push rcx; push rdx; push rsi; push rdi",
        ".cfi_adjust_cfa_offset 56",
        "mov rdi, r11; mov rsi, rsp; lea rdx, [rsp + 64]; call {}",
        "add rsp, 56",
        ".cfi_adjust_cfa_offset -56",
        "ret",
        ".cfi_endproc",
        sym enter_hook,
    );
    #[cfg(target_arch = "aarch64")]
    std::arch::naked_asm!("udf 0", "b {}", sym enter_hook);
}

/// `catch_unwind` would stop the program's exceptions too.
struct AbortOnPanic;

impl Drop for AbortOnPanic {
    fn drop(&mut self) {
        if std::thread::panicking() {
            std::process::abort();
        }
    }
}

/// The program's own exceptions pass through, such as `std::bad_alloc`.
unsafe extern "C-unwind" fn enter_hook(
    site: &'static Site,
    registers: &[usize; REGISTER_ARGUMENTS],
    stack: *const usize,
) -> usize {
    let _no_panic = AbortOnPanic;
    let Action::Call { hook, slot } = site.action else {
        std::process::abort()
    };
    // SAFETY: the slot is the program's, and every stack has that many words above a program's frame.
    let (function, arguments) = unsafe {
        let argument = |index: usize| match index.checked_sub(REGISTER_ARGUMENTS) {
            Some(index) => stack.add(index).read_volatile(),
            None => registers[index],
        };
        (*(slot as *const usize), std::array::from_fn(argument))
    };
    hook(&Call {
        arguments,
        site,
        stack: stack as u64,
        function,
    })
}
