//! The exported functions. Each one's safety rests on clang, or on the program, passing what the
//! OpenMP specification or LLVM's offload interface prescribes.

/// Exports functions with the symbol version that programs expect, behind a panic guard.
macro_rules! export {
    ($($(#[$meta:meta])* fn $name:ident($($argument:ident: $type:ty),* $(,)?) $(-> $result:ty)? $body:block)*) => {$(
        $(#[$meta])*
        #[allow(clippy::too_many_arguments)]
        unsafe fn $name($($argument: $type),*) $(-> $result)? $body

        // A shell that nothing here calls: the optimiser cannot move a versioned symbol.
        const _: () = {
            #[unsafe(export_name = stringify!($name))]
            unsafe extern "C" fn shell($($argument: $type),*) $(-> $result)? {
                // SAFETY: see the module's comment.
                crate::failure::guard(stringify!($name), || unsafe { $name($($argument),*) })
            }
        };
        #[cfg(not(test))]
        std::arch::global_asm!(concat!(
            ".symver ", stringify!($name), ", ", stringify!($name), "@@VERS1.0"
        ));
    )*};
}

mod constructs;
mod copies;
mod interop;
mod routines;
