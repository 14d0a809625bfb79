//! The `OpenCL.std` instructions, which become calls of OpenCL C's built-in functions.

use gantry_builtins::signature::Parameter;
use gantry_llvm::Result;
use rspirv::grammar::OPENCL_STD_100_INSTRUCTION_TABLE;
use rspirv::spirv::Op;

use super::convert::rounding_suffix;
use super::{Body, Outcome, nothing};
use crate::instruction::Instruction;
use crate::program::Value;
use crate::types::{LONG, Type, list};

/// Makes a pointer parameter point to `const`.
pub fn to_const(parameter: &mut Parameter) {
    if let Parameter::Pointer(pointee) = parameter {
        pointee.is_const = true;
    }
}

impl<'m> Body<'_, 'm> {
    pub(super) fn extended(&mut self, instruction: &Instruction<'m>, ty: &Type) -> Outcome {
        if instruction.op != Op::ExtInst {
            return Ok(None);
        }
        let set = self
            .program
            .annotations
            .instruction_sets
            .get(&instruction.word(0)?);
        if set.is_none_or(|name| name != "OpenCL.std") {
            return Ok(Some(
                self.unsupported("instruction sets other than OpenCL.std", ty),
            ));
        }
        let number = instruction.word(1)?;
        let Some(rule) = OPENCL_STD_100_INSTRUCTION_TABLE.lookup_opcode(number) else {
            refuse!("OpenCL.std has no instruction {number}");
        };
        let call = instruction.skip(2);
        Ok(Some(match rule.opname {
            "printf" => self.printf(&call, ty)?,
            "prefetch" => nothing(),
            name if name.starts_with("vload") => self.vector_load(name, &call, ty)?,
            name if name.starts_with("vstore") => self.vector_store(name, &call)?,
            name => self.function(name, &call, ty)?,
        }))
    }

    fn function(&mut self, name: &str, call: &Instruction<'_>, ty: &Type) -> Result<Value> {
        let (name, signed) = match name {
            "fclamp" => ("clamp", true),
            "fmax_common" => ("max", true),
            "fmin_common" => ("min", true),
            "nan" | "shuffle" | "shuffle2" => (name, false),
            _ => match name.strip_prefix("u_") {
                Some(name) => (name, false),
                None => (name.strip_prefix("s_").unwrap_or(name), true),
            },
        };
        let arguments = self.operands(call, 0)?;
        if ty.has_odd_width() {
            return Ok(self.odd_width_function(name, signed, ty, &arguments));
        }
        let mut parameters = self.parameters(&arguments, signed)?;
        if let ("upsample", [_, low]) = (name, &arguments[..]) {
            parameters[1] = self.program.parameter(&low.ty, false)?;
        }
        Ok(self.call_overload(name, parameters, ty, &arguments))
    }

    fn vector_load(&mut self, name: &str, call: &Instruction<'_>, ty: &Type) -> Result<Value> {
        let index = self.operand(call, 0)?;
        let arguments = [self.resize(index, &LONG, false), self.operand(call, 1)?];
        let mut parameters = self.parameters(&arguments, false)?;
        to_const(&mut parameters[1]);
        let name = name.trim_end_matches('n').to_owned() + &ty.width_suffix();
        Ok(self.call_overload(&name, parameters, ty, &arguments))
    }

    fn vector_store(&mut self, name: &str, call: &Instruction<'_>) -> Result<Value> {
        let (value, index) = (self.operand(call, 0)?, self.operand(call, 1)?);
        let (name, rounding) = match name.strip_suffix("_r") {
            Some(name) => (name, rounding_suffix(call.word(3)?)?),
            None => (name, ""),
        };
        let name = format!(
            "{}{}{rounding}",
            name.trim_end_matches('n'),
            value.ty.width_suffix()
        );
        let arguments = [
            value,
            self.resize(index, &LONG, false),
            self.operand(call, 2)?,
        ];
        self.built_in(&name, false, &Type::Void, &arguments)
    }

    fn printf(&mut self, call: &Instruction<'_>, ty: &Type) -> Result<Value> {
        let declaration = "declare spir_func i32 @printf(...) convergent\n";
        self.program
            .imports
            .insert("@\"printf\"".into(), declaration.into());
        // The format may be in any address space.
        let arguments = list(self.operands(call, 0)?);
        Ok(self.emit(ty, format!("call spir_func i32 (...) @printf({arguments})")))
    }
}
