//! The instructions that may be reached other than from the one before.
//!
//! A jump into a block's first five bytes would meet the rewritten ones, so this errs towards too many.

use std::collections::HashSet;
use std::ops::Range;

use iced_x86::{Instruction, Mnemonic};

use crate::object::Object;

pub(super) fn find(
    object: &Object,
    text: &Range<u64>,
    instructions: impl Iterator<Item = Instruction>,
) -> HashSet<u64> {
    let (loaded, mut targets) = (object.loaded(), HashSet::new());
    // SAFETY: only parts of the loaded segments are asked for.
    let bytes_at = |range| unsafe { super::bytes_at(range) };
    let mut add = |address: u64| {
        if text.contains(&address) {
            targets.insert(address);
        }
        text.contains(&address)
    };
    for instruction in instructions {
        add(instruction.near_branch_target());
        // The address of a label, in a program with fixed addresses.
        for operand in 0..instruction.op_count() {
            add(instruction.try_immediate(operand).unwrap_or(0));
        }
        if instruction.mnemonic() != Mnemonic::Lea || !instruction.is_ip_rel_memory_operand() {
            continue;
        }
        // That of a label, or of a `switch`'s table of distances.
        let table = instruction.ip_rel_memory_address();
        if !add(table)
            && let Some(segment) = loaded.iter().find(|it| it.contains(&table))
        {
            for distance in bytes_at(table..segment.end).as_chunks().0 {
                if !add(table.wrapping_add_signed(i32::from_le_bytes(*distance).into())) {
                    break;
                }
            }
        }
    }
    // Tables of whole addresses.
    for section in [".rodata", ".data.rel.ro", ".data"] {
        if let Some(range) = object.section(section) {
            let start = range.start.next_multiple_of(8).min(range.end);
            for word in bytes_at(start..range.end).as_chunks().0 {
                add(u64::from_le_bytes(*word));
            }
        }
    }
    targets
}
