//! Keeps every entry within `GANTRY_OBJECT_STACK_BYTES` of its caller's stack.
//!
//! Only the code generator knows how much a function spills. An entry that turns out to need more
//! gets a stack of its own, at the start of its workspace.

use crate::descriptor::Descriptor;
use gantry_abi::GANTRY_OBJECT_STACK_BYTES;
use gantry_llvm::{AttributePlace, Builder, Function, Linkage, Module};
use std::collections::{HashMap, HashSet};

/// Room for the C library's functions, and for a signal handler of the application.
const RESERVE: u64 = 64 << 10;
/// What a call takes beyond its callee's frame: the return address, the red zone and alignment.
const CALL_BYTES: u64 = 256;
const WORKSPACE_PARAMETER: usize = 4;

/// Has the code generator report the size of each function's frame.
pub fn measure(module: &Module<'_>) {
    let always = module.context().string_attribute("warn-stack-size", "0");
    for function in module.functions() {
        function.add_attribute(AttributePlace::Function, always);
    }
}

/// Moves the kernels that need too much to their own stacks, and says whether there were any.
pub fn move_large<'c>(module: &Module<'c>, kernels: &mut [Descriptor<'c>]) -> bool {
    let frames = module.context().take_frame_sizes();
    let mut has_moved = false;
    for kernel in kernels {
        let entries = std::iter::once(kernel.entry).chain(kernel.scalar_entry);
        let needed = RESERVE + total_of_frames(module, entries.collect(), &frames);
        if needed > GANTRY_OBJECT_STACK_BYTES as u64 {
            let bytes = needed.next_multiple_of(RESERVE) + GANTRY_OBJECT_STACK_BYTES as u64;
            kernel.entry = on_own_stack(module, kernel.entry, bytes);
            kernel.scalar_entry = (kernel.scalar_entry).map(|it| on_own_stack(module, it, bytes));
            kernel.numbers.group_bytes = kernel.numbers.group_bytes.saturating_add(bytes);
            kernel.write(module);
            has_moved = true;
        }
    }
    has_moved
}

/// A bound on the stack that a call of any of `pending` needs, since nothing is recursive.
fn total_of_frames<'c>(
    module: &Module<'c>,
    mut pending: Vec<Function<'c>>,
    frames: &HashMap<String, u64>,
) -> u64 {
    let (layout, mut seen, mut total) = (module.data_layout(), HashSet::new(), 0);
    while let Some(function) = pending.pop() {
        if function.is_declaration() || !seen.insert(function) {
            continue;
        }
        total += CALL_BYTES + frames.get(&function.name()).unwrap_or(&0);
        // Arguments that are pushed belong to neither function's frame.
        for (index, parameter) in function.parameters().into_iter().enumerate() {
            total += layout.size_of(function.by_value_type(index).unwrap_or(parameter.ty()));
        }
        pending.extend(
            function
                .instructions()
                .iter()
                .filter_map(|each| each.callee()),
        );
    }
    total
}

fn on_own_stack<'c>(module: &Module<'c>, entry: Function<'c>, bytes: u64) -> Function<'c> {
    let context = module.context();
    let outer = module.add_function(&format!("{}.stack", entry.name()), entry.signature());
    outer.set_linkage(Linkage::LLVMInternalLinkage);
    let keeps_frame = context.string_attribute("frame-pointer", "all");
    outer.add_attribute(AttributePlace::Function, keeps_frame);

    let (builder, pointer) = (Builder::new(context), context.pointer_type(0));
    builder.position_at_end(outer.append_block());
    let mut arguments = outer.parameters();
    // The stack grows down from where the rest of the workspace starts.
    let top = builder.const_offset(arguments[WORKSPACE_PARAMETER], bytes as i64);
    arguments[WORKSPACE_PARAMETER] = top;
    let switch_to = module.intrinsic("llvm.stackrestore", &[pointer]);
    let callers = builder.call(module.intrinsic("llvm.stacksave", &[pointer]), &[]);
    builder.call(switch_to, &[top]);
    builder.call(entry, &arguments);
    builder.call(switch_to, &[callers]);
    builder.ret(None);
    outer
}
