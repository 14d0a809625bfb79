//! Images, and programs loaded on a GPU.

use std::ffi::CStr;
use std::sync::Arc;

use crate::gpu::Gpu;
use crate::memory::{self, Allocation};
use crate::ptx::{Kernel, Program, Space};
use crate::status::{Result, Status};
use crate::transfer;

/// The start of a fat binary: its magic number, a version that no real one has, and the header's
/// size. The size of the contents follows, and the contents are PTX.
const IMAGE_MAGIC: [u8; 8] = [0x50, 0xed, 0x55, 0xba, 0xff, 0xff, 16, 0];
const IMAGE_HEADER_BYTES: usize = 16;

/// What the linker gives in place of a cubin.
pub fn wrap(text: &str) -> Vec<u8> {
    let size = text.len() as u64 + 1;
    [&IMAGE_MAGIC, &size.to_le_bytes(), text.as_bytes(), &[0]].concat()
}

/// # Safety
///
/// `image` is a whole cubin or fat binary.
pub unsafe fn read_image(image: *const u8) -> Result<Program> {
    // SAFETY: every image is longer than the magic number, and ours ends in NUL.
    let text = unsafe {
        if image.cast::<[u8; 8]>().read() != IMAGE_MAGIC {
            return Err(Status::NO_BINARY);
        }
        CStr::from_ptr(image.add(IMAGE_HEADER_BYTES).cast())
    };
    Ok(Program::parse(&text.to_string_lossy()))
}

pub struct Module {
    pub gpu: &'static Gpu,
    pub program: Program,
    /// For each of the program's variables, its memory, unless it is shared memory.
    variables: Vec<Option<Arc<Allocation>>>,
}

impl Module {
    pub fn load(gpu: &'static Gpu, program: Program) -> Result<Self> {
        let variables = Vec::new();
        let mut module = Self {
            gpu,
            program,
            variables,
        };
        for variable in &module.program.variables {
            let is_global = variable.space != Space::Shared;
            let memory = is_global.then(|| memory::allocate_on(gpu, variable.size.max(1)));
            module.variables.push(memory.transpose()?);
        }
        let addresses = module.addresses();
        for (variable, memory) in module.program.variables.iter().zip(&module.variables) {
            if let Some(memory) = memory {
                let contents = variable.contents(&addresses);
                // SAFETY: the allocation has the variable's size.
                unsafe { transfer::write(memory.place(memory.address), &contents, 0) };
            }
        }
        Ok(module)
    }

    /// The address of each variable. A shared one has 0, since its place depends on the kernel.
    pub fn addresses(&self) -> Vec<u64> {
        let address = |memory: &Option<Arc<Allocation>>| memory.as_ref().map_or(0, |it| it.address);
        self.variables.iter().map(address).collect()
    }

    pub fn global(&self, name: &str) -> Option<&Allocation> {
        let mut variables = self.program.variables.iter();
        self.variables[variables.position(|variable| variable.name == name)?].as_deref()
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        for memory in self.variables.iter().flatten() {
            memory.remove();
        }
    }
}

/// A `CUfunction`.
pub struct Function {
    pub module: Arc<Module>,
    pub kernel: Kernel,
}
