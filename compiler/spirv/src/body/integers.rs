//! Bit fields and integer dot products.

use gantry_builtins::signature::{Parameter, Scalar};
use gantry_llvm::Result;
use rspirv::spirv::Op;

use super::{Body, Outcome};
use crate::instruction::Instruction;
use crate::program::Value;
use crate::types::{INT, Type};

impl<'m> Body<'_, 'm> {
    pub(super) fn integers(&mut self, instruction: &Instruction<'m>, ty: &Type) -> Outcome {
        let result = match instruction.op {
            Op::BitFieldInsert => self.bit_field("bitfield_insert", instruction, ty),
            Op::BitFieldSExtract => self.bit_field("bitfield_extract_signed", instruction, ty),
            Op::BitFieldUExtract => self.bit_field("bitfield_extract_unsigned", instruction, ty),
            Op::SDot | Op::SDotAccSat => self.dot_product([true, true], instruction, ty),
            Op::UDot | Op::UDotAccSat => self.dot_product([false, false], instruction, ty),
            Op::SUDot | Op::SUDotAccSat => self.dot_product([true, false], instruction, ty),
            _ => return Ok(None),
        };
        result.map(Some)
    }

    fn bit_field(&mut self, name: &str, instruction: &Instruction<'_>, ty: &Type) -> Result<Value> {
        let mut arguments = self.operands(instruction, 0)?;
        // The offset and the count come last, and may have any width.
        for argument in arguments.iter_mut().rev().take(2) {
            *argument = self.resize(argument.clone(), &INT, false);
        }
        self.built_in(name, false, ty, &arguments)
    }

    fn dot_product(
        &mut self,
        signs: [bool; 2],
        instruction: &Instruction<'_>,
        ty: &Type,
    ) -> Result<Value> {
        let factors = [self.operand(instruction, 0)?, self.operand(instruction, 1)?];
        let is_of_four_bytes = [INT, Type::Int(8).vector(4)].contains(&factors[0].ty);
        let product = if is_of_four_bytes {
            let name = match signs {
                [true, true] => "dot_4x8packed_ss_int",
                [true, false] => "dot_4x8packed_su_int",
                _ => "dot_4x8packed_uu_uint",
            };
            let words = factors.map(|factor| self.cast("bitcast", factor, &INT));
            let parameters = vec![Parameter::Scalar(Scalar::UInt); 2];
            let sum = self.call_overload(name, parameters, &INT, &words);
            self.resize(sum, ty, signs[0])
        } else {
            let wide = factors[0].ty.shaped(ty.clone());
            let [left, right] = [0, 1].map(|it| self.resize(factors[it].clone(), &wide, signs[it]));
            let products = self.binary("mul", &left, &right);
            self.fold_lanes("add", &products)
        };
        if matches!(instruction.op, Op::SDot | Op::UDot | Op::SUDot) {
            return Ok(product);
        }
        let total = self.operand(instruction, 2)?;
        let name = if signs[0] { "sadd.sat" } else { "uadd.sat" };
        Ok(self.intrinsic(name, ty, &[product, total]))
    }
}
