//! What the API must know about a SPIR-V module before the compiler reads it.

use std::collections::HashMap;

use opencl_sys::*;
use spirv::{Decoration, MAGIC_NUMBER, Op};

use crate::error::{Result, refuse, require};

const HEADER_WORDS: usize = 5;
const SPEC_ID: u32 = Decoration::SpecId as u32;

/// Checks the module's framing, and returns the size in bytes of each specialisation constant.
pub(crate) fn constant_sizes(module: &[u8]) -> Result<HashMap<u32, usize>> {
    let words = words_of(module)?;
    let mut spec_ids = HashMap::new();
    let mut type_sizes = HashMap::new();
    let mut sizes = HashMap::new();
    let mut position = HEADER_WORDS;
    while let Some(first) = words.get(position) {
        let end = position + (first >> 16) as usize;
        let Some([_, operands @ ..]) = words.get(position..end) else {
            refuse!(
                CL_INVALID_VALUE,
                "the instruction at word {position} of il has a bad length"
            );
        };
        match (Op::from_u32(first & 0xffff), operands) {
            (Some(Op::Decorate), &[target, SPEC_ID, id]) => {
                spec_ids.insert(target, id);
            }
            (Some(Op::TypeBool), &[result]) => {
                type_sizes.insert(result, 1);
            }
            (Some(Op::TypeInt | Op::TypeFloat), &[result, bits, ..]) => {
                type_sizes.insert(result, (bits as usize).div_ceil(8).next_power_of_two());
            }
            (
                Some(Op::SpecConstantTrue | Op::SpecConstantFalse | Op::SpecConstant),
                [value_type, result, ..],
            ) => {
                if let (Some(&id), Some(&size)) = (spec_ids.get(result), type_sizes.get(value_type))
                {
                    sizes.insert(id, size);
                }
            }
            _ => {}
        }
        position = end;
    }
    Ok(sizes)
}

fn words_of(module: &[u8]) -> Result<Vec<u32>> {
    let (words, rest) = module.as_chunks::<4>();
    require!(
        words.len() >= HEADER_WORDS && rest.is_empty(),
        CL_INVALID_VALUE,
        "il is no SPIR-V module: {} bytes are not a header and whole words",
        module.len()
    );
    let decode = match words[0] {
        first if first == MAGIC_NUMBER.to_le_bytes() => u32::from_le_bytes,
        first if first == MAGIC_NUMBER.to_be_bytes() => u32::from_be_bytes,
        _ => refuse!(
            CL_INVALID_VALUE,
            "il is no SPIR-V module: its magic number is wrong"
        ),
    };
    Ok(words.iter().copied().map(decode).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn module() -> Vec<u8> {
        let header = [MAGIC_NUMBER, 0x10000, 0, 9, 0];
        let decorate = [4 << 16 | Op::Decorate as u32, 2, SPEC_ID, 101];
        let short = [4 << 16 | Op::TypeInt as u32, 1, 16, 0];
        let constant = [4 << 16 | Op::SpecConstant as u32, 1, 2, 7];
        let words = [&header[..], &decorate, &short, &constant].concat();
        words.into_iter().flat_map(u32::to_le_bytes).collect()
    }

    #[test]
    fn finds_the_size_of_a_constant() {
        assert_eq!(
            constant_sizes(&module()).unwrap(),
            HashMap::from([(101, 2)])
        );
    }

    #[test]
    fn only_cuts_between_instructions_are_well_formed() {
        let module = module();
        for length in 0..module.len() {
            assert_eq!(
                constant_sizes(&module[..length]).is_ok(),
                [20, 36, 52].contains(&length)
            );
        }
        assert!(constant_sizes(&[&module[..], &[0; 4]].concat()).is_err());
    }
}
