use object::elf::{
    R_AARCH64_ABS64, R_AARCH64_ADD_ABS_LO12_NC, R_AARCH64_ADR_GOT_PAGE, R_AARCH64_ADR_PREL_PG_HI21,
    R_AARCH64_CALL26, R_AARCH64_JUMP26, R_AARCH64_LD64_GOT_LO12_NC, R_AARCH64_LDST8_ABS_LO12_NC,
    R_AARCH64_LDST16_ABS_LO12_NC, R_AARCH64_LDST32_ABS_LO12_NC, R_AARCH64_LDST64_ABS_LO12_NC,
    R_AARCH64_LDST128_ABS_LO12_NC, R_AARCH64_PREL32, R_AARCH64_PREL64,
};

use super::{Target, field, narrow};
use crate::Error;

/// `ldr x16, .-8` and `br x16`: jumps to the address in the eight bytes before them.
pub(crate) const JUMP_THROUGH_SLOT: &[u8] = &[0xd0, 0xff, 0xff, 0x58, 0x00, 0x02, 0x1f, 0xd6];

/// `adrp` counts in units of 4 KiB, whatever the size of a page.
const UNIT_BITS: u32 = 12;

pub(crate) fn target_of(kind: u32) -> Result<Target, Error> {
    Ok(match kind {
        R_AARCH64_CALL26 | R_AARCH64_JUMP26 => Target::Code,
        R_AARCH64_ADR_GOT_PAGE | R_AARCH64_LD64_GOT_LO12_NC => Target::Slot,
        _ => Target::Symbol,
    })
}

/// Makes `place`, which will lie at `address`, lead to `target`.
pub(crate) fn patch(kind: u32, place: &mut [u8], address: i64, target: i64) -> Result<(), Error> {
    let distance = target.wrapping_sub(address);
    // An access counts its offset in multiples of its own size.
    let low_bits = |log_size: u32| (target as u32 & ((1 << UNIT_BITS) - 1)) >> log_size << 10;
    let operand = match kind {
        R_AARCH64_ABS64 => return field(place).map(|it| *it = target.to_le_bytes()),
        R_AARCH64_PREL64 => return field(place).map(|it| *it = distance.to_le_bytes()),
        R_AARCH64_PREL32 => narrow(distance, 32)?,
        R_AARCH64_CALL26 | R_AARCH64_JUMP26 => narrow(distance >> 2, 26)? & 0x03ff_ffff,
        R_AARCH64_ADR_PREL_PG_HI21 | R_AARCH64_ADR_GOT_PAGE => {
            let units = narrow((target >> UNIT_BITS) - (address >> UNIT_BITS), 21)?;
            (units & 3) << 29 | (units >> 2 & 0x7_ffff) << 5
        }
        R_AARCH64_ADD_ABS_LO12_NC | R_AARCH64_LDST8_ABS_LO12_NC => low_bits(0),
        R_AARCH64_LDST16_ABS_LO12_NC => low_bits(1),
        R_AARCH64_LDST32_ABS_LO12_NC => low_bits(2),
        R_AARCH64_LDST64_ABS_LO12_NC | R_AARCH64_LD64_GOT_LO12_NC => low_bits(3),
        R_AARCH64_LDST128_ABS_LO12_NC => low_bits(4),
        unknown => return Err(Error::UnknownRelocation(unknown)),
    };
    // The assembler leaves the operand's bits zero.
    let word = field(place)?;
    *word = (u32::from_le_bytes(*word) | operand).to_le_bytes();
    Ok(())
}
