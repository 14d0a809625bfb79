//! Instructions that compute each lane from the same lane of their operands.

use super::{Emitter, Mask};
use crate::ir::{intrinsic_name, is_division, leaf_types, members, vector_like};
use gantry_llvm::{FloatPredicate::*, IntPredicate::*, Opcode, Opcode::*, Type, Value};

/// Intrinsics whose vector form takes a vector for every argument, all of the result's type.
const ELEMENTWISE: [&str; 41] = [
    "bitreverse",
    "bswap",
    "canonicalize",
    "ceil",
    "copysign",
    "cos",
    "ctpop",
    "exp",
    "exp10",
    "exp2",
    "fabs",
    "floor",
    "fma",
    "fshl",
    "fshr",
    "log",
    "log10",
    "log2",
    "maximum",
    "maximumnum",
    "maxnum",
    "minimum",
    "minimumnum",
    "minnum",
    "nearbyint",
    "pow",
    "rint",
    "round",
    "roundeven",
    "sadd.sat",
    "sin",
    "smax",
    "smin",
    "sqrt",
    "ssub.sat",
    "tan",
    "trunc",
    "uadd.sat",
    "umax",
    "umin",
    "usub.sat",
];

/// Intrinsics whose second argument is a constant.
const WITH_FLAG: [&str; 4] = ["abs", "ctlz", "cttz", "is.fpclass"];

const BINARY: [Opcode; 13] = [
    LLVMAdd, LLVMSub, LLVMMul, LLVMAnd, LLVMOr, LLVMXor, LLVMShl, LLVMLShr, LLVMAShr, LLVMFAdd,
    LLVMFSub, LLVMFMul, LLVMFDiv,
];
const CASTS: [Opcode; 12] = [
    LLVMTrunc,
    LLVMZExt,
    LLVMSExt,
    LLVMFPToUI,
    LLVMFPToSI,
    LLVMUIToFP,
    LLVMSIToFP,
    LLVMFPTrunc,
    LLVMFPExt,
    LLVMPtrToInt,
    LLVMIntToPtr,
    LLVMAddrSpaceCast,
];

type Parts<'c> = Vec<Value<'c>>;

/// Whether each element of the result comes from the same element of vectors, and from scalars.
pub fn is_elementwise(instruction: Value<'_>) -> bool {
    let count = |value: Value<'_>| value.ty().is_vector().then(|| value.ty().element_count());
    match instruction.opcode() {
        Some(LLVMCall) => intrinsic_name(instruction).is_some_and(|name| {
            let short = name.trim_start_matches("llvm.");
            ELEMENTWISE.contains(&short)
                || WITH_FLAG.contains(&short)
                || saturates(instruction, short)
        }),
        Some(LLVMBitCast) => count(instruction) == count(instruction.operand(0)),
        Some(opcode) => {
            is_division(instruction)
                || [&BINARY[..], &CASTS].concat().contains(&opcode)
                || matches!(
                    opcode,
                    LLVMFNeg | LLVMFreeze | LLVMICmp | LLVMFCmp | LLVMSelect
                )
        }
        None => false,
    }
}

/// Whether a call of the intrinsic `short` is a conversion that [`Emitter::saturate`] can do.
fn saturates(call: Value<'_>, short: &str) -> bool {
    matches!(short, "fptosi.sat" | "fptoui.sat")
        && call.operand(0).ty().scalar().bits() != Some(16)
        && call.ty().scalar().bits() <= Some(64)
}

/// Which scalars of `ty` make up the member at `path`.
fn member_range(mut ty: Type<'_>, path: &[u32]) -> std::ops::Range<usize> {
    let mut start = 0;
    for &index in path {
        let members = members(ty).expect("the path fits the type");
        start += members[..index as usize]
            .iter()
            .map(|&member| leaf_types(member).len())
            .sum::<usize>();
        ty = members[index as usize];
    }
    start..start + leaf_types(ty).len()
}

impl<'c> Emitter<'_, 'c> {
    /// `None` for an instruction that has no vector form.
    pub(super) fn emit_arithmetic(
        &self,
        instruction: Value<'c>,
        mask: Mask<'c>,
    ) -> Option<Parts<'c>> {
        let (builder, opcode) = (&self.builder, instruction.opcode()?);
        let operand = |index| instruction.operand(index);
        let each = |emit: &dyn Fn(&[Value<'c>]) -> Value<'c>| {
            Some(self.map_parts(instruction, &instruction.operands(), emit))
        };
        let cast = |opcode| {
            each(&|v| builder.cast(opcode, v[0], vector_like(v[0], instruction.ty().scalar())))
        };
        match opcode {
            _ if is_division(instruction) => each(&|v| self.divide(instruction, v[0], v[1], mask)),
            // As in a linear value, so that lanes whose bits do overlap agree in both forms.
            LLVMOr if instruction.is_disjoint() && instruction.ty().bits() > Some(1) => {
                each(&|v| builder.add(v[0], v[1]))
            }
            _ if BINARY.contains(&opcode) => each(&|v| builder.binary(opcode, v[0], v[1])),
            LLVMFNeg => each(&|v| builder.fneg(v[0])),
            LLVMFreeze => each(&|v| builder.freeze(v[0])),
            LLVMICmp => each(&|v| builder.icmp(instruction.int_predicate(), v[0], v[1])),
            LLVMFCmp => each(&|v| builder.fcmp(instruction.float_predicate(), v[0], v[1])),
            // x86 converts and gathers with signed integers.
            LLVMZExt if instruction.is_non_negative() => cast(LLVMSExt),
            LLVMUIToFP if instruction.is_non_negative() => cast(LLVMSIToFP),
            _ if CASTS.contains(&opcode) => cast(opcode),
            LLVMBitCast if is_elementwise(instruction) => cast(opcode),
            LLVMBitCast => self.reinterpret(operand(0), instruction.ty()),
            LLVMSelect if operand(0).ty().is_vector() => {
                each(&|v| builder.select(v[0], v[1], v[2]))
            }
            LLVMSelect => {
                let mut condition = self.scalar_or_vector(operand(0));
                if self.packs(instruction) && condition.ty().is_vector() {
                    let count = instruction.ty().element_count() as u32;
                    condition = self.repeat_lanes(condition, count);
                }
                Some(
                    self.map_parts(instruction, &[operand(1), operand(2)], &|v| {
                        builder.select(condition, v[0], v[1])
                    }),
                )
            }
            LLVMGetElementPtr if instruction.ty().is_pointer() => {
                Some(vec![self.address(instruction)])
            }
            LLVMCall => self.emit_intrinsic(instruction),
            _ => self.rearrange(instruction),
        }
    }

    /// Applies `emit` to the first parts of all `operands`, then to the second, and so on.
    fn map_parts(
        &self,
        instruction: Value<'c>,
        operands: &[Value<'c>],
        emit: &dyn Fn(&[Value<'c>]) -> Value<'c>,
    ) -> Parts<'c> {
        let is_packed = self.packs(instruction) && is_elementwise(instruction);
        let parts = |&operand: &Value<'c>| {
            if is_packed {
                vec![self.packed(operand)]
            } else {
                self.parts(operand)
            }
        };
        let operands: Vec<_> = operands.iter().map(parts).collect();
        let part = |index: usize| {
            let result = emit(
                &operands
                    .iter()
                    .map(|parts| parts[index])
                    .collect::<Vec<_>>(),
            );
            result.add_fast_math_flags(instruction.fast_math_flags());
            result
        };
        (0..operands[0].len()).map(part).collect()
    }

    fn scalar_or_vector(&self, value: Value<'c>) -> Value<'c> {
        if self.analysis.is_uniform(value) {
            self.first(value)
        } else {
            self.vector(value)
        }
    }

    /// Uniform operands stay scalar, which lets a gather use one base and narrow indices.
    fn address(&self, gep: Value<'c>) -> Value<'c> {
        let operands: Vec<_> = (gep.operands().into_iter())
            .map(|operand| self.scalar_or_vector(operand))
            .collect();
        let step =
            |base, indices: &[Value<'c>]| self.builder.gep(gep.indexed_type(), base, indices);
        let address = match gep.operands()[1..] {
            [index] if let Some((uniform, rest)) = self.split_sum(index) => {
                let start = uniform
                    .iter()
                    .fold(operands[0], |at, &term| step(at, &[self.first(term)]));
                step(start, &[self.vector(rest)])
            }
            _ => step(operands[0], &operands[1..]),
        };
        if address.ty().is_vector() {
            address
        } else {
            self.splat(address)
        }
    }

    /// Parts a 64-bit sum into its uniform terms and one other, which is an extended `int`.
    fn split_sum(&self, sum: Value<'c>) -> Option<(Vec<Value<'c>>, Value<'c>)> {
        let (mut uniform, mut rest) = (Vec::new(), sum);
        while rest.is(LLVMAdd) && rest.ty().bits() == Some(64) {
            let side = (0..2).find(|&side| self.analysis.is_uniform(rest.operand(side)))?;
            uniform.push(rest.operand(side));
            rest = rest.operand(1 - side);
        }
        let is_narrow = rest.is(LLVMSExt) && !self.analysis.is_uniform(rest);
        (is_narrow && !uniform.is_empty()).then_some((uniform, rest))
    }

    /// A bit cast, which may join or split the scalars of each lane.
    fn reinterpret(&self, value: Value<'c>, to: Type<'c>) -> Option<Parts<'c>> {
        let builder = &self.builder;
        let (from_bits, to_bits) = (value.ty().scalar().bits()?, to.scalar().bits()?);
        if from_bits.max(to_bits) % from_bits.min(to_bits) != 0 {
            return None;
        }
        let integers = |bits| self.module.context().int_type(bits).vector(self.lanes);
        let (from_type, to_type) = (integers(from_bits), integers(to_bits));
        let pieces: Vec<_> = self
            .parts(value)
            .into_iter()
            .map(|part| builder.bitcast(part, from_type))
            .collect();
        let mut results = Vec::new();
        if from_bits >= to_bits {
            for piece in pieces {
                for shift in (0..from_bits).step_by(to_bits as usize) {
                    results.push(builder.int_cast(
                        builder.lshr(piece, from_type.const_int(shift.into())),
                        to_type,
                        false,
                    ));
                }
            }
        } else {
            for group in pieces.chunks((to_bits / from_bits) as usize) {
                let place = |(piece, index): (&Value<'c>, i64)| {
                    // One undefined element, such as the fourth of a `char3`, must not spoil the rest.
                    let piece = builder.int_cast(builder.freeze(*piece), to_type, false);
                    builder.shl(piece, to_type.const_int(index * i64::from(from_bits)))
                };
                results.extend(
                    group
                        .iter()
                        .zip(0..)
                        .map(place)
                        .reduce(|low, high| builder.or(low, high)),
                );
            }
        }
        Some(
            results
                .into_iter()
                .map(|each| builder.bitcast(each, to.scalar().vector(self.lanes)))
                .collect(),
        )
    }

    /// Instructions that only move scalars around, which here means picking parts.
    fn rearrange(&self, instruction: Value<'c>) -> Option<Parts<'c>> {
        if !instruction.is_any(&[
            LLVMExtractElement,
            LLVMInsertElement,
            LLVMShuffleVector,
            LLVMExtractValue,
            LLVMInsertValue,
        ]) {
            return None;
        }
        let (builder, source) = (&self.builder, instruction.operand(0));
        let mut parts = self.parts(source);
        // With a constant index, the comparison folds and the selection is simplified away.
        let pick = |index: Value<'c>, position: usize, chosen, other| {
            let index = self.scalar_or_vector(index);
            builder.select(
                builder.icmp(LLVMIntEQ, index, index.ty().const_int(position as i64)),
                chosen,
                other,
            )
        };
        Some(match instruction.opcode()? {
            LLVMExtractElement => match instruction.operand(1).as_unsigned() {
                Some(index) => vec![parts.get(index as usize).copied().unwrap_or(parts[0])],
                None => vec![(1..parts.len()).fold(parts[0], |found, at| {
                    pick(instruction.operand(1), at, parts[at], found)
                })],
            },
            LLVMInsertElement => {
                let (element, index) =
                    (self.vector(instruction.operand(1)), instruction.operand(2));
                let place = |(at, old): (usize, Value<'c>)| match index.as_unsigned() {
                    Some(index) if index == at as u64 => element,
                    Some(_) => old,
                    None => pick(index, at, element, old),
                };
                parts.into_iter().enumerate().map(place).collect()
            }
            LLVMShuffleVector => {
                parts.extend(self.parts(instruction.operand(1)));
                let choose =
                    |at: Option<u32>| at.map_or(parts[0].ty().poison(), |at| parts[at as usize]);
                instruction.shuffle_mask().into_iter().map(choose).collect()
            }
            LLVMExtractValue => parts[member_range(source.ty(), &instruction.indices())].to_vec(),
            _ => {
                parts.splice(
                    member_range(source.ty(), &instruction.indices()),
                    self.parts(instruction.operand(1)),
                );
                parts
            }
        })
    }

    fn emit_intrinsic(&self, call: Value<'c>) -> Option<Parts<'c>> {
        let (builder, name, arguments) = (&self.builder, intrinsic_name(call)?, call.arguments());
        let result_type = |part| vector_like(part, call.ty().scalar());
        let overloaded = |types: &[Type<'c>], arguments: &[Value<'c>]| {
            builder.call(self.module.intrinsic(&name, types), arguments)
        };
        let fold = |opcode| {
            Some(vec![
                self.parts(arguments[0])
                    .into_iter()
                    .reduce(|left, right| builder.binary(opcode, left, right))?,
            ])
        };
        Some(match name.strip_prefix("llvm.")? {
            short if ELEMENTWISE.contains(&short) => {
                self.map_parts(call, &arguments, &|v| self.call_intrinsic(&name, v))
            }
            short if WITH_FLAG.contains(&short) => self.map_parts(call, &arguments[..1], &|v| {
                self.call_intrinsic(&name, &[v[0], arguments[1]])
            }),
            "ldexp" => self.map_parts(call, &arguments, &|v| {
                overloaded(&[v[0].ty(), v[1].ty()], v)
            }),
            "scmp" | "ucmp" => self.map_parts(call, &arguments, &|v| {
                overloaded(&[result_type(v[0]), v[0].ty()], v)
            }),
            short if saturates(call, short) => self.map_parts(call, &arguments, &|v| {
                self.saturate(v[0], result_type(v[0]), short == "fptosi.sat")
            }),
            "vector.reduce.and" => fold(LLVMAnd)?,
            "vector.reduce.or" => fold(LLVMOr)?,
            "vector.reduce.xor" => fold(LLVMXor)?,
            "vector.reduce.add" => fold(LLVMAdd)?,
            _ => return None,
        })
    }

    /// A saturating conversion. LLVM's own expansion goes lane by lane.
    fn saturate(&self, real: Value<'c>, to: Type<'c>, signed: bool) -> Value<'c> {
        let builder = &self.builder;
        let magnitude = to.element().bits().expect("an integer") - u32::from(signed);
        let highest = ((1_i128 << magnitude) - 1) as i64;
        let lowest = if signed { !highest } else { 0 };
        let bound = |value: f64| {
            builder.splat(
                real.ty().element().const_float(value),
                to.element_count() as u32,
            )
        };
        let keep_if = |predicate, value, limit| {
            builder.select(builder.fcmp(predicate, value, limit), value, limit)
        };
        let convert = |value| builder.cast(if signed { LLVMFPToSI } else { LLVMFPToUI }, value, to);
        // This also raises a NaN, which is all that an unsigned type needs.
        let raised = keep_if(LLVMRealOGT, real, bound(lowest as f64));
        let is_float = real.ty().element().bits() == Some(32);
        let precision = if is_float {
            f32::MANTISSA_DIGITS
        } else {
            f64::MANTISSA_DIGITS
        };
        let clamped = if magnitude <= precision {
            convert(keep_if(LLVMRealOLT, raised, bound(highest as f64)))
        } else {
            let too_high = builder.fcmp(LLVMRealOGE, real, bound(2_f64.powi(magnitude as i32)));
            builder.select(too_high, to.const_int(highest), convert(raised))
        };
        if !signed {
            return clamped;
        }
        builder.select(builder.fcmp(LLVMRealUNO, real, real), to.zero(), clamped)
    }
}
