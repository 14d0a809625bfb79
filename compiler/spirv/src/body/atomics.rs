//! Atomic instructions and barriers.

use gantry_builtins::signature::{Parameter, Scalar};
use gantry_builtins::{DEVICE_SCOPE, GROUP_SCOPE};
use gantry_llvm::Result;
use rspirv::spirv::{MemorySemantics, Op, Scope};

use super::{Body, Outcome, nothing};
use crate::instruction::{Id, Instruction};
use crate::program::Value;
use crate::types::{INT, Type};

fn update_name(op: Op) -> Option<&'static str> {
    Some(match op {
        Op::AtomicExchange => "xchg",
        Op::AtomicIAdd | Op::AtomicIIncrement => "add",
        Op::AtomicISub | Op::AtomicIDecrement => "sub",
        Op::AtomicSMin => "min",
        Op::AtomicUMin => "umin",
        Op::AtomicSMax => "max",
        Op::AtomicUMax => "umax",
        Op::AtomicAnd => "and",
        Op::AtomicOr => "or",
        Op::AtomicXor => "xor",
        Op::AtomicFAddEXT => "fadd",
        Op::AtomicFMinEXT => "fmin",
        Op::AtomicFMaxEXT => "fmax",
        _ => return None,
    })
}

impl<'m> Body<'_, 'm> {
    pub(super) fn atomic(&mut self, instruction: &Instruction<'m>, ty: &Type) -> Outcome {
        match instruction.op {
            Op::ControlBarrier => self.barrier(instruction).map(Some),
            Op::MemoryBarrier => {
                let (scope, order) = (
                    self.sync_scope(instruction.word(0)?),
                    self.order(instruction.word(1)?),
                );
                Ok(Some(match order {
                    "monotonic" => nothing(),
                    _ => self.statement(format!("fence {scope} {order}")),
                }))
            }
            Op::AtomicLoad | Op::AtomicStore | Op::AtomicFlagClear | Op::AtomicFlagTestAndSet => {
                self.atomic_access(instruction, ty).map(Some)
            }
            Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak => {
                self.atomic_access(instruction, ty).map(Some)
            }
            op => update_name(op)
                .map(|_| self.atomic_access(instruction, ty))
                .transpose(),
        }
    }

    fn atomic_access(&mut self, instruction: &Instruction<'_>, ty: &Type) -> Result<Value> {
        let pointer = self.operand(instruction, 0)?;
        let (scope, order) = (
            self.sync_scope(instruction.word(1)?),
            self.order(instruction.word(2)?),
        );
        let align = self.program.pointee(&pointer.ty)?.bits().div_ceil(8);
        let value = match instruction.op {
            Op::AtomicIIncrement | Op::AtomicIDecrement => Value::new(ty.clone(), 1),
            Op::AtomicFlagTestAndSet => Value::new(INT, 1),
            Op::AtomicFlagClear | Op::AtomicLoad => Value::new(INT, 0),
            Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak => {
                self.operand(instruction, 4)?
            }
            _ => self.operand(instruction, 3)?,
        };
        let code = match instruction.op {
            Op::AtomicLoad => format!(
                "load atomic {ty}, {pointer} {scope} {}, align {align}",
                reading(order)
            ),
            Op::AtomicStore | Op::AtomicFlagClear => {
                format!(
                    "store atomic {value}, {pointer} {scope} {}, align {align}",
                    writing(order)
                )
            }
            Op::AtomicFlagTestAndSet => {
                let old = self.emit(
                    &INT,
                    format!("atomicrmw xchg {pointer}, {value} {scope} {order}"),
                );
                format!("icmp ne {old}, 0")
            }
            op => match update_name(op) {
                Some(name) => format!("atomicrmw {name} {pointer}, {value} {scope} {order}"),
                None => {
                    let (expected, failure) = (
                        self.operand(instruction, 5)?,
                        reading(self.order(instruction.word(3)?)),
                    );
                    let pair = self.emit(
                        ty,
                        format!("cmpxchg {pointer}, {expected}, {value} {scope} {order} {failure}"),
                    );
                    format!("extractvalue {{{ty}, i1}} {}, 0", pair.text)
                }
            },
        };
        Ok(self.emit(ty, code))
    }

    fn barrier(&mut self, instruction: &Instruction<'_>) -> Result<Value> {
        const BOTH_MEMORIES: u32 = 3;
        let name = format!("{}_barrier", self.group_name(instruction.word(0)?)?);
        // The values of OpenCL C's `memory_scope`.
        let scope = match self.scope(instruction.word(1)?) {
            Some(Scope::Invocation | Scope::Subgroup) => 4,
            Some(Scope::Workgroup) => 1,
            Some(Scope::Device) => 2,
            _ => 3,
        };
        let parameters = vec![
            Parameter::Scalar(Scalar::UInt),
            Parameter::Named("memory_scope".into()),
        ];
        let arguments = [Value::new(INT, BOTH_MEMORIES), Value::new(INT, scope)];
        Ok(self.call_overload(&name, parameters, &Type::Void, &arguments))
    }

    /// `None` if it is chosen at run time.
    pub(super) fn scope(&self, id: Id) -> Option<Scope> {
        Scope::from_u32(self.program.integer(id).ok()? as u32)
    }

    fn sync_scope(&self, id: Id) -> String {
        match self.scope(id) {
            Some(Scope::Invocation | Scope::Subgroup | Scope::Workgroup) => {
                format!("syncscope(\"{GROUP_SCOPE}\")")
            }
            Some(Scope::Device) => format!("syncscope(\"{DEVICE_SCOPE}\")"),
            _ => String::new(),
        }
    }

    /// The strongest, if the semantics are chosen at run time.
    fn order(&self, semantics: Id) -> &'static str {
        let bits = self
            .program
            .integer(semantics)
            .map_or(u32::MAX, |bits| bits as u32);
        let orders = [
            (MemorySemantics::SEQUENTIALLY_CONSISTENT, "seq_cst"),
            (MemorySemantics::ACQUIRE_RELEASE, "acq_rel"),
            (MemorySemantics::ACQUIRE, "acquire"),
            (MemorySemantics::RELEASE, "release"),
        ];
        let found = orders.into_iter().find(|(flag, _)| bits & flag.bits() != 0);
        found.map_or("monotonic", |(_, order)| order)
    }
}

/// The part of an order that applies to a load.
fn reading(order: &str) -> &str {
    match order {
        "acq_rel" => "acquire",
        "release" => "monotonic",
        other => other,
    }
}

/// The part of an order that applies to a store.
fn writing(order: &str) -> &str {
    match order {
        "acq_rel" => "release",
        "acquire" => "monotonic",
        other => other,
    }
}
