//! Checks at compile time that an entry point suits its field of the dispatch table.
//!
//! The two function types cannot be equal, since an entry point has its own types for pointers and
//! callbacks. So they are compared as the calling convention sees them.

use super::UserPointer;

#[derive(Clone, Copy)]
pub(super) enum Passed {
    Nothing,
    Bits32,
    Bits64,
    Pointer,
}

/// A parameter or a result of a C function.
pub(super) trait CType {
    const PASSED: Passed;
}

macro_rules! passed_as {
    ($passed:ident: $($type:ty),*) => {
        $(impl CType for $type {
            const PASSED: Passed = Passed::$passed;
        })*
    };
}

passed_as!(Nothing: ());
passed_as!(Bits32: i32, u32);
passed_as!(Bits64: u64, usize);
passed_as!(Pointer: UserPointer);

impl<T> CType for *const T {
    const PASSED: Passed = Passed::Pointer;
}

impl<T> CType for *mut T {
    const PASSED: Passed = Passed::Pointer;
}

/// A callback.
impl<F> CType for Option<F> {
    const PASSED: Passed = {
        assert!(size_of::<Self>() == size_of::<fn()>());
        Passed::Pointer
    };
}

/// A pointer to a C function.
pub(super) trait Signature: Copy {
    const PARAMETERS: &[Passed];
    const RESULT: Passed;
}

/// Implements [`Signature`] for that many parameters, and for each smaller number.
macro_rules! signatures {
    ($($first:ident $($rest:ident)*)?) => {
        impl<R: CType, $($first: CType, $($rest: CType),*)?> Signature
            for unsafe extern "C" fn($($first, $($rest),*)?) -> R
        {
            const PARAMETERS: &[Passed] = &[$($first::PASSED, $($rest::PASSED),*)?];
            const RESULT: Passed = R::PASSED;
        }
        $(signatures!($($rest)*);)?
    };
}

signatures!(A B C D E F G H I J K L M N);

/// The value of a field that `function` implements.
pub(super) const fn serve<Ours: Signature, Field: Signature>(function: Ours) -> Option<Field> {
    assert!(
        Ours::PARAMETERS.len() == Field::PARAMETERS.len(),
        "the entry point has the wrong number of parameters"
    );
    refuse(function)
}

/// As [`serve`], for a function that only fails, and so may leave out the last parameters.
pub(super) const fn refuse<Ours: Signature, Field: Signature>(function: Ours) -> Option<Field> {
    let mut index = 0;
    while index < Ours::PARAMETERS.len() {
        assert!(
            Ours::PARAMETERS[index] as u8 == Field::PARAMETERS[index] as u8,
            "a parameter of the entry point has the wrong type"
        );
        index += 1;
    }
    assert!(
        matches!(Field::RESULT, Passed::Nothing) || Ours::RESULT as u8 == Field::RESULT as u8,
        "the entry point has the wrong type of result"
    );
    // SAFETY: both are function pointers. A C caller passes what the function takes, and may pass
    // more or ignore the result.
    Some(unsafe { std::mem::transmute_copy(&function) })
}
