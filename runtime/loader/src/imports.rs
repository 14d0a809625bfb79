//! The library functions that a code generator may call without being asked to.

use std::mem::ManuallyDrop;

use libloading::Library;

const MEMORY: &[&str] = &["memcpy", "memmove", "memset", "memcmp", "bcmp"];

/// Each also with the suffix `f`. Older instruction sets have no rounding or fused multiply-add.
const MATH: &[&str] = &[
    "ceil",
    "floor",
    "trunc",
    "rint",
    "nearbyint",
    "round",
    "roundeven",
    "fma",
    "fmod",
    "fmin",
    "fmax",
    "ldexp",
    "frexp",
    "sqrt",
    "sin",
    "cos",
    "tan",
    "sincos",
    "exp",
    "exp2",
    "exp10",
    "log",
    "log2",
    "log10",
    "pow",
];

/// Rust's library has these, and the libgcc of an older system lacks those for `half`.
macro_rules! compiler_support {
    ($($name:ident)*) => {
        fn compiler_support(name: &str) -> Option<usize> {
            unsafe extern "C" {
                $(fn $name();)*
            }
            match name {
                $(stringify!($name) => Some($name as *const () as usize),)*
                _ => None,
            }
        }
    };
}

compiler_support! {
    __extendhfsf2 __extendhfdf2 __truncsfhf2 __truncdfhf2 __powisf2 __powidf2
    __divti3 __udivti3 __modti3 __umodti3
}

/// The address of `name`, if objects may import it. Anything else is an undefined symbol, so that
/// a kernel's missing function never binds to one of the application's by chance.
pub(crate) fn find(name: &str) -> Option<usize> {
    let is_math = |name: &str| MATH.contains(&name);
    let library = if MEMORY.contains(&name) {
        "libc.so.6"
    } else if is_math(name) || name.strip_suffix('f').is_some_and(is_math) {
        "libm.so.6"
    } else {
        return compiler_support(name);
    };
    // SAFETY: these system libraries are safe to load, and stay loaded because they are never closed.
    let library = ManuallyDrop::new(unsafe { Library::new(library) }.ok()?);
    // SAFETY: any symbol can be read as an address.
    let address = unsafe { library.get::<usize>(name.as_bytes()) }.ok()?;
    Some(*address)
}
