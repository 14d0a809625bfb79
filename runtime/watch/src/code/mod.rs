//! Rewrites x86-64 code so that it asks before it touches memory.
//!
//! The first five bytes of a basic block become a jump to a *trampoline*: a copy of the block with a
//! check before each access. Calls stay where they are, so return addresses, exceptions and
//! backtraces are as before.

mod blocks;
mod operands;
mod site;
mod stubs;
mod targets;
mod trampolines;

use std::io::Result;
use std::ops::Range;

use iced_x86::{Decoder, DecoderOptions, Instruction, MemoryOperand, Register};

use crate::object::Object;
use blocks::{JUMP_BYTES, Step};
use operands::Operands;
pub(crate) use site::{Access, Action, Base, Passage, Site};
pub(crate) use stubs::keeping_errno;
pub use stubs::{Call, Hook};
use trampolines::Trampolines;

/// # Safety
///
/// No other thread runs the object's code.
pub(crate) unsafe fn rewrite(
    object: &'static Object,
    hook: &dyn Fn(&str) -> Option<Hook>,
) -> Result<()> {
    let Some(text) = object.section(".text") else {
        return Ok(());
    };
    let mut functions = object.functions();
    functions.retain(|it| text.start <= it.start && it.end <= text.end);
    // SAFETY: they lie in the loaded text.
    let instructions_of = |function: &Range<u64>| unsafe { decode(function.clone()) };
    let targets = targets::find(object, &text, functions.iter().flat_map(instructions_of));

    let (mut operands, mut trampolines) = (Operands::new(object, hook), Trampolines::near(&text)?);
    for function in &functions {
        let instructions = Vec::from_iter(instructions_of(function));
        // Data among the code, or instructions that are too new.
        if instructions.iter().any(Instruction::is_invalid) {
            continue;
        }
        for block in blocks::split(operands.steps(&instructions), &targets) {
            trampolines.add(&block)?;
        }
    }
    // SAFETY: the caller's promise.
    unsafe { trampolines.install() }
}

/// Makes the function at `entry` report the release of its first argument.
///
/// # Safety
///
/// No other thread is at the start of that function, and nothing jumps into its first five bytes.
pub(crate) unsafe fn report_releases(entry: u64) -> Result<()> {
    const LONGEST_INSTRUCTION: u64 = 15;
    let start = entry..entry + JUMP_BYTES + LONGEST_INSTRUCTION;
    // SAFETY: a function follows, or padding.
    let instructions = unsafe { decode(start.clone()) };
    let mut block: Vec<Step> = (instructions.take_while(|it| it.ip() < entry + JUMP_BYTES))
        .map(Step::plain)
        .collect();
    let site = Site::leak(None, entry, Action::Release);
    (block[0].checks).push((MemoryOperand::with_base(Register::RDI), site));
    let mut trampolines = Trampolines::near(&start)?;
    trampolines.add(&block)?;
    // SAFETY: the caller's promise.
    unsafe { trampolines.install() }
}

/// # Safety
///
/// The range is readable, and stays as it is while the result is used.
unsafe fn bytes_at(range: Range<u64>) -> &'static [u8] {
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts(range.start as _, (range.end - range.start) as usize) }
}

/// # Safety
///
/// As for [`bytes_at`].
unsafe fn decode(range: Range<u64>) -> impl Iterator<Item = Instruction> {
    // SAFETY: the caller's promise.
    let bytes = unsafe { bytes_at(range.clone()) };
    Decoder::with_ip(64, bytes, range.start, DecoderOptions::NONE).into_iter()
}
