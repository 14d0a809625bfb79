//! What work-groups and sub-groups do together.

use gantry_builtins::signature::Parameter;
use gantry_llvm::Result;
use rspirv::spirv::{Op, Scope};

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

/// The functions for a reduction, an inclusive and an exclusive scan; and whether they are signed.
fn scan_functions(op: Op) -> Option<([String; 3], bool)> {
    let (operation, signed) = match op {
        Op::GroupIAdd | Op::GroupFAdd => ("add", true),
        Op::GroupSMin | Op::GroupFMin => ("min", true),
        Op::GroupSMax | Op::GroupFMax => ("max", true),
        Op::GroupUMin => ("min", false),
        Op::GroupUMax => ("max", false),
        Op::GroupNonUniformBallotBitCount => {
            let kinds = ["bit_count", "inclusive_scan", "exclusive_scan"];
            return Some((kinds.map(|kind| format!("ballot_{kind}")), false));
        }
        _ => return None,
    };
    let kinds = ["reduce", "scan_inclusive", "scan_exclusive"];
    Some((kinds.map(|kind| format!("{kind}_{operation}")), signed))
}

impl<'m> Body<'_, 'm> {
    pub(super) fn group(&mut self, instruction: &Instruction<'m>, ty: &Type) -> Outcome {
        if let Some(function) = plain_function(instruction.op) {
            let arguments = self.operands(instruction, 1)?;
            return self
                .group_call(instruction, function, false, ty, arguments)
                .map(Some);
        }
        if let Some((functions, signed)) = scan_functions(instruction.op) {
            let Some(function) = functions.get(instruction.word(1)? as usize) else {
                refuse!("the device has no clustered reductions");
            };
            let arguments = self.operands(instruction, 2)?;
            return self
                .group_call(instruction, function, signed, ty, arguments)
                .map(Some);
        }
        Ok(Some(match instruction.op {
            Op::GroupBroadcast => self.broadcast(instruction, ty)?,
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

    /// OpenCL C has an `int` wherever SPIR-V has a boolean.
    fn group_call(
        &mut self,
        instruction: &Instruction<'_>,
        function: &str,
        signed: bool,
        ty: &Type,
        mut arguments: Vec<Value>,
    ) -> Result<Value> {
        let name = format!("{}_{function}", self.group_name(instruction.word(0)?)?);
        let mut parameters: Vec<Parameter> = Vec::new();
        for argument in &mut arguments {
            let is_boolean = argument.ty == BOOL;
            if is_boolean {
                *argument = self.resize(argument.clone(), &INT, false);
            }
            parameters.push(self.program.parameter(&argument.ty, signed || is_boolean)?);
        }
        if *ty != BOOL {
            return Ok(self.call_overload(&name, parameters, ty, &arguments));
        }
        let answer = self.call_overload(&name, parameters, &INT, &arguments);
        Ok(self.binary("icmp ne", &answer, &Value::new(INT, 0)))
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
        self.group_call(instruction, "broadcast", false, ty, arguments)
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
