//! Atomic operations, fences and barriers.

use gantry_builtins::{DEVICE_SCOPE, GROUP_SCOPE};
use gantry_llvm::Opcode::*;
use gantry_llvm::{AtomicOperation, AtomicOrdering, Result, Value};
use rspirv::spirv::{Capability, MemorySemantics, Op, Scope};

use super::binary::Id;
use super::part::{Part, Scalar};
use super::{Writer, unsupported};

/// `CLK_LOCAL_MEM_FENCE`.
const LOCAL_FENCE: u64 = 1;
const ALL_MEMORY: MemorySemantics =
    MemorySemantics::WORKGROUP_MEMORY.union(MemorySemantics::CROSS_WORKGROUP_MEMORY);

fn update_op(operation: AtomicOperation) -> Option<Op> {
    use AtomicOperation::*;
    Some(match operation {
        LLVMAtomicRMWBinOpXchg => Op::AtomicExchange,
        LLVMAtomicRMWBinOpAdd => Op::AtomicIAdd,
        LLVMAtomicRMWBinOpSub => Op::AtomicISub,
        LLVMAtomicRMWBinOpAnd => Op::AtomicAnd,
        LLVMAtomicRMWBinOpOr => Op::AtomicOr,
        LLVMAtomicRMWBinOpXor => Op::AtomicXor,
        LLVMAtomicRMWBinOpMax => Op::AtomicSMax,
        LLVMAtomicRMWBinOpMin => Op::AtomicSMin,
        LLVMAtomicRMWBinOpUMax => Op::AtomicUMax,
        LLVMAtomicRMWBinOpUMin => Op::AtomicUMin,
        _ => return None,
    })
}

fn semantics(ordering: AtomicOrdering) -> MemorySemantics {
    use AtomicOrdering::*;
    let order = match ordering {
        LLVMAtomicOrderingAcquire => MemorySemantics::ACQUIRE,
        LLVMAtomicOrderingRelease => MemorySemantics::RELEASE,
        LLVMAtomicOrderingAcquireRelease => MemorySemantics::ACQUIRE_RELEASE,
        LLVMAtomicOrderingSequentiallyConsistent => MemorySemantics::SEQUENTIALLY_CONSISTENT,
        _ => return MemorySemantics::RELAXED,
    };
    order | ALL_MEMORY
}

impl<'c> Writer<'_, 'c> {
    pub fn word(&mut self, value: u32) -> Id {
        self.binary.number(Scalar::WORD, value.into())
    }

    fn scope(&mut self, instruction: Value<'c>) -> Id {
        let is_named = |name| instruction.sync_scope() == self.module.context().sync_scope(name);
        let scope = match (is_named(GROUP_SCOPE), is_named(DEVICE_SCOPE)) {
            (true, _) => Scope::Workgroup,
            (_, true) => Scope::Device,
            _ => Scope::CrossDevice,
        };
        self.word(scope as u32)
    }

    pub fn barrier(&mut self, fences: Value<'c>) {
        let memory = match fences.as_unsigned() {
            Some(0 | LOCAL_FENCE) => MemorySemantics::WORKGROUP_MEMORY,
            _ => ALL_MEMORY,
        };
        self.control_barrier(Scope::Workgroup, memory);
    }

    pub fn sub_group_barrier(&mut self) {
        self.control_barrier(Scope::Subgroup, ALL_MEMORY);
    }

    fn control_barrier(&mut self, scope: Scope, memory: MemorySemantics) {
        let group = self.word(scope as u32);
        let semantics = self.word((MemorySemantics::ACQUIRE_RELEASE | memory).bits());
        self.put(Op::ControlBarrier, &[group, group, semantics]);
    }

    /// Every operation works on integers, so floats and pointers go by their bits.
    pub fn atomic(&mut self, instruction: Value<'c>) -> Result<Vec<Part>> {
        let scope = self.scope(instruction);
        let order = self.word(semantics(instruction.ordering()).bits());
        if instruction.is(LLVMFence) {
            self.put(Op::MemoryBarrier, &[scope, order]);
            return Ok(Vec::new());
        }

        let mut values = instruction.operands();
        let pointer = self.part(values.remove(usize::from(instruction.is(LLVMStore))))?;
        let scalar = Scalar::of(values.first().unwrap_or(&instruction).ty())?;
        let integer = Scalar::Int(scalar.bits());
        match integer {
            Scalar::WORD => {}
            Scalar::LONG => self.binary.require(Capability::Int64Atomics),
            _ => return Err(unsupported(instruction)),
        }
        let ty = self.binary.scalar_type(integer);
        let mut operands = vec![self.point_to(pointer, ty).1, scope, order];
        if instruction.is(LLVMAtomicCmpXchg) {
            operands.push(self.word(failure_semantics(instruction.ordering()).bits()));
        }
        // SPIR-V has the new value before the expected one.
        let mut last = None;
        for value in values.into_iter().rev() {
            let part = self.part(value)?;
            let mut part = self.integer_of(part);
            if integer == Scalar::LONG {
                part = self.hide_low_half(part, pointer);
            }
            operands.push(last.insert(part).id);
        }

        let op = match instruction.opcode() {
            Some(LLVMStore) => {
                self.put(Op::AtomicStore, &operands);
                return Ok(Vec::new());
            }
            Some(LLVMLoad) => Op::AtomicLoad,
            Some(LLVMAtomicCmpXchg) => Op::AtomicCompareExchange,
            _ => {
                update_op(instruction.atomic_operation()).ok_or_else(|| unsupported(instruction))?
            }
        };
        let old = self.emit(op, integer, &operands);
        let mut parts = vec![self.reinterpret(old, scalar)];
        if let (Op::AtomicCompareExchange, Some(expected)) = (op, last) {
            parts.push(self.compare(Op::IEqual, old, expected));
        }
        Ok(parts)
    }

    /// IGC 1.0.12504 makes an operand whose low half is 0 with a 64-bit shift, even for a GPU that has
    /// none. It cannot know that the lowest bit of the address is 0 too.
    fn hide_low_half(&mut self, operand: Part, pointer: Part) -> Part {
        let address = self.integer_of(pointer);
        let zero = self.apply(Op::BitwiseAnd, address, 1);
        self.combine(Op::BitwiseOr, operand, zero)
    }
}

/// The strongest order that a failed exchange can have.
fn failure_semantics(success: AtomicOrdering) -> MemorySemantics {
    use AtomicOrdering::*;
    semantics(match success {
        LLVMAtomicOrderingRelease => LLVMAtomicOrderingMonotonic,
        LLVMAtomicOrderingAcquireRelease => LLVMAtomicOrderingAcquire,
        order => order,
    })
}
