use object::elf::{
    R_X86_64_64, R_X86_64_GOTPCREL, R_X86_64_GOTPCRELX, R_X86_64_PC32, R_X86_64_PC64,
    R_X86_64_PLT32, R_X86_64_REX_GOTPCRELX,
};

use super::{Target, field, narrow};
use crate::Error;

/// `jmp *-14(%rip)`: jumps to the address in the eight bytes before it.
pub(crate) const JUMP_THROUGH_SLOT: &[u8] = &[0xff, 0x25, 0xf2, 0xff, 0xff, 0xff];

pub(crate) fn target_of(kind: u32) -> Result<Target, Error> {
    match kind {
        R_X86_64_64 | R_X86_64_PC64 => Ok(Target::Symbol),
        R_X86_64_PC32 | R_X86_64_PLT32 => Ok(Target::Code),
        R_X86_64_GOTPCREL | R_X86_64_GOTPCRELX | R_X86_64_REX_GOTPCRELX => Ok(Target::Slot),
        unknown => Err(Error::UnknownRelocation(unknown)),
    }
}

/// Makes `place`, which will lie at `address`, lead to `target`.
pub(crate) fn patch(kind: u32, place: &mut [u8], address: i64, target: i64) -> Result<(), Error> {
    let distance = target.wrapping_sub(address);
    match kind {
        R_X86_64_64 => *field(place)? = target.to_le_bytes(),
        R_X86_64_PC64 => *field(place)? = distance.to_le_bytes(),
        _ => *field(place)? = narrow(distance, 32)?.to_le_bytes(),
    }
    Ok(())
}
