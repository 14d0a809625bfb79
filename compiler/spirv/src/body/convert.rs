//! Conversions between numbers and between pointers.

use std::cmp::Ordering;

use gantry_llvm::Result;
use rspirv::spirv::{Decoration, Op};

use super::{Body, Outcome};
use crate::instruction::Instruction;
use crate::program::Value;
use crate::types::{INT, LONG, Type};

/// The suffix of a function for an `FPRoundingMode`.
pub fn rounding_suffix(mode: u32) -> Result<&'static str> {
    match ["_rte", "_rtz", "_rtp", "_rtn"].get(mode as usize) {
        Some(suffix) => Ok(suffix),
        None => refuse!("there is no rounding mode {mode}"),
    }
}

impl<'m> Body<'_, 'm> {
    pub(super) fn convert(&mut self, instruction: &Instruction<'m>, ty: &Type) -> Outcome {
        let name = match instruction.op {
            Op::ConvertFToU | Op::UConvert | Op::ConvertUToF | Op::FConvert => {
                return self.convert_number(instruction, ty, false, false).map(Some);
            }
            Op::ConvertFToS | Op::SConvert | Op::ConvertSToF => {
                return self.convert_number(instruction, ty, true, true).map(Some);
            }
            Op::SatConvertSToU => {
                return self.convert_number(instruction, ty, true, false).map(Some);
            }
            Op::SatConvertUToS => {
                return self.convert_number(instruction, ty, false, true).map(Some);
            }
            Op::Bitcast | Op::PtrCastToCrossWorkgroupALTERA | Op::CrossWorkgroupCastToPtrALTERA => {
                return self.reinterpret(instruction, ty).map(Some);
            }
            Op::GenericCastToPtrExplicit => {
                let pointer = self.operand(instruction, 0)?;
                return self.cast_if_in_space(pointer, ty).map(Some);
            }
            Op::GenericPtrMemSemantics => return self.pointer_semantics(instruction).map(Some),
            Op::ConvertPtrToU => "ptrtoint",
            Op::ConvertUToPtr => "inttoptr",
            Op::PtrCastToGeneric | Op::GenericCastToPtr => "addrspacecast",
            _ => return Ok(None),
        };
        let value = self.operand(instruction, 0)?;
        Ok(Some(self.cast(name, value, ty)))
    }

    /// Only a conversion can round otherwise than to the nearest.
    pub(super) fn check_rounding(&self, instruction: &Instruction<'_>) -> Result<()> {
        use Op::{
            ConvertFToS, ConvertFToU, ConvertSToF, ConvertUToF, FConvert, SConvert, UConvert,
        };
        let annotations = &self.program.annotations;
        match (
            instruction.op,
            annotations.value(instruction.id, Decoration::FPRoundingMode),
        ) {
            (ConvertFToS | ConvertFToU | ConvertSToF | ConvertUToF | FConvert, _)
            | (SConvert | UConvert | Op::SatConvertSToU | Op::SatConvertUToS, _)
            | (_, None | Some(0)) => Ok(()),
            _ => refuse!("the device has FPRoundingMode only for conversions"),
        }
    }

    pub(super) fn cast(&mut self, name: &str, value: Value, to: &Type) -> Value {
        self.emit(to, format!("{name} {value} to {to}"))
    }

    /// Changes the width of an integer, if it differs.
    pub(super) fn resize(&mut self, value: Value, to: &Type, signed: bool) -> Value {
        match value.ty.bits().cmp(&to.bits()) {
            Ordering::Equal => value,
            Ordering::Greater => self.cast("trunc", value, to),
            Ordering::Less => self.cast(if signed { "sext" } else { "zext" }, value, to),
        }
    }

    fn convert_number(
        &mut self,
        instruction: &Instruction<'_>,
        to: &Type,
        from_signed: bool,
        to_signed: bool,
    ) -> Result<Value> {
        let value = self.operand(instruction, 0)?;
        let annotations = &self.program.annotations;
        let saturates = from_signed != to_signed
            || annotations.has(instruction.id, Decoration::SaturatedConversion);
        let rounding = annotations.value(instruction.id, Decoration::FPRoundingMode);
        let is_integer = |ty: &Type| matches!(ty.scalar(), Type::Int(_));
        if is_integer(&value.ty) && is_integer(to) && !saturates {
            return Ok(self.resize(value, to, from_signed));
        }
        if value.ty.has_odd_width() || to.has_odd_width() {
            let signs = [from_signed, to_signed];
            return self.convert_odd_width(value, to, signs, rounding);
        }
        let saturation = if saturates && is_integer(to) {
            "_sat"
        } else {
            ""
        };
        let rounding = rounding.map_or(Ok(""), rounding_suffix)?;
        let name = format!(
            "convert_{}{saturation}{rounding}",
            to.source_name(to_signed)?
        );
        self.built_in(&name, from_signed, to, &[value])
    }

    fn reinterpret(&mut self, instruction: &Instruction<'_>, to: &Type) -> Result<Value> {
        let value = self.operand(instruction, 0)?;
        Ok(match (value.ty.is_pointer(), to.is_pointer()) {
            (true, true) if value.ty.to_string() == to.to_string() => value,
            (true, true) => self.cast("addrspacecast", value, to),
            (true, false) => {
                let address = self.cast("ptrtoint", value, &LONG);
                self.cast("bitcast", address, to)
            }
            (false, true) => {
                let address = self.cast("bitcast", value, &LONG);
                self.cast("inttoptr", address, to)
            }
            (false, false) => self.cast("bitcast", value, to),
        })
    }

    fn cast_if_in_space(&mut self, pointer: Value, to: &Type) -> Result<Value> {
        let question = match to {
            Type::Pointer { space: 0, .. } => "__to_private",
            Type::Pointer { space: 1, .. } => "__to_global",
            Type::Pointer { space: 3, .. } => "__to_local",
            other => refuse!("a generic pointer cannot become {other}"),
        };
        Ok(self.call(question, to, &[pointer], "convergent"))
    }

    /// The memory semantics for work-group memory, or else for global memory.
    fn pointer_semantics(&mut self, instruction: &Instruction<'_>) -> Result<Value> {
        let pointer = self.operand(instruction, 0)?;
        let local = self.cast_if_in_space(
            pointer,
            &Type::Pointer {
                space: 3,
                pointee: 0,
            },
        )?;
        let is_local = self.binary("icmp ne", &local, &Value::new(local.ty.clone(), "null"));
        Ok(self.emit(&INT, format!("select {is_local}, i32 256, i32 512")))
    }
}
