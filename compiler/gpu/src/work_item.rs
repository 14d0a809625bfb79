//! The work-item functions and the barrier, from a GPU's special registers and the grid.

use std::collections::HashMap;
use std::mem::offset_of;

use gantry_abi::GantryGrid;
use gantry_builtins::signature::Signature;
use gantry_builtins::{BARRIER, PRINTF_BUFFER, is_left_to_target};
use gantry_compiler::KernelInfo;
use gantry_llvm::{Builder, Function, IntPredicate, Module, Opcode, Type, Value};
use gantry_portable::space;

use crate::entry;

pub enum Register {
    LocalId,
    /// The size of the groups of this launch.
    LocalSize,
    /// The index of the group within this launch.
    GroupId,
}

/// What differs between GPUs. Each method emits its code at the builder's position.
pub trait Hardware {
    fn read<'c>(
        &self,
        module: &Module<'c>,
        builder: &Builder<'c>,
        register: Register,
        axis: usize,
    ) -> Value<'c>;
    /// A pointer to the `GantryGrid`.
    fn grid<'c>(&self, module: &Module<'c>, builder: &Builder<'c>) -> Value<'c>;
    /// `fences` holds OpenCL C's `CLK_*_MEM_FENCE` bits.
    fn barrier<'c>(&self, module: &Module<'c>, builder: &Builder<'c>, fences: Value<'c>);
}

/// The functions whose calls [`lower`] replaces.
pub fn supplied_functions<'c>(module: &Module<'c>) -> Vec<Function<'c>> {
    let mut functions = module.functions();
    functions.retain(|&each| {
        each.is_declaration() && each.intrinsic_name().is_none() && is_left_to_target(each)
    });
    functions
}

pub fn lower(module: &Module<'_>, kernels: &[KernelInfo], hardware: &dyn Hardware) {
    let entries: HashMap<String, &KernelInfo> = kernels
        .iter()
        .map(|info| (entry::name(info), info))
        .collect();
    let builder = Builder::new(module.context());
    for function in supplied_functions(module) {
        for call in function.users().into_iter().filter(|user| user.is_call()) {
            let emitter = Emitter {
                module,
                builder: &builder,
                hardware,
                kernel: entries.get(&call.block().function().name()).copied(),
            };
            builder.position_before(call);
            emitter.replace(call, &function.name());
            call.erase();
        }
        function.erase();
    }
}

struct Emitter<'a, 'c> {
    module: &'a Module<'c>,
    builder: &'a Builder<'c>,
    hardware: &'a dyn Hardware,
    /// Known only inside an entry.
    kernel: Option<&'a KernelInfo>,
}

impl<'c> Emitter<'_, 'c> {
    fn replace(&self, call: Value<'c>, name: &str) {
        if name == BARRIER {
            self.hardware
                .barrier(self.module, self.builder, call.operand(0));
        } else if name == PRINTF_BUFFER {
            let pointer = self.module.context().pointer_type(space::GLOBAL);
            call.replace_all_uses_with(self.field(offset_of!(GantryGrid, printf_buffer), pointer));
        } else if let Some(signature) = Signature::demangle(name) {
            self.replace_query(call, &signature.name);
        }
    }

    fn replace_query(&self, call: Value<'c>, query: &str) {
        let Some(&dimension) = call.arguments().first() else {
            let count = self.field(offset_of!(GantryGrid, dimensions), call.ty());
            return call.replace_all_uses_with(count);
        };
        // Most kernels keep an id in an `int`, and a GPU's registers are 32 bits wide.
        for narrowed in call
            .users()
            .into_iter()
            .filter(|user| user.is(Opcode::LLVMTrunc))
        {
            narrowed.replace_all_uses_with(self.select_axis(query, dimension, narrowed.ty()));
            narrowed.erase();
        }
        call.replace_all_uses_with(self.select_axis(query, dimension, call.ty()));
    }

    fn select_axis(&self, query: &str, dimension: Value<'c>, ty: Type<'c>) -> Value<'c> {
        if let Some(axis @ 0..3) = dimension.as_unsigned() {
            return self.along(query, axis as usize, ty);
        }
        let is_count = query.ends_with("_size") || query == "get_num_groups";
        (0..3).fold(ty.const_int(is_count.into()), |otherwise, axis| {
            let number = dimension.ty().const_int(axis as i64);
            let is_it = self
                .builder
                .icmp(IntPredicate::LLVMIntEQ, dimension, number);
            self.builder
                .select(is_it, self.along(query, axis, ty), otherwise)
        })
    }

    /// The low bits of a query's result, as many as `ty` has.
    fn along(&self, query: &str, axis: usize, ty: Type<'c>) -> Value<'c> {
        let (builder, context) = (self.builder, self.module.context());
        let element = |offset: usize, bits: u32| {
            let value = self.field(offset + axis * bits as usize / 8, context.int_type(bits));
            builder.int_cast(value, ty, false)
        };
        let register = |register| {
            builder.int_cast(
                self.hardware.read(self.module, builder, register, axis),
                ty,
                false,
            )
        };
        let part = |query| self.along(query, axis, ty);
        let required = self.kernel.and_then(|kernel| kernel.required_group_size);
        let required = required.map(|size| ty.const_int(size[axis].into()));
        match query {
            "get_local_id" => register(Register::LocalId),
            "get_local_size" => {
                let fixed = required.filter(|_| {
                    self.kernel
                        .is_some_and(|kernel| kernel.requires_uniform_groups)
                });
                fixed.unwrap_or_else(|| register(Register::LocalSize))
            }
            "get_enqueued_local_size" => {
                required.unwrap_or_else(|| element(offset_of!(GantryGrid, local_size), 32))
            }
            "get_group_id" => builder.add(
                register(Register::GroupId),
                element(offset_of!(GantryGrid, first_group), 64),
            ),
            "get_num_groups" => element(offset_of!(GantryGrid, group_count), 64),
            "get_global_size" => element(offset_of!(GantryGrid, global_size), 64),
            "get_global_offset" => element(offset_of!(GantryGrid, global_offset), 64),
            _ => {
                let before = builder.mul(part("get_group_id"), part("get_enqueued_local_size"));
                builder.add(
                    builder.add(before, part("get_global_offset")),
                    part("get_local_id"),
                )
            }
        }
    }

    fn field(&self, offset: usize, ty: Type<'c>) -> Value<'c> {
        let grid = self.hardware.grid(self.module, self.builder);
        let address = self.builder.const_offset(grid, offset as i64);
        self.builder.load(ty, address)
    }
}
