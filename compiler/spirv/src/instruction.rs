//! Splits a module into instructions, by rspirv's grammar.
//!
//! rspirv's own parser misreads an `OpSpecConstantOp` with a list of operands, which is how
//! compilers spell the address of an element of a global array.

use std::collections::HashMap;

use gantry_llvm::{Error, Result};
use rspirv::grammar::{INSTRUCTION_TABLE, OperandKind};
use rspirv::spirv::{MAGIC_NUMBER, Op};

pub type Id = u32;

const HEADER_WORDS: usize = 5;
const NEWEST_VERSION: u32 = 0x0001_0600;

#[derive(Clone, Copy)]
pub struct Instruction<'m> {
    pub op: Op,
    /// The type of the result, or 0.
    pub ty: Id,
    /// The result, or 0.
    pub id: Id,
    pub operands: &'m [u32],
}

/// The module's words, in either byte order.
pub fn words(bytes: &[u8]) -> Result<Vec<u32>> {
    let (chunks, rest) = bytes.as_chunks();
    let mut words: Vec<u32> = chunks.iter().copied().map(u32::from_le_bytes).collect();
    if words.first() == Some(&MAGIC_NUMBER.swap_bytes()) {
        words.iter_mut().for_each(|word| *word = word.swap_bytes());
    }
    if !rest.is_empty() || words.len() < HEADER_WORDS || words[0] != MAGIC_NUMBER {
        refuse!("it has no SPIR-V header");
    }
    if words[1] > NEWEST_VERSION {
        refuse!(
            "its version, {}.{}, is too new",
            words[1] >> 16,
            words[1] >> 8 & 0xff
        );
    }
    Ok(words)
}

pub fn split(words: &[u32]) -> Result<Vec<Instruction<'_>>> {
    let grammar: HashMap<u32, _> = INSTRUCTION_TABLE
        .iter()
        .map(|each| (each.opcode as u32, each))
        .collect();
    let mut instructions = Vec::new();
    let mut rest = &words[HEADER_WORDS..];
    while let Some(&first) = rest.first() {
        let (length, opcode) = (first as usize >> 16, first & 0xffff);
        let position = words.len() - rest.len();
        let Some(rule) = grammar.get(&opcode) else {
            refuse!("word {position} has the unknown opcode {opcode}");
        };
        let cut_short = || {
            Error(format!(
                "Op{:?} at word {position} is cut short",
                rule.opcode
            ))
        };
        let whole = rest.split_off(..length).ok_or_else(cut_short)?;
        let mut operands = whole.get(1..).ok_or_else(cut_short)?;
        let mut take = |kind| {
            if rule.operands.iter().any(|operand| operand.kind == kind) {
                operands.split_off_first().copied().ok_or_else(cut_short)
            } else {
                Ok(0)
            }
        };
        let (ty, id) = (
            take(OperandKind::IdResultType)?,
            take(OperandKind::IdResult)?,
        );
        instructions.push(Instruction {
            op: rule.opcode,
            ty,
            id,
            operands,
        });
    }
    Ok(instructions)
}

/// The operands of each instruction that is too long for its word count, joined with those of the
/// instructions that continue it. They are keyed by its result.
pub fn long_operands(instructions: &[Instruction<'_>]) -> HashMap<Id, Vec<u32>> {
    let wholes = instructions.chunk_by(|_, next| next.is_continuation());
    let join = |pieces: &[Instruction<'_>]| {
        let operands = pieces.iter().flat_map(|piece| piece.operands);
        (pieces[0].id, operands.copied().collect())
    };
    wholes.filter(|pieces| pieces.len() > 1).map(join).collect()
}

/// Gives instructions their [`long_operands`], and drops the continuations.
pub fn join<'m>(instructions: &mut Vec<Instruction<'m>>, long: &'m HashMap<Id, Vec<u32>>) {
    instructions.retain(|instruction| !instruction.is_continuation());
    for instruction in instructions.iter_mut().filter(|each| each.id != 0) {
        if let Some(operands) = long.get(&instruction.id) {
            instruction.operands = operands;
        }
    }
}

impl<'m> Instruction<'m> {
    fn is_continuation(&self) -> bool {
        matches!(
            self.op,
            Op::TypeStructContinuedINTEL
                | Op::ConstantCompositeContinuedINTEL
                | Op::SpecConstantCompositeContinuedINTEL
        )
    }

    pub fn word(&self, index: usize) -> Result<u32> {
        let word = self.operands.get(index).copied();
        word.ok_or_else(|| Error("an operand is missing".into()))
    }

    pub fn words_from(&self, index: usize) -> &'m [u32] {
        self.operands.get(index..).unwrap_or_default()
    }

    /// This instruction as the one that it wraps: without its first `count` operands.
    pub fn skip(&self, count: usize) -> Self {
        let operands = self.words_from(count);
        Self { operands, ..*self }
    }

    /// Says in which instruction an error arose.
    pub fn blame(&self, error: Error) -> Error {
        match self.id {
            0 => Error(format!("Op{:?}: {error}", self.op)),
            id => Error(format!("%{id} = Op{:?}: {error}", self.op)),
        }
    }
}

/// The string that `words` start with.
pub fn string(words: &[u32]) -> String {
    let bytes = words.iter().flat_map(|word| word.to_le_bytes());
    String::from_utf8_lossy(&bytes.take_while(|&byte| byte != 0).collect::<Vec<_>>()).into_owned()
}

/// The low `bits` bits of a number of up to four words.
pub fn number(words: &[u32], bits: u32) -> u128 {
    let from_the_top = words.iter().take(4).rev();
    let whole = from_the_top.fold(0, |high, &word| high << 32 | u128::from(word));
    whole & (u128::MAX >> (128 - bits))
}

/// `text` as a string of LLVM assembly.
pub fn quoted(text: &str) -> String {
    let escape = |byte: u8| {
        if byte.is_ascii_alphanumeric() || byte == b'_' {
            char::from(byte).to_string()
        } else {
            format!("\\{byte:02X}")
        }
    };
    format!("\"{}\"", text.bytes().map(escape).collect::<String>())
}
