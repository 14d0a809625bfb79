//! What work-groups and sub-groups do together.

use gantry_builtins::signature::{Parameter, Scalar};
use gantry_llvm::Result;
use rspirv::spirv::{Op, Scope};

use super::arithmetic::zero;
use super::extended::to_const;
use super::{Body, Outcome};
use crate::instruction::{Id, Instruction};
use crate::program::Value;
use crate::types::{BOOL, INT, LONG, Type};

/// The functions that take the instruction's own operands.
fn plain_function(op: Op) -> Option<&'static str> {
    Some(match op {
        Op::GroupAll => "all",
        Op::GroupAny => "any",
        Op::GroupNonUniformElect => "elect",
        Op::GroupNonUniformAll => "non_uniform_all",
        Op::GroupNonUniformAny => "non_uniform_any",
        Op::GroupNonUniformAllEqual => "non_uniform_all_equal",
        Op::GroupNonUniformBroadcast => "non_uniform_broadcast",
        Op::GroupNonUniformBroadcastFirst => "broadcast_first",
        Op::GroupNonUniformBallot => "ballot",
        Op::GroupNonUniformInverseBallot => "inverse_ballot",
        Op::GroupNonUniformBallotBitExtract => "ballot_bit_extract",
        Op::GroupNonUniformBallotFindLSB => "ballot_find_lsb",
        Op::GroupNonUniformBallotFindMSB => "ballot_find_msb",
        Op::GroupNonUniformShuffle => "shuffle",
        Op::GroupNonUniformShuffleXor => "shuffle_xor",
        Op::GroupNonUniformShuffleUp => "shuffle_up",
        Op::GroupNonUniformShuffleDown => "shuffle_down",
        _ => return None,
    })
}

/// Intel's shuffles, which have no operand for a scope.
fn intel_shuffle(op: Op) -> Option<&'static str> {
    Some(match op {
        Op::SubgroupShuffleINTEL => "intel_sub_group_shuffle",
        Op::SubgroupShuffleDownINTEL => "intel_sub_group_shuffle_down",
        Op::SubgroupShuffleUpINTEL => "intel_sub_group_shuffle_up",
        Op::SubgroupShuffleXorINTEL => "intel_sub_group_shuffle_xor",
        _ => return None,
    })
}

/// An operation that all of a group take part in, and whether it is signed. A boolean is 0 or 1 by
/// then, so the bitwise operations serve for the logical ones.
fn uniform_operation(op: Op) -> Option<(&'static str, bool)> {
    Some(match op {
        Op::GroupIAdd | Op::GroupFAdd => ("add", true),
        Op::GroupIMulKHR | Op::GroupFMulKHR => ("mul", true),
        Op::GroupSMin | Op::GroupFMin => ("min", true),
        Op::GroupSMax | Op::GroupFMax => ("max", true),
        Op::GroupUMin => ("min", false),
        Op::GroupUMax => ("max", false),
        Op::GroupBitwiseAndKHR | Op::GroupLogicalAndKHR => ("and", true),
        Op::GroupBitwiseOrKHR | Op::GroupLogicalOrKHR => ("or", true),
        Op::GroupBitwiseXorKHR | Op::GroupLogicalXorKHR => ("xor", true),
        _ => return None,
    })
}

/// The same for an operation of the active work-items.
fn non_uniform_operation(op: Op) -> Option<(&'static str, bool)> {
    Some(match op {
        Op::GroupNonUniformIAdd | Op::GroupNonUniformFAdd => ("add", true),
        Op::GroupNonUniformIMul | Op::GroupNonUniformFMul => ("mul", true),
        Op::GroupNonUniformSMin | Op::GroupNonUniformFMin => ("min", true),
        Op::GroupNonUniformSMax | Op::GroupNonUniformFMax => ("max", true),
        Op::GroupNonUniformUMin => ("min", false),
        Op::GroupNonUniformUMax => ("max", false),
        Op::GroupNonUniformBitwiseAnd | Op::GroupNonUniformLogicalAnd => ("and", true),
        Op::GroupNonUniformBitwiseOr | Op::GroupNonUniformLogicalOr => ("or", true),
        Op::GroupNonUniformBitwiseXor | Op::GroupNonUniformLogicalXor => ("xor", true),
        _ => return None,
    })
}

/// The function for each `GroupOperation` that the instruction takes, and whether they are signed.
fn scan_functions(op: Op) -> Option<(Vec<String>, bool)> {
    const KINDS: [&str; 3] = ["reduce", "scan_inclusive", "scan_exclusive"];
    if op == Op::GroupNonUniformBallotBitCount {
        let kinds = ["bit_count", "inclusive_scan", "exclusive_scan"];
        return Some((kinds.map(|kind| format!("ballot_{kind}")).into(), false));
    }
    if let Some((operation, signed)) = uniform_operation(op) {
        return Some((
            KINDS.map(|kind| format!("{kind}_{operation}")).into(),
            signed,
        ));
    }
    let (operation, signed) = non_uniform_operation(op)?;
    let mut functions = Vec::from(KINDS.map(|kind| format!("non_uniform_{kind}_{operation}")));
    functions.push(format!("clustered_reduce_{operation}"));
    Some((functions, signed))
}

impl<'m> Body<'_, 'm> {
    pub(super) fn group(&mut self, instruction: &Instruction<'m>, ty: &Type) -> Outcome {
        if let Some(function) = plain_function(instruction.op) {
            let (name, arguments) = (
                self.in_scope(instruction, function)?,
                self.operands(instruction, 1)?,
            );
            return self.group_call(&name, false, ty, arguments).map(Some);
        }
        if let Some(name) = intel_shuffle(instruction.op) {
            let arguments = self.operands(instruction, 0)?;
            return self.group_call(name, false, ty, arguments).map(Some);
        }
        if let Some((functions, signed)) = scan_functions(instruction.op) {
            let kind = instruction.word(1)?;
            let Some(function) = functions.get(kind as usize) else {
                refuse!("it does not take the group operation {kind}");
            };
            let (name, arguments) = (
                self.in_scope(instruction, function)?,
                self.operands(instruction, 2)?,
            );
            return self.group_call(&name, signed, ty, arguments).map(Some);
        }
        Ok(Some(match instruction.op {
            Op::GroupBroadcast => self.broadcast(instruction, ty)?,
            Op::GroupNonUniformRotateKHR => self.rotate(instruction, ty)?,
            Op::SubgroupBlockReadINTEL | Op::SubgroupImageBlockReadINTEL => {
                let arguments = self.operands(instruction, 0)?;
                self.move_block("read", ty, ty, &arguments)?
            }
            Op::SubgroupBlockWriteINTEL | Op::SubgroupImageBlockWriteINTEL => {
                let arguments = self.operands(instruction, 0)?;
                let Some(block) = arguments.last() else {
                    refuse!("it has no operands");
                };
                self.move_block("write", &block.ty, ty, &arguments)?
            }
            Op::GroupAsyncCopy => self.async_copy(instruction, ty)?,
            Op::GroupWaitEvents => {
                let arguments = self.operands(instruction, 1)?;
                self.built_in("wait_group_events", true, ty, &arguments)?
            }
            _ => return Ok(None),
        }))
    }

    pub(super) fn group_name(&self, scope: Id) -> Result<&'static str> {
        match self.scope(scope) {
            Some(Scope::Workgroup) => Ok("work_group"),
            Some(Scope::Subgroup) => Ok("sub_group"),
            _ => refuse!("its execution scope is no work-group or sub-group"),
        }
    }

    /// The name of `function` for the scope that is the instruction's first operand.
    fn in_scope(&self, instruction: &Instruction<'_>, function: &str) -> Result<String> {
        Ok(format!(
            "{}_{function}",
            self.group_name(instruction.word(0)?)?
        ))
    }

    /// OpenCL C has an `int` wherever SPIR-V has a boolean. Only the first argument can be `signed`.
    fn group_call(
        &mut self,
        name: &str,
        signed: bool,
        ty: &Type,
        mut arguments: Vec<Value>,
    ) -> Result<Value> {
        let mut parameters: Vec<Parameter> = Vec::new();
        for (index, argument) in arguments.iter_mut().enumerate() {
            let is_boolean = *argument.ty.scalar() == BOOL;
            if is_boolean {
                *argument = self.resize(argument.clone(), &argument.ty.shaped(INT), false);
            }
            let signed = is_boolean || (signed && index == 0);
            parameters.push(self.program.parameter(&argument.ty, signed)?);
        }
        Ok(self.call_for_booleans(name, parameters, ty, &arguments))
    }

    fn call_for_booleans(
        &mut self,
        name: &str,
        parameters: Vec<Parameter>,
        ty: &Type,
        arguments: &[Value],
    ) -> Value {
        if *ty.scalar() != BOOL {
            return self.call_overload(name, parameters, ty, arguments);
        }
        let answer = self.call_overload(name, parameters, &ty.shaped(INT), arguments);
        self.binary("icmp ne", &answer, &zero(&answer.ty))
    }

    fn rotate(&mut self, instruction: &Instruction<'_>, ty: &Type) -> Result<Value> {
        let mut value = self.operand(instruction, 1)?;
        if *ty.scalar() == BOOL {
            value = self.resize(value, &ty.shaped(INT), false);
        }
        let gap = self.operand(instruction, 2)?;
        let mut parameters = vec![
            self.program.parameter(&value.ty, false)?,
            Parameter::Scalar(Scalar::Int),
        ];
        let mut arguments = vec![value, self.resize(gap, &INT, false)];
        let mut function = "rotate";
        if let Some(cluster) = self.operands(instruction, 3)?.pop() {
            function = "clustered_rotate";
            parameters.push(Parameter::Scalar(Scalar::UInt));
            arguments.push(self.resize(cluster, &INT, false));
        }
        let name = self.in_scope(instruction, function)?;
        Ok(self.call_for_booleans(&name, parameters, ty, &arguments))
    }

    /// Reads or writes a `block`. The first argument is a pointer, or an image that coordinates follow.
    fn move_block(
        &mut self,
        verb: &str,
        block: &Type,
        result: &Type,
        arguments: &[Value],
    ) -> Result<Value> {
        let suffix = match block.scalar() {
            Type::Int(8) => "uc",
            Type::Int(16) => "us",
            Type::Int(32) => "ui",
            Type::Int(64) => "ul",
            _ => refuse!("a block must hold integers of 8, 16, 32 or 64 bits"),
        };
        let mut parameters = match arguments {
            [
                Value {
                    ty: Type::Pointer { space, .. },
                    ..
                },
                ..,
            ] => {
                vec![Parameter::pointer(
                    *space,
                    self.program.parameter(block.scalar(), false)?,
                )]
            }
            [_, _, ..] => self.parameters(&arguments[..2], true)?,
            _ => refuse!("it needs a pointer, or an image and coordinates"),
        };
        if *result == Type::Void {
            parameters.push(self.program.parameter(block, false)?);
        } else {
            to_const(&mut parameters[0]);
        }
        let width = (block.lanes() > 1).then(|| block.lanes().to_string());
        let name = format!(
            "intel_sub_group_block_{verb}_{suffix}{}",
            width.unwrap_or_default()
        );
        Ok(self.call_overload(&name, parameters, result, arguments))
    }

    fn broadcast(&mut self, instruction: &Instruction<'_>, ty: &Type) -> Result<Value> {
        let (value, source) = (self.operand(instruction, 1)?, self.operand(instruction, 2)?);
        let id_type = if self.scope(instruction.word(0)?) == Some(Scope::Subgroup) {
            INT
        } else {
            LONG
        };
        let mut arguments = vec![value];
        for id in self.lanes(&source) {
            arguments.push(self.resize(id, &id_type, false));
        }
        self.group_call(
            &self.in_scope(instruction, "broadcast")?,
            false,
            ty,
            arguments,
        )
    }

    fn async_copy(&mut self, instruction: &Instruction<'_>, ty: &Type) -> Result<Value> {
        let arguments = self.operands(instruction, 1)?;
        let mut parameters = self.parameters(&arguments, false)?;
        parameters.iter_mut().skip(1).for_each(to_const);
        let name = format!(
            "async_{}_strided_copy",
            self.group_name(instruction.word(0)?)?
        );
        Ok(self.call_overload(&name, parameters, ty, &arguments))
    }
}
