//! Refuses the execution modes and decorations that ask for other behaviour than every device has.
//! Running such a module anyway would compute something else in silence.

use gantry_llvm::Result;
use rspirv::spirv::{BuiltIn, Decoration, ExecutionMode, Op, OpenclStd100Op};

use crate::instruction::Instruction;

/// Modes that are not named here are honoured, are hints, or ask for what always holds.
pub fn check_mode(number: u32) -> Result<()> {
    use ExecutionMode::*;
    match ExecutionMode::from_u32(number) {
        None => refuse!("the execution mode {number} is unknown"),
        Some(
            mode @ (Finalizer
            | DenormFlushToZero
            | RoundingModeRTZ
            | RoundingModeRTPINTEL
            | RoundingModeRTNINTEL
            | FloatingPointModeALTINTEL
            | SharedLocalMemorySizeINTEL),
        ) => refuse!("the device does not support the execution mode {mode:?}"),
        Some(_) => Ok(()),
    }
}

/// `words` are a decoration's number and its operands.
pub fn check_decoration(words: &[u32]) -> Result<()> {
    use Decoration::{
        ConditionalINTEL, FunctionDenormModeINTEL, FunctionFloatingPointModeINTEL,
        FunctionRoundingModeINTEL,
    };
    let Some(decoration) = words.first().copied().and_then(Decoration::from_u32) else {
        return Ok(());
    };
    match (decoration, &words[1..]) {
        (Decoration::BuiltIn, &[number, ..]) if BuiltIn::from_u32(number).is_none() => {
            refuse!("the built-in variable {number} is unknown")
        }
        // After the width, zero stands for IEEE 754's default.
        (
            FunctionRoundingModeINTEL | FunctionDenormModeINTEL | FunctionFloatingPointModeINTEL,
            [_, 1..=u32::MAX],
        )
        | (ConditionalINTEL, _) => {
            refuse!("the device does not support the decoration {decoration:?}")
        }
        _ => Ok(()),
    }
}

/// `ulps` is the operand of `FPMaxErrorDecorationINTEL`. Clang gives it to each division and square
/// root, with the error that OpenCL allows them anyway.
pub fn check_max_error(instruction: &Instruction<'_>, ulps: f32) -> Result<()> {
    const SQRT: u32 = OpenclStd100Op::sqrt as u32;
    let promised = match (instruction.op, instruction.operands) {
        (Op::FAdd | Op::FSub | Op::FMul, _) => 0.5,
        (Op::FDiv, _) => 2.5,
        (Op::ExtInst, [_, SQRT, ..]) => 3.0,
        _ => f32::INFINITY,
    };
    if ulps < promised {
        refuse!("the device cannot promise the {ulps} ulp of FPMaxErrorDecorationINTEL");
    }
    Ok(())
}
