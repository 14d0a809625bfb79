//! Standing in front of a function without adding a frame, so that it still sees its real caller.

/// A call that has been intercepted, as its trampoline has laid it out on the stack.
#[repr(C)]
pub(crate) struct Call {
    /// The first six.
    pub(crate) arguments: [usize; 6],
    _vector_count: usize,
    pub(crate) return_address: usize,
    /// It means something only if the function has that many.
    pub(crate) seventh_argument: usize,
}

/// Exports `$name`, which lets `$hook` change the arguments and then jumps to what that returns.
/// This also serves a function with a variable number of arguments.
macro_rules! intercept {
    ($($name:ident => $hook:ident,)*) => {$(
        #[unsafe(no_mangle)]
        #[unsafe(naked)]
        extern "C" fn $name() {
            std::arch::naked_asm!(
                "push rax; push r9; push r8; push rcx; push rdx; push rsi; push rdi",
                "mov rdi, rsp",
                "call {hook}",
                "mov r11, rax",
                "pop rdi; pop rsi; pop rdx; pop rcx; pop r8; pop r9; pop rax",
                "jmp r11",
                hook = sym $hook,
            )
        }
    )*};
}

pub(crate) use intercept;
