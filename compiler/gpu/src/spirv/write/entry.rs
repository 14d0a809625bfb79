//! An entry point, and what it tells the device's compiler about its kernel.

use gantry_compiler::{KernelInfo, Properties};
use gantry_llvm::Opcode::{LLVMFAdd, LLVMFMul, LLVMFSub};
use gantry_llvm::sys::LLVMFastMathAllowContract;
use gantry_llvm::{Function, Result, Value};
use rspirv::spirv::{Capability, ExecutionMode, FunctionControl, Op};

use super::binary::{Id, put};
use super::{Body, Writer};
use crate::spirv::NO_ALIAS;

impl<'c> Writer<'_, 'c> {
    pub fn entry(
        &mut self,
        entry: Function<'c>,
        info: &KernelInfo,
        sub_group_size: Option<u32>,
        properties: &Properties,
    ) -> Result<()> {
        let instructions = entry.instructions();
        let mut restricted = instructions.clone();
        restricted.retain(|each| offset_from_grid(*each).is_some());
        let mut id = self.kernel(entry, &restricted)?;
        if !restricted.is_empty() {
            id = self.caller(entry, id, &restricted)?;
        }
        self.binary.entry_point(id, &entry.name());
        if let Some(size) = sub_group_size {
            self.binary.require(Capability::SubgroupDispatch);
            (self.binary).execution_mode(id, ExecutionMode::SubgroupSize, &[size]);
        }

        // Otherwise, what may be fused is already a `mad`.
        if !instructions.into_iter().all(may_be_contracted) {
            self.binary
                .execution_mode(id, ExecutionMode::ContractionOff, &[]);
        }
        // A partial group runs as a launch with a smaller size. A size that the device cannot run
        // must fail the launch, and not the build.
        let is_certain = |size: &[u32; 3]| {
            let items = size
                .iter()
                .try_fold(1_u32, |all, each| all.checked_mul(*each));
            info.requires_uniform_groups && items.is_some_and(|it| it <= properties.max_group_size)
        };
        if let Some(size) = info.required_group_size.filter(is_certain) {
            self.binary
                .execution_mode(id, ExecutionMode::LocalSize, &size);
        } else if let Some(size) = info.required_group_size.or(info.group_size_hint) {
            self.binary
                .execution_mode(id, ExecutionMode::LocalSizeHint, &size);
        }
        Ok(())
    }

    /// SPIR-V 1.0 can say `restrict` only of a parameter. So this function loads such pointers from
    /// the argument block, and passes them to `body`.
    fn caller(&mut self, entry: Function<'c>, body: Id, restricted: &[Value<'c>]) -> Result<Id> {
        self.body = Body::default();
        let (id, mut words) = self.start_function(&entry.parameters(), FunctionControl::NONE)?;
        self.put_label();
        self.body.code.append(&mut self.body.prologue);
        let mut operands = [&[body], &self.body.parameters[..]].concat();
        let grid = self.part(entry.parameters()[0])?;
        for &load in restricted {
            let offset = offset_from_grid(load).expect("only such loads are listed");
            operands.push(self.load_pointer(grid, offset, load.ty())?.id);
        }
        let void = self.binary.declare_type(Op::TypeVoid, &[]);
        self.emit_typed(Op::FunctionCall, void, &operands);
        self.put(Op::Return, &[]);
        words.append(&mut self.body.code);
        put(&mut words, Op::FunctionEnd, &[]);
        self.binary.functions.extend(words);
        Ok(id)
    }

    fn put_label(&mut self) {
        let label = self.binary.new_id();
        self.put(Op::Label, &[label]);
    }
}

/// For the load of a `restrict` pointer, where that lies.
fn offset_from_grid(instruction: Value<'_>) -> Option<u64> {
    let operands = instruction.metadata(NO_ALIAS)?.operands();
    operands.first()?.as_constant()?.as_unsigned()
}

fn may_be_contracted(instruction: Value<'_>) -> bool {
    !instruction.is_any(&[LLVMFAdd, LLVMFSub, LLVMFMul])
        || instruction.fast_math_flags() & LLVMFastMathAllowContract != 0
}
