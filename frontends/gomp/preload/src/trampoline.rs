//! Standing in front of a function without adding a frame, so that it still sees its real caller.

/// A call that has been intercepted, as its trampoline has laid it out on the stack.
#[cfg(target_arch = "x86_64")]
#[repr(C)]
pub(crate) struct Call {
    /// The first six.
    pub(crate) arguments: [usize; 6],
    _vector_count: usize,
    pub(crate) return_address: usize,
    /// These mean something only if the function has that many.
    pub(crate) seventh_argument: usize,
    pub(crate) eighth_argument: usize,
    pub(crate) ninth_argument: usize,
}

#[cfg(target_arch = "aarch64")]
#[repr(C)]
pub(crate) struct Call {
    pub(crate) arguments: [usize; 6],
    pub(crate) seventh_argument: usize,
    pub(crate) eighth_argument: usize,
    _frame: usize,
    pub(crate) return_address: usize,
    pub(crate) ninth_argument: usize,
}

/// Exports `$name`, which lets `$hook` change the arguments and then jumps to what that returns.
/// This also serves a function with a variable number of arguments.
macro_rules! intercept {
    ($($name:ident => $hook:ident,)*) => {$(
        #[unsafe(no_mangle)]
        #[unsafe(naked)]
        extern "C" fn $name() {
            #[cfg(target_arch = "x86_64")]
            std::arch::naked_asm!(
                "push rax; push r9; push r8; push rcx; push rdx; push rsi; push rdi",
                "mov rdi, rsp",
                "call {hook}",
                "mov r11, rax",
                "pop rdi; pop rsi; pop rdx; pop rcx; pop r8; pop r9; pop rax",
                "jmp r11",
                hook = sym $hook,
            );
            #[cfg(target_arch = "aarch64")]
            std::arch::naked_asm!(
                "stp x0, x1, [sp, -80]!; stp x2, x3, [sp, 16]; stp x4, x5, [sp, 32]",
                "stp x6, x7, [sp, 48]; stp fp, lr, [sp, 64]",
                "mov x0, sp",
                "bl {hook}",
                "mov x16, x0",
                "ldp fp, lr, [sp, 64]; ldp x6, x7, [sp, 48]",
                "ldp x4, x5, [sp, 32]; ldp x2, x3, [sp, 16]; ldp x0, x1, [sp], 80",
                "br x16",
                hook = sym $hook,
            );
        }
    )*};
}

pub(crate) use intercept;
