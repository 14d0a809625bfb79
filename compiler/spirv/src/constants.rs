//! Constants, specialisation constants, and the operations on them.

use gantry_llvm::Result;
use gantry_portable::UNSUPPORTED_PREFIX;
use rspirv::spirv::{Decoration, Op};

use crate::instruction::{Id, Instruction, number};
use crate::program::{Deferred, Program, Value};
use crate::types::{Type, list};

/// A few instructions can describe a constant of any size.
const MAX_CONSTANT_BYTES: usize = 256 << 20;

impl Program<'_> {
    pub fn constant(&self, id: Id) -> Result<Value> {
        match self.values.get(&id) {
            Some(value) => Ok(value.clone()),
            None => refuse!("%{id} is not defined where it is used"),
        }
    }

    pub fn integer(&self, id: Id) -> Result<u64> {
        match self.integers.get(&id) {
            Some(&value) => Ok(value),
            None => refuse!("%{id} is no integer constant"),
        }
    }

    pub fn take_constant(&mut self, constant: &Instruction<'_>) -> Result<()> {
        if constant.ty == 0 {
            refuse!("the device does not support this instruction");
        }
        let (id, ty) = (constant.id, self.ty(constant.ty)?);
        let number_of_override = self.annotations.value(id, Decoration::SpecId);
        let given = self
            .overrides
            .iter()
            .rfind(|each| Some(each.id) == number_of_override);
        let given = given.map(|each| each.bits);
        let text = match constant.op {
            Op::ConstantTrue | Op::SpecConstantTrue => {
                self.scalar(id, &ty, (given != Some(0)).into())?
            }
            Op::ConstantFalse | Op::SpecConstantFalse => {
                self.scalar(id, &ty, (given > Some(0)).into())?
            }
            Op::Constant if matches!(ty, Type::Int(65..)) => {
                number(constant.operands, ty.bits()).to_string()
            }
            Op::Constant | Op::SpecConstant => self.scalar(
                id,
                &ty,
                given.unwrap_or(number(constant.operands, 64) as u64),
            )?,
            Op::ConstantNull if matches!(ty, Type::Int(..=64)) => self.scalar(id, &ty, 0)?,
            Op::ConstantNull => "zeroinitializer".into(),
            Op::Undef => "undef".into(),
            Op::ConstantComposite | Op::SpecConstantComposite => self.composite(constant, &ty)?,
            Op::SpecConstantOp => self.operation(constant, &ty)?,
            // This fails the build only if a kernel can reach it.
            Op::ConstantFunctionPointerINTEL => {
                let symbol = format!("@\"{UNSUPPORTED_PREFIX}function pointers\"");
                self.imports
                    .insert(symbol.clone(), format!("declare void {symbol}()\n"));
                symbol
            }
            Op::ConstantSampler => {
                let [addressing, normalised, filter] = [0, 1, 2].map(|index| constant.word(index));
                let bits = addressing?.min(4) << 1 | normalised? & 1 | 0x10 << (filter? & 1);
                self.deferred.insert(id, Deferred::Sampler(bits));
                return Ok(());
            }
            _ => refuse!("the device does not support this instruction outside a function"),
        };
        self.values.insert(id, Value::new(ty, text));
        Ok(())
    }

    fn scalar(&mut self, id: Id, ty: &Type, bits: u64) -> Result<String> {
        if ty.bits() > 64 {
            refuse!("a specialisation constant has at most 64 bits");
        }
        let bits = bits & (u64::MAX >> (64 - ty.bits()));
        Ok(match ty {
            Type::Int(_) => {
                self.integers.insert(id, bits);
                bits.to_string()
            }
            Type::Float(width) => format!("bitcast (i{width} {bits} to {ty})"),
            _ => refuse!("{ty} is no number"),
        })
    }

    fn composite(&mut self, constant: &Instruction<'_>, ty: &Type) -> Result<String> {
        let sizes = constant
            .operands
            .iter()
            .filter_map(|part| self.values.get(part));
        if sizes.map(|part| part.text.len()).sum::<usize>() > MAX_CONSTANT_BYTES {
            refuse!("the constant is too large");
        }
        let parts = constant.operands.iter().map(|&part| self.constant(part));
        let parts = list(parts.collect::<Result<Vec<_>>>()?);
        self.composites
            .insert(constant.id, constant.operands.to_vec());
        Ok(match ty {
            Type::Vector(..) => format!("<{parts}>"),
            Type::Struct(id, _) => self.braces(*id, &parts),
            _ => format!("[{parts}]"),
        })
    }

    fn operation(&mut self, wrapper: &Instruction<'_>, ty: &Type) -> Result<String> {
        let Some(op) = Op::from_u32(wrapper.word(0)?) else {
            refuse!("its operation is unknown");
        };
        let inner = Instruction {
            op,
            ..wrapper.skip(1)
        };
        let first = self.constant(inner.word(0)?)?;
        let cast = |name: &str| Ok(format!("{name} ({first} to {ty})"));
        match op {
            Op::Bitcast | Op::PtrCastToCrossWorkgroupALTERA | Op::CrossWorkgroupCastToPtrALTERA => {
                cast("bitcast")
            }
            Op::PtrCastToGeneric | Op::GenericCastToPtr => cast("addrspacecast"),
            Op::ConvertPtrToU => cast("ptrtoint"),
            Op::ConvertUToPtr => cast("inttoptr"),
            Op::AccessChain
            | Op::InBoundsAccessChain
            | Op::PtrAccessChain
            | Op::InBoundsPtrAccessChain => {
                let indices = inner
                    .words_from(1)
                    .iter()
                    .map(|&index| self.constant(index));
                let indices = indices.collect::<Result<_>>()?;
                Ok(format!(
                    "getelementptr ({})",
                    self.access_chain(&inner, first, indices)?
                ))
            }
            Op::Select => {
                let chosen = if self.integer(inner.word(0)?)? != 0 {
                    1
                } else {
                    2
                };
                self.alias(inner.id, inner.word(chosen)?)
            }
            Op::CompositeExtract => {
                let part =
                    |whole, &index: &u32| self.composites.get(&whole)?.get(index as usize).copied();
                match inner.words_from(1).iter().try_fold(inner.word(0)?, part) {
                    Some(part) => self.alias(inner.id, part),
                    None => refuse!("the composite has no such part"),
                }
            }
            _ => {
                let second = inner.word(1).map_or(Ok(0), |second| self.integer(second))?;
                let result = fold(op, self.integer(inner.word(0)?)?, second, first.ty.bits())?;
                self.scalar(inner.id, ty, result)
            }
        }
    }

    fn alias(&mut self, id: Id, original: Id) -> Result<String> {
        self.integers
            .extend(self.integer(original).map(|value| (id, value)));
        self.composites.extend(
            self.composites
                .get(&original)
                .map(|parts| (id, parts.clone())),
        );
        Ok(self.constant(original)?.text)
    }

    /// The operands of the `getelementptr` for any of the access chains.
    pub fn access_chain(
        &self,
        chain: &Instruction<'_>,
        base: Value,
        mut indices: Vec<Value>,
    ) -> Result<String> {
        let pointee = self.pointee(&base.ty)?;
        let mut ids = chain.words_from(1).to_vec();
        if matches!(chain.op, Op::AccessChain | Op::InBoundsAccessChain) {
            indices.insert(0, Value::new(crate::types::INT, 0));
            ids.insert(0, 0);
        }
        let mut current = pointee.clone();
        for (index, id) in indices.iter_mut().zip(ids).skip(1) {
            let mut member = 0;
            if matches!(current, Type::Struct(..)) {
                // LLVM wants exactly 32 bits here.
                member = self.integer(id)?;
                *index = Value::new(crate::types::INT, member);
            }
            current = current.member(member)?;
        }
        Ok(format!("{pointee}, {base}, {}", list(indices)))
    }
}

/// An operation on integers of `bits` bits. Division by zero gives zero.
fn fold(op: Op, a: u64, b: u64, bits: u32) -> Result<u64> {
    let [signed_a, signed_b] = [a, b].map(|value| (value << (64 - bits)) as i64 >> (64 - bits));
    let remainder = signed_a.checked_rem(signed_b).unwrap_or(0);
    Ok(match op {
        Op::UConvert => a,
        Op::SConvert => signed_a as u64,
        Op::SNegate => a.wrapping_neg(),
        Op::Not | Op::LogicalNot => !a,
        Op::IAdd => a.wrapping_add(b),
        Op::ISub => a.wrapping_sub(b),
        Op::IMul => a.wrapping_mul(b),
        Op::UDiv => a.checked_div(b).unwrap_or(0),
        Op::SDiv => signed_a.checked_div(signed_b).unwrap_or(0) as u64,
        Op::UMod => a.checked_rem(b).unwrap_or(0),
        Op::SMod if remainder != 0 && (remainder < 0) != (signed_b < 0) => {
            (remainder + signed_b) as u64
        }
        Op::SRem | Op::SMod => remainder as u64,
        Op::ShiftLeftLogical => a.wrapping_shl(b as u32),
        Op::ShiftRightLogical => a.wrapping_shr(b as u32),
        Op::ShiftRightArithmetic => signed_a.wrapping_shr(b as u32) as u64,
        Op::BitwiseAnd | Op::LogicalAnd => a & b,
        Op::BitwiseOr | Op::LogicalOr => a | b,
        Op::BitwiseXor => a ^ b,
        Op::IEqual | Op::LogicalEqual => (a == b).into(),
        Op::INotEqual | Op::LogicalNotEqual => (a != b).into(),
        Op::ULessThan => (a < b).into(),
        Op::ULessThanEqual => (a <= b).into(),
        Op::UGreaterThan => (a > b).into(),
        Op::UGreaterThanEqual => (a >= b).into(),
        Op::SLessThan => (signed_a < signed_b).into(),
        Op::SLessThanEqual => (signed_a <= signed_b).into(),
        Op::SGreaterThan => (signed_a > signed_b).into(),
        Op::SGreaterThanEqual => (signed_a >= signed_b).into(),
        _ => refuse!("Op{op:?} is not supported on specialisation constants"),
    })
}
