//! Lowers a prepared program to SPIR-V, by the contract of `GANTRY_IMAGE_SPIRV`.
//!
//! LLVM 22's own SPIR-V back end crashes on parts of the built-in library, and writes invalid
//! modules for others. So every call is inlined, and [`write`] writes what is left as the plainest
//! SPIR-V 1.0, or 1.3 for sub-groups. Optimising it is left to the device's compiler.

mod expand;
mod odd_widths;
mod stops;
mod sub_groups;
mod wide;
mod write;

use gantry_abi::GantryGrid;
use gantry_builtins::SUB_GROUP_BARRIER;
use gantry_compiler::{ArgumentKind, KernelInfo, Properties};
use gantry_llvm::calling_convention::{C, SPIR_KERNEL};
use gantry_llvm::{AttributePlace, Builder, Function, Metadata, Module, Result, Value};
use gantry_portable::space::{CONSTANT, LOCAL};

use crate::work_item::{self, Hardware, Register};
use crate::{division, entry, float_atomics, inlining, unroll};

/// Functions that stand for SPIR-V's built-in variables and barrier until they are written.
const LOCAL_ID: &str = "gantry.local_id";
const LOCAL_SIZE: &str = "gantry.local_size";
const GROUP_ID: &str = "gantry.group_id";
const BARRIER: &str = "gantry.barrier";

/// Metadata on the load that fetches a `restrict` pointer. It holds the offset from the grid.
const NO_ALIAS: &str = "gantry.no_alias";

const CONVENTION: entry::Convention = entry::Convention {
    number: C,
    passing: "byref",
    space: CONSTANT,
};

/// The SPIR-V module, and what its consumer should know.
pub struct Compiled {
    pub bytes: Vec<u8>,
    /// Whether some float division or square root must be correctly rounded. SPIR-V cannot say so.
    pub needs_exact_division: bool,
}

pub fn compile(
    module: &Module<'_>,
    kernels: &[KernelInfo],
    properties: &Properties,
    optimise: bool,
) -> Result<Compiled> {
    module.strip_debug_info();
    division::add_guards(module);
    float_atomics::use_integer_atomics(module)?;
    inlining::everything(module);
    for info in kernels {
        define_entry(module, info)?;
    }
    module.run_passes("always-inline,globaldce", None)?;
    pass_dynamic_local(module);
    work_item::lower(module, kernels, &Spirv);
    let mut sub_group_sizes = Vec::new();
    for info in kernels {
        let entry = module.function(&entry::name(info));
        let entry = entry.expect("it is defined above");
        sub_group_sizes.push(sub_groups::lower(module, entry, info, properties));
        if info.may_stop && info.uses_barriers {
            stops::wait_for_group(module, entry);
        }
    }

    // `instcombine` would make types that SPIR-V lacks, and the device's compiler has its own.
    let tidy = "function(sroa,early-cse,simplifycfg,adce)";
    module.run_passes(tidy, None)?;
    if optimise {
        unroll::mark_loops_over_private_arrays(module);
        module.run_passes("function(loop(loop-rotate),loop-unroll<O2>)", None)?;
        module.run_passes(tidy, None)?;
    }
    sub_groups::erase_unused_masks(module);
    division::remove_guards(module)?;
    expand::intrinsics(module)?;
    module.run_passes("always-inline,globaldce,function(lower-switch)", None)?;
    odd_widths::widen(module);
    wide::split(module)?;
    crate::loops::make_natural(module)?;
    module.verify()?;
    write::module(module, kernels, &sub_group_sizes, properties)
}

/// The entry finds the grid and the argument block behind its first parameter.
fn define_entry(module: &Module<'_>, info: &KernelInfo) -> Result<()> {
    let context = module.context();
    let unpacker = entry::define(module, info, &CONVENTION)?;
    unpacker.set_name("");
    mark_restricted_pointers(module, unpacker, info);
    gantry_portable::inlining::force(module, unpacker);

    let parameters = [CONSTANT, LOCAL].map(|space| context.pointer_type(space));
    let signature = context.void_type().function(&parameters);
    let entry = module.add_function(&entry::name(info), signature);
    entry.set_calling_convention(SPIR_KERNEL);
    let builder = Builder::new(context);
    builder.position_at_end(entry.append_block());
    let grid = entry.parameters()[0];
    let blocks = [
        grid,
        builder.const_offset(grid, size_of::<GantryGrid>() as i64),
    ];
    builder.call(unpacker, &blocks[..unpacker.parameters().len()]);
    builder.ret(None);
    Ok(())
}

/// A kernel that waits may see others' writes through such a pointer, so it promises nothing.
fn mark_restricted_pointers<'c>(module: &Module<'c>, unpacker: Function<'c>, info: &KernelInfo) {
    if info.may_wait || info.uses_barriers || module.function(SUB_GROUP_BARRIER).is_some() {
        return;
    }
    let (context, kernel) = (module.context(), module.function(&info.name));
    let mut instructions = unpacker.instructions().into_iter();
    let call = instructions.find(|each| each.callee() == kernel);
    let values = call.expect("the unpacker calls its kernel").arguments();
    for (argument, load) in info.arguments.iter().zip(values) {
        if argument.kind == ArgumentKind::Global && argument.qualifiers.is_restrict {
            let offset = size_of::<GantryGrid>() as i64 + i64::from(argument.offset);
            let offset = Metadata::from_constant(context.int_type(64).const_int(offset));
            load.set_metadata(NO_ALIAS, context.metadata_node(&[offset]));
        }
    }
}

fn pass_dynamic_local(module: &Module<'_>) {
    let memory = module.global(entry::DYNAMIC_LOCAL);
    for address in memory.map(Value::users).unwrap_or_default() {
        address.set_operand(0, address.block().function().parameters()[1]);
    }
}

struct Spirv;

impl Hardware for Spirv {
    fn read<'c>(
        &self,
        module: &Module<'c>,
        builder: &Builder<'c>,
        register: Register,
        axis: usize,
    ) -> Value<'c> {
        let name = match register {
            Register::LocalId => LOCAL_ID,
            Register::LocalSize => LOCAL_SIZE,
            Register::GroupId => GROUP_ID,
        };
        let context = module.context();
        let (int, long) = (context.int_type(32), context.int_type(64));
        let function = module.declare(name, long.function(&[int]));
        for promise in ["memory", "nounwind", "willreturn"] {
            function.add_attribute(AttributePlace::Function, context.attribute(promise, 0));
        }
        builder.call(function, &[int.const_int(axis as i64)])
    }

    fn grid<'c>(&self, _module: &Module<'c>, builder: &Builder<'c>) -> Value<'c> {
        builder.block().function().parameters()[0]
    }

    fn barrier<'c>(&self, module: &Module<'c>, builder: &Builder<'c>, fences: Value<'c>) {
        let context = module.context();
        let function = module.declare(BARRIER, context.void_type().function(&[fences.ty()]));
        function.add_attribute(AttributePlace::Function, context.attribute("convergent", 0));
        builder.call(function, &[fences]);
    }
}
