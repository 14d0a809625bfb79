//! Lets the driver set a kernel up while the one before it ends, by making the kernel itself wait.

use gantry_compiler::KernelInfo;
use gantry_llvm::{Builder, Module};
use gantry_portable::space;

use crate::{entry, read_only};

pub const FIRST_CAPABILITY: u32 = 90;

pub fn allow(module: &Module<'_>, kernel: &KernelInfo) {
    // The driver may move a load of unchanging memory above the wait.
    let entry = module.function(&entry::name(kernel));
    let entry = entry.filter(|&entry| {
        let filters = kernel.may_filter && reads_texture(module);
        !filters && !read_only::may_read_unchanging_buffer(entry, kernel)
    });
    let Some(start) = entry.and_then(|entry| entry.entry()) else {
        return;
    };
    let builder = Builder::new(module.context());
    builder.position_at_start(start);
    builder.call(module.intrinsic("llvm.nvvm.griddepcontrol.wait", &[]), &[]);

    let byte = module.context().int_type(8);
    let name = format!("gantry_waits_{}", kernel.name);
    let mark = module.add_global(&name, byte, space::GLOBAL);
    mark.set_initialiser(byte.zero());
}

fn reads_texture(module: &Module<'_>) -> bool {
    let fetch = module.function("llvm.nvvm.tex.unified.2d.v4f32.f32");
    fetch.is_some_and(|fetch| !fetch.users().is_empty())
}
