//! The work-item functions and the barrier, from PTX's special registers and the grid.

use std::collections::HashSet;
use std::mem::offset_of;

use gantry_abi::GantryGrid;
use gantry_builtins::signature::Signature;
use gantry_builtins::{BARRIER, PRINTF_BUFFER, is_left_to_target};
use gantry_compiler::KernelInfo;
use gantry_llvm::{Builder, Function, IntPredicate, Module, Opcode, Type, Value};
use gantry_portable::space;

fn is_supplied_here(function: Function<'_>) -> bool {
    function.is_declaration() && function.intrinsic_name().is_none() && is_left_to_target(function)
}

/// The functions that must be inlined into an entry before [`lower`] can reach their calls.
pub fn transitive_callers<'c>(module: &Module<'c>) -> HashSet<Function<'c>> {
    let mut pending = module.functions();
    pending.retain(|&function| is_supplied_here(function));
    let mut callers = HashSet::new();
    while let Some(function) = pending.pop() {
        let calls = function
            .users()
            .into_iter()
            .filter(|user| user.is_instruction());
        let found = calls.map(|call| call.block().function());
        pending.extend(found.filter(|&caller| callers.insert(caller)));
    }
    callers
}

pub fn lower<'c>(module: &Module<'c>, entry: Function<'c>, info: &KernelInfo) {
    let context = module.context();
    let emitter = Emitter {
        module,
        builder: Builder::new(context),
        grid: entry.parameters()[0],
        info,
    };
    let mut calls = entry.instructions();
    calls.retain(|each| each.callee().is_some_and(is_supplied_here));
    for call in calls {
        let name = call
            .callee()
            .map(|callee| callee.name())
            .unwrap_or_default();
        emitter.builder.position_before(call);
        if name == BARRIER {
            let barrier = module.intrinsic("llvm.nvvm.barrier.cta.sync.aligned.all", &[]);
            emitter
                .builder
                .call(barrier, &[context.int_type(32).zero()]);
        } else if name == PRINTF_BUFFER {
            let pointer = context.pointer_type(space::GLOBAL);
            call.replace_all_uses_with(
                emitter.field(offset_of!(GantryGrid, printf_buffer), pointer),
            );
        } else if let Some(signature) = Signature::demangle(&name) {
            emitter.replace_query(call, &signature.name);
        }
        call.erase();
    }
}

struct Emitter<'a, 'c> {
    module: &'a Module<'c>,
    builder: Builder<'c>,
    grid: Value<'c>,
    info: &'a KernelInfo,
}

impl<'c> Emitter<'_, 'c> {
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
        let (builder, context) = (&self.builder, self.module.context());
        let element = |offset: usize, bits: u32| {
            let value = self.field(offset + axis * bits as usize / 8, context.int_type(bits));
            builder.int_cast(value, ty, false)
        };
        let register = |name: &str| {
            let name = format!("llvm.nvvm.read.ptx.sreg.{name}.{}", ["x", "y", "z"][axis]);
            builder.int_cast(
                builder.call(self.module.intrinsic(&name, &[]), &[]),
                ty,
                false,
            )
        };
        let part = |query| self.along(query, axis, ty);
        let required = self.info.required_group_size;
        let required = required.map(|size| ty.const_int(size[axis].into()));
        match query {
            "get_local_id" => register("tid"),
            "get_local_size" => {
                let fixed = required.filter(|_| self.info.requires_uniform_groups);
                fixed.unwrap_or_else(|| register("ntid"))
            }
            "get_enqueued_local_size" => {
                required.unwrap_or_else(|| element(offset_of!(GantryGrid, local_size), 32))
            }
            "get_group_id" => builder.add(
                register("ctaid"),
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
        let address = self.builder.const_offset(self.grid, offset as i64);
        self.builder.load(ty, address)
    }
}
