//! The calls that remain after inlining: intrinsics, and what the hardware supplies.

use gantry_builtins::SUB_GROUP_BARRIER;
use gantry_llvm::sys::LLVMFastMathApproxFunc;
use gantry_llvm::{Result, Value};
use rspirv::grammar::OPENCL_STD_100_INSTRUCTION_TABLE;
use rspirv::spirv::{BuiltIn, Decoration, Op};

use super::binary::OPENCL_STD;
use super::part::{Part, Scalar};
use super::{Writer, unsupported};
use crate::spirv::sub_groups::{ACTIVE_LANES, BALLOT, LANE_ID, SHUFFLE, SUB_GROUP_ID};
use crate::spirv::{BARRIER, GROUP_ID, LOCAL_ID, LOCAL_SIZE};

/// Intrinsics that only inform the optimiser.
const HINTS: &[&str] = &[
    "assume",
    "experimental.noalias.scope.decl",
    "lifetime.end",
    "lifetime.start",
    "prefetch",
    "sideeffect",
    "stackrestore",
];

/// The name in `OpenCL.std` of an intrinsic. For most, it is the same.
fn standard_name(intrinsic: &str) -> &str {
    match intrinsic {
        "abs" => "s_abs",
        "ctlz" => "clz",
        "cttz" => "ctz",
        "ctpop" => "popcount",
        "smax" => "s_max",
        "smin" => "s_min",
        "umax" => "u_max",
        "umin" => "u_min",
        "sadd.sat" => "s_add_sat",
        "ssub.sat" => "s_sub_sat",
        "uadd.sat" => "u_add_sat",
        "usub.sat" => "u_sub_sat",
        "fmuladd" => "mad",
        "maxnum" | "maximumnum" => "fmax",
        "minnum" | "minimumnum" => "fmin",
        "nearbyint" | "roundeven" => "rint",
        same => same,
    }
}

/// The number of an instruction of `OpenCL.std`, and how many operands it has.
fn standard_instruction(name: &str) -> Option<(u32, usize)> {
    let mut all = OPENCL_STD_100_INSTRUCTION_TABLE.iter();
    let found = all.find(|instruction| instruction.opname == name)?;
    Some((found.opcode.into(), found.operands.len()))
}

impl<'c> Writer<'_, 'c> {
    pub fn call(&mut self, call: Value<'c>) -> Result<Vec<Part>> {
        let callee = call.callee().ok_or_else(|| unsupported(call))?;
        if let Some(name) = callee.intrinsic_name() {
            return self.intrinsic(call, name.trim_start_matches("llvm."));
        }
        let (name, argument) = (callee.name(), call.operand(0));
        let part = match name.as_str() {
            LOCAL_ID => self.built_in(BuiltIn::LocalInvocationId, argument),
            LOCAL_SIZE => self.built_in(BuiltIn::WorkgroupSize, argument),
            GROUP_ID => self.built_in(BuiltIn::WorkgroupId, argument),
            SUB_GROUP_ID => self.sub_group_variable(BuiltIn::SubgroupId),
            LANE_ID => self.sub_group_variable(BuiltIn::SubgroupLocalInvocationId),
            ACTIVE_LANES => self.active_lanes(),
            BALLOT => self.ballot(argument, call.operand(1))?,
            SHUFFLE => self.read_lane(call.operand(1), call.operand(2))?,
            BARRIER => {
                self.barrier(argument);
                return Ok(Vec::new());
            }
            SUB_GROUP_BARRIER => {
                self.sub_group_barrier();
                return Ok(Vec::new());
            }
            _ => return Err(unsupported(call)),
        };
        Ok(vec![part])
    }

    fn built_in(&mut self, built_in: BuiltIn, axis: Value<'c>) -> Part {
        let ty = self.binary.vector_type(Scalar::LONG, 3);
        let variable = self.binary.built_in(built_in, ty);
        let triple = self.emit_typed(Op::Load, ty, &[variable]);
        let axis = axis.as_unsigned().unwrap_or_default() as u32;
        self.emit(Op::CompositeExtract, Scalar::LONG, &[triple, axis])
    }

    fn intrinsic(&mut self, call: Value<'c>, name: &str) -> Result<Vec<Part>> {
        if let Some(operation) = name.strip_suffix(".with.overflow") {
            return self.with_overflow(call, operation);
        }
        match name {
            _ if HINTS.contains(&name) => return Ok(Vec::new()),
            "memcpy" | "memcpy.inline" => return self.copy_memory(call).map(|()| Vec::new()),
            "fptosi.sat" => return self.saturate(call, Op::ConvertFToS),
            "fptoui.sat" => return self.saturate(call, Op::ConvertFToU),
            // Private variables are all made at the start, so the stack never moves.
            "stacksave" => return Ok(vec![self.zero(Scalar::of(call.ty())?)]),
            _ => {}
        }
        let is_approximate = call.fast_math_flags() & LLVMFastMathApproxFunc != 0
            && Scalar::of(call.ty()) == Ok(Scalar::Float(32));
        if name == "sqrt" && !is_approximate {
            self.note_accuracy(call);
        }
        let native = is_approximate.then(|| standard_instruction(&format!("native_{name}")));
        let instruction = native
            .flatten()
            .or_else(|| standard_instruction(standard_name(name)));
        let (number, count) = instruction.ok_or_else(|| unsupported(call))?;
        // Further arguments only say what may be poison.
        let arguments = call.arguments();
        let arguments = arguments.get(..count).ok_or_else(|| unsupported(call))?;
        self.each_element(call, arguments, |writer, scalar, operands| {
            if scalar.has_odd_width() {
                Err(unsupported(call))
            } else {
                Ok(writer.standard(number, scalar, operands))
            }
        })
    }

    fn saturate(&mut self, call: Value<'c>, conversion: Op) -> Result<Vec<Part>> {
        self.each_element(call, &call.arguments(), |writer, scalar, operands| {
            if scalar.has_odd_width() {
                return Err(unsupported(call));
            }
            let result = writer.emit(conversion, scalar, &[operands[0].id]);
            (writer.binary).decorate(result.id, Decoration::SaturatedConversion, &[]);
            Ok(result)
        })
    }

    fn standard(&mut self, number: u32, scalar: Scalar, operands: &[Part]) -> Part {
        let mut words = vec![OPENCL_STD, number];
        words.extend(operands.iter().map(|operand| operand.id));
        self.emit(Op::ExtInst, scalar, &words)
    }

    /// An operation has overflowed if it differs from its saturating form, or if the high half of
    /// a product is more than the extension of the low half.
    fn with_overflow(&mut self, call: Value<'c>, operation: &str) -> Result<Vec<Part>> {
        let (op, witness) = match operation {
            "sadd" => (Op::IAdd, "s_add_sat"),
            "uadd" => (Op::IAdd, "u_add_sat"),
            "ssub" => (Op::ISub, "s_sub_sat"),
            "usub" => (Op::ISub, "u_sub_sat"),
            "smul" => (Op::IMul, "s_mul_hi"),
            _ => (Op::IMul, "u_mul_hi"),
        };
        let (left, right) = (self.part(call.operand(0))?, self.part(call.operand(1))?);
        let witness = standard_instruction(witness).filter(|_| !left.scalar.has_odd_width());
        let (number, _) = witness.ok_or_else(|| unsupported(call))?;
        let result = self.combine(op, left, right);
        let witness = self.standard(number, left.scalar, &[left, right]);
        let expected = match operation {
            "umul" => self.zero(left.scalar),
            "smul" => self.apply(
                Op::ShiftRightArithmetic,
                result,
                (left.scalar.bits() - 1).into(),
            ),
            _ => result,
        };
        Ok(vec![result, self.compare(Op::INotEqual, witness, expected)])
    }
}
