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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// The entry `k` has one array of `count` words, and calls a function that has another.
    fn module(count: u32) -> Vec<u8> {
        let private = StorageClass::Function as u32;
        let instructions: [(Op, &[u32]); 10] = [
            (Op::EntryPoint, &[6, 20, u32::from(b'k')]),
            (Op::TypeInt, &[1, 32, 0]),
            (Op::Constant, &[1, 2, count]),
            (Op::TypeArray, &[3, 1, 2]),
            (Op::TypePointer, &[4, private, 3]),
            (Op::Function, &[5, 10, 0, 6]),
            (Op::Variable, &[4, 11, private]),
            (Op::Function, &[5, 20, 0, 6]),
            (Op::Variable, &[4, 21, private]),
            (Op::FunctionCall, &[5, 22, 10]),
        ];
        let mut words = vec![MAGIC_NUMBER, 0, 0, 23, 0];
        for (op, operands) in instructions {
            words.push((operands.len() as u32 + 1) << 16 | op as u32);
            words.extend(operands);
        }
        words.into_iter().flat_map(u32::to_le_bytes).collect()
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn an_entry_counts_its_own_variables_and_its_callees(count: u32) {
            prop_assert_eq!(private_bytes(&module(count)).unwrap()["k"], 8 * u64::from(count));
        }

        #[test]
        fn a_module_that_ends_inside_an_instruction_is_refused(count: u32, cut in 1..16_usize) {
            let whole = module(count);
            prop_assert!(private_bytes(&whole[..whole.len() - cut]).is_none());
        }
    }
}
