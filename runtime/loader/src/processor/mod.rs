//! What differs between the host's processors: relocations, and the jump in a symbol's slot.

#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
mod own;

pub(crate) use own::{JUMP_THROUGH_SLOT, patch, target_of};

use crate::Error;

/// What a relocation leads to.
pub(crate) enum Target {
    Symbol,
    /// The symbol, or its slot's jump if it is imported: a library may be too far away.
    Code,
    /// The slot that holds the symbol's address.
    Slot,
}

/// The start of `place`, which reaches to the end of its section.
fn field<const BYTES: usize>(place: &mut [u8]) -> Result<&mut [u8; BYTES], Error> {
    let outside = || Error::Malformed("a relocation lies outside its section".into());
    place.first_chunk_mut().ok_or_else(outside)
}

/// Checks that `value` fits in a signed field of `bits`.
fn narrow(value: i64, bits: u32) -> Result<u32, Error> {
    if !(-(1 << (bits - 1))..1 << (bits - 1)).contains(&value) {
        return Err(Error::Malformed("a displacement overflows".into()));
    }
    Ok(value as u32)
}
