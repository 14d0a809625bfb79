//! Looks over a SPIR-V module for what would make Intel's driver end the process.

use std::collections::HashMap;

use spirv::{MAGIC_NUMBER, Op, StorageClass};

use crate::driver;

const HEADER_WORDS: usize = 5;

/// The bytes of private variables that one work-item of each entry has. Nothing, if the module is
/// not whole: Intel's compiler ends the process if it cannot parse one.
pub(crate) fn private_bytes(module: &[u8]) -> Option<HashMap<String, u64>> {
    let (words, []) = module.as_chunks() else {
        return None;
    };
    let words: Vec<u32> = words.iter().copied().map(u32::from_le_bytes).collect();
    let mut rest = words
        .get(HEADER_WORDS..)
        .filter(|_| words[0] == MAGIC_NUMBER)?;

    // By id: the size of a type, or of what a pointer type points to; the value of a constant; or the
    // private bytes of a function. Gantry's private variables are arrays of numbers.
    let mut numbers: HashMap<u32, u64> = HashMap::new();
    let (mut entries, mut function) = (Vec::new(), 0);
    while let Some(&first) = rest.first() {
        let operands = rest.get(1..first as usize >> 16)?;
        rest = &rest[1 + operands.len()..];
        let of = |id| numbers.get(&id).copied().unwrap_or(0);
        let (id, number) = match (Op::from_u32(first & 0xffff), operands) {
            (Some(Op::TypeInt | Op::TypeFloat), &[id, bits, ..]) => (id, u64::from(bits / 8)),
            (Some(Op::TypeArray), &[id, unit, count]) => (id, of(unit).saturating_mul(of(count))),
            (Some(Op::TypePointer), &[id, _, pointee]) => (id, of(pointee)),
            (Some(Op::Constant), &[_, id, low]) => (id, low.into()),
            (Some(Op::Constant), &[_, id, low, high]) => {
                (id, u64::from(high) << 32 | u64::from(low))
            }
            (Some(Op::Variable), &[ty, _, class]) if class == StorageClass::Function as u32 => {
                (function, of(function).saturating_add(of(ty)))
            }
            // A function is written before its caller.
            (Some(Op::FunctionCall), &[_, _, callee, ..]) => {
                (function, of(function).saturating_add(of(callee)))
            }
            (Some(Op::Function), &[_, id, ..]) => {
                function = id;
                continue;
            }
            (Some(Op::EntryPoint), &[_, id, ref name @ ..]) => {
                let name: Vec<u8> = name.iter().flat_map(|word| word.to_le_bytes()).collect();
                entries.push((driver::text(&name), id));
                continue;
            }
            _ => continue,
        };
        numbers.insert(id, number);
    }
    let bytes = |id| numbers.get(&id).copied().unwrap_or(0);
    Some(
        entries
            .into_iter()
            .map(|(name, id)| (name, bytes(id)))
            .collect(),
    )
}
