//! Arithmetic, logic and comparisons.

use std::fmt::Display;

use gantry_llvm::Result;
use rspirv::spirv::{Decoration, Op};

use super::{Body, Outcome};
use crate::instruction::Instruction;
use crate::program::Value;
use crate::types::{BOOL, Type};

/// The operations that are one LLVM instruction on two like operands.
fn plain_binary(op: Op) -> Option<&'static str> {
    Some(match op {
        Op::IAdd => "add",
        Op::ISub => "sub",
        Op::IMul => "mul",
        Op::UDiv => "udiv",
        Op::SDiv => "sdiv",
        Op::UMod => "urem",
        Op::SRem => "srem",
        Op::FAdd => "fadd",
        Op::FSub => "fsub",
        Op::FMul => "fmul",
        Op::FDiv => "fdiv",
        Op::ShiftLeftLogical => "shl",
        Op::ShiftRightLogical => "lshr",
        Op::ShiftRightArithmetic => "ashr",
        Op::BitwiseAnd | Op::LogicalAnd => "and",
        Op::BitwiseOr | Op::LogicalOr => "or",
        Op::BitwiseXor => "xor",
        Op::IEqual | Op::LogicalEqual | Op::PtrEqual => "icmp eq",
        Op::INotEqual | Op::LogicalNotEqual | Op::PtrNotEqual => "icmp ne",
        Op::ULessThan => "icmp ult",
        Op::ULessThanEqual => "icmp ule",
        Op::UGreaterThan => "icmp ugt",
        Op::UGreaterThanEqual => "icmp uge",
        Op::SLessThan => "icmp slt",
        Op::SLessThanEqual => "icmp sle",
        Op::SGreaterThan => "icmp sgt",
        Op::SGreaterThanEqual => "icmp sge",
        Op::Ordered => "fcmp ord",
        Op::FOrdEqual => "fcmp oeq",
        Op::FOrdNotEqual | Op::LessOrGreater => "fcmp one",
        Op::FOrdLessThan => "fcmp olt",
        Op::FOrdLessThanEqual => "fcmp ole",
        Op::FOrdGreaterThan => "fcmp ogt",
        Op::FOrdGreaterThanEqual => "fcmp oge",
        Op::Unordered => "fcmp uno",
        Op::FUnordEqual => "fcmp ueq",
        Op::FUnordNotEqual => "fcmp une",
        Op::FUnordLessThan => "fcmp ult",
        Op::FUnordLessThanEqual => "fcmp ule",
        Op::FUnordGreaterThan => "fcmp ugt",
        Op::FUnordGreaterThanEqual => "fcmp uge",
        _ => return None,
    })
}

/// The mask that `llvm.is.fpclass` takes.
fn float_class(op: Op) -> Option<u32> {
    Some(match op {
        Op::IsNan => 0x003,
        Op::IsInf => 0x204,
        Op::IsFinite => 0x1f8,
        Op::IsNormal => 0x108,
        _ => return None,
    })
}

pub fn zero(ty: &Type) -> Value {
    Value::new(ty.clone(), "zeroinitializer")
}

/// An integer, or a vector that has it in every lane.
pub fn splat(ty: &Type, number: impl Display) -> Value {
    match ty {
        Type::Vector(element, _) => Value::new(ty.clone(), format!("splat ({element} {number})")),
        _ => Value::new(ty.clone(), number),
    }
}

impl<'m> Body<'_, 'm> {
    pub(super) fn arithmetic(&mut self, instruction: &Instruction<'m>, ty: &Type) -> Outcome {
        let op = instruction.op;
        if let Some(name) = plain_binary(op) {
            return self.plain_binary(name, instruction, ty).map(Some);
        }
        if let Some(class) = float_class(op) {
            let x = self.operand(instruction, 0)?;
            return Ok(Some(self.emit(
                ty,
                format!("call {ty} @llvm.is.fpclass({x}, i32 {class})"),
            )));
        }
        match op {
            Op::SNegate | Op::FNegate | Op::Not | Op::LogicalNot | Op::SignBitSet => {}
            Op::BitCount | Op::BitReverse | Op::Any | Op::All => {}
            Op::SMod | Op::FMod | Op::FRem | Op::Dot | Op::VectorTimesScalar => {
                let (x, y) = (self.operand(instruction, 0)?, self.operand(instruction, 1)?);
                return self.compound_binary(op, x, y).map(Some);
            }
            Op::IAddCarry | Op::ISubBorrow | Op::UMulExtended | Op::SMulExtended => {
                return self.double_width(instruction, ty).map(Some);
            }
            Op::FmaKHR => {
                let operands = self.operands(instruction, 0)?;
                return self.built_in("fma", true, ty, &operands).map(Some);
            }
            Op::Select => {
                let operands = crate::types::list(self.operands(instruction, 0)?);
                return Ok(Some(self.emit(ty, format!("select {operands}"))));
            }
            _ => return Ok(None),
        }
        let x = self.operand(instruction, 0)?;
        self.unary(op, x, ty).map(Some)
    }

    pub(super) fn binary(&mut self, name: &str, left: &Value, right: &Value) -> Value {
        let ty = if name.contains("cmp") {
            left.ty.shaped(BOOL)
        } else {
            left.ty.clone()
        };
        self.emit(&ty, format!("{name} {left}, {}", right.text))
    }

    fn plain_binary(
        &mut self,
        name: &str,
        instruction: &Instruction<'_>,
        ty: &Type,
    ) -> Result<Value> {
        let (left, mut right) = (self.operand(instruction, 0)?, self.operand(instruction, 1)?);
        if name.contains("sh") {
            right = self.resize(right, &left.ty, false);
        }
        let can_wrap = matches!(name, "add" | "sub" | "mul" | "shl");
        let has = |decoration| can_wrap && self.program.annotations.has(instruction.id, decoration);
        let signed = if has(Decoration::NoSignedWrap) {
            "nsw"
        } else {
            ""
        };
        let unsigned = if has(Decoration::NoUnsignedWrap) {
            "nuw"
        } else {
            ""
        };
        let is_exact = self.program.options.math.correctly_rounded_divide_sqrt;
        let tolerance = if name == "fdiv" && ty.bits() == 32 && !is_exact {
            ", !fpmath !{float 2.5}"
        } else {
            ""
        };
        Ok(self.emit(
            ty,
            format!(
                "{name} {unsigned} {signed} {left}, {}{tolerance}",
                right.text
            ),
        ))
    }

    fn unary(&mut self, op: Op, x: Value, ty: &Type) -> Result<Value> {
        Ok(match op {
            Op::SNegate => self.binary("sub", &zero(ty), &x),
            Op::FNegate => self.emit(ty, format!("fneg {x}")),
            Op::Not | Op::LogicalNot => self.binary("xor", &x, &splat(ty, -1)),
            Op::SignBitSet => {
                let integers = x.ty.shaped(Type::Int(x.ty.bits()));
                let bits = self.cast("bitcast", x, &integers);
                self.binary("icmp slt", &bits, &zero(&integers))
            }
            Op::BitCount => {
                let count = self.intrinsic("ctpop", &x.ty.clone(), &[x]);
                self.resize(count, ty, false)
            }
            Op::BitReverse => self.intrinsic("bitreverse", ty, &[x]),
            _ => {
                // Clang writes OpenCL C's `any` and `all` like this, though they test sign bits.
                let flags = if *x.ty.scalar() == BOOL {
                    x
                } else {
                    self.binary("icmp slt", &x, &zero(&x.ty))
                };
                self.fold_lanes(if op == Op::Any { "or" } else { "and" }, &flags)
            }
        })
    }

    fn compound_binary(&mut self, op: Op, x: Value, y: Value) -> Result<Value> {
        let ty = x.ty.clone();
        Ok(match op {
            Op::FRem => self.built_in("fmod", true, &ty, &[x, y])?,
            Op::FMod => {
                let remainder = self.built_in("fmod", true, &ty, &[x, y.clone()])?;
                let remainder = self.with_sign_of(&remainder, &y, ["fcmp olt", "fcmp one", "fadd"]);
                self.built_in("copysign", true, &ty, &[remainder, y])?
            }
            Op::SMod => {
                let remainder = self.binary("srem", &x, &y);
                self.with_sign_of(&remainder, &y, ["icmp slt", "icmp ne", "add"])
            }
            Op::Dot => {
                let products = self.binary("fmul", &x, &y);
                self.fold_lanes("fadd", &products)
            }
            _ => {
                let factors = self.assemble(&ty, vec![y; ty.lanes() as usize]);
                self.binary("fmul", &x, &factors)
            }
        })
    }

    /// Moves a remainder to the divisor's side of zero.
    fn with_sign_of(
        &mut self,
        remainder: &Value,
        divisor: &Value,
        [less, differs, add]: [&str; 3],
    ) -> Value {
        let zero = zero(&remainder.ty);
        let [first, second] = [remainder, divisor].map(|value| self.binary(less, value, &zero));
        let (opposite, nonzero) = (
            self.binary("xor", &first, &second),
            self.binary(differs, remainder, &zero),
        );
        let (wrong, moved) = (
            self.binary("and", &opposite, &nonzero),
            self.binary(add, remainder, divisor),
        );
        self.emit(
            &remainder.ty,
            format!("select {wrong}, {moved}, {remainder}"),
        )
    }

    pub(super) fn fold_lanes(&mut self, name: &str, vector: &Value) -> Value {
        let mut lanes = self.lanes(vector);
        let first = lanes.remove(0);
        lanes
            .iter()
            .fold(first, |total, lane| self.binary(name, &total, lane))
    }

    /// The operations that give a low and a high part.
    fn double_width(&mut self, instruction: &Instruction<'_>, ty: &Type) -> Result<Value> {
        let (x, y) = (self.operand(instruction, 0)?, self.operand(instruction, 1)?);
        let part = x.ty.clone();
        let parts = match instruction.op {
            Op::IAddCarry => {
                let sum = self.binary("add", &x, &y);
                let carry = self.binary("icmp ult", &sum, &x);
                vec![sum, self.resize(carry, &part, false)]
            }
            Op::ISubBorrow => {
                let borrow = self.binary("icmp ult", &x, &y);
                vec![
                    self.binary("sub", &x, &y),
                    self.resize(borrow, &part, false),
                ]
            }
            op => vec![
                self.binary("mul", &x, &y),
                self.high_product(x, y, op == Op::SMulExtended)?,
            ],
        };
        Ok(self.assemble(ty, parts))
    }
}
