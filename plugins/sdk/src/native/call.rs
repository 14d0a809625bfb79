//! Running machine code on the current thread, whoever owns that thread.

use std::arch::asm;
use std::cell::Cell;

use crate::abi::GANTRY_OBJECT_STACK_BYTES;

const INTEGER_REGISTERS: usize = 6;

/// Whether a kernel fits on what is left of this thread's stack. A coroutine's never does.
pub fn has_stack_for_kernel() -> bool {
    thread_local! {
        static BOUNDS: Cell<Option<(usize, usize)>> = const { Cell::new(None) };
    }
    let (low, high) = BOUNDS.get().unwrap_or_else(gantry_os::stack_bounds);
    BOUNDS.set(Some((low, high)));
    let here = std::ptr::from_ref(std::hint::black_box(&low)) as usize;
    (low + 2 * GANTRY_OBJECT_STACK_BYTES..high).contains(&here)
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

#[cfg(test)]
mod tests {
    use super::*;

    extern "C" fn store(
        out: *mut [u64; 8],
        a: u64,
        b: u64,
        c: u64,
        d: u64,
        e: u64,
        f: u64,
        g: u64,
        h: u64,
    ) {
        // SAFETY: the test passes an array.
        unsafe { out.write([a, b, c, d, e, f, g, h]) };
    }

    #[test]
    fn passes_parameters_in_registers_and_on_the_stack() {
        let mut seen = [0u64; 8];
        let words = [seen.as_mut_ptr() as u64, 1, 2, 3, 4, 5, 6, 7, 8];
        // SAFETY: `store` takes nine such parameters.
        unsafe { call_with_words(store as *const () as u64, &words) };
        assert_eq!(seen, [1, 2, 3, 4, 5, 6, 7, 8]);
    }
}
