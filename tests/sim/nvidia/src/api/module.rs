//! The linker, modules, and libraries, which need no context.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::sync::{Arc, Mutex, OnceLock};

use super::device::gpu_at;
use super::{Handle, Out, Table, call, in_context, require_driver};
use crate::counters;
use crate::module::{Function, Module, read_image, wrap};
use crate::ptx::{Kernel, Program, is_ptx};
use crate::settings::SETTINGS;
use crate::status::Status;

const JIT_INPUT_PTX: c_int = 1;
const EAGER_LOADING: c_int = 1;
const LAZY_LOADING: c_int = 2;
const FIRST_DRIVER_WITH_LIBRARIES: c_int = 12000;
const FIRST_LAZY_DRIVER: c_int = 12020;

static LINKERS: Table<Linker> = Table::new("linker");
static MODULES: Table<Module> = Table::new("module");
pub static FUNCTIONS: Table<Function> = Table::new("function");
static LIBRARIES: Table<Program> = Table::new("library");
/// Each with the handle of its library. They can be described, but not launched.
static KERNELS: Table<(Handle, Kernel)> = Table::new("kernel");

#[derive(Default)]
struct Linker {
    text: Mutex<String>,
    image: OnceLock<Vec<u8>>,
}

/// # Safety
///
/// `text` is a C string.
unsafe fn string(text: *const c_char) -> String {
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into()
}

#[unsafe(no_mangle)]
extern "C" fn cuLinkCreate_v2(
    _option_count: c_uint,
    _options: *const c_int,
    _values: *const c_void,
    linker: Out<Handle>,
) -> Status {
    in_context("cuLinkCreate", |_| {
        linker.write(LINKERS.add(Linker::default()));
        Ok(())
    })
}

/// The name and the options that follow `text` are ignored.
#[unsafe(no_mangle)]
unsafe extern "C" fn cuLinkAddData_v2(linker: Handle, kind: c_int, text: *const c_char) -> Status {
    in_context("cuLinkAddData", |_| {
        if kind != JIT_INPUT_PTX {
            stop!("only PTX can be linked");
        }
        // SAFETY: the caller's promise.
        let text = unsafe { string(text) } + "\n";
        if !is_ptx(&text) {
            return Err(Status::INVALID_PTX);
        }
        LINKERS.get(linker).text.lock().unwrap().push_str(&text);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuLinkComplete(linker: Handle, data: Out<*const u8>, size: Out<usize>) -> Status {
    in_context("cuLinkComplete", |_| {
        let linker = LINKERS.get(linker);
        let image = (linker.image).get_or_init(|| wrap(&linker.text.lock().unwrap()));
        data.write(image.as_ptr());
        size.write(image.len());
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuLinkDestroy(linker: Handle) -> Status {
    in_context("cuLinkDestroy", |_| {
        LINKERS.remove(linker);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuModuleGetLoadingMode(mode: Out<c_int>) -> Status {
    call("cuModuleGetLoadingMode", || {
        let is_lazy = SETTINGS.driver_version >= FIRST_LAZY_DRIVER;
        mode.write(if is_lazy { LAZY_LOADING } else { EAGER_LOADING });
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuModuleLoadData(module: Out<Handle>, image: *const u8) -> Status {
    in_context("cuModuleLoadData", |gpu| {
        // SAFETY: the caller's promise.
        let program = unsafe { read_image(image) }?;
        gpu.stall()?;
        module.write(MODULES.add(Module::load(gpu, program)?));
        counters::MODULE_LOADS.add(1);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuModuleUnload(module: Handle) -> Status {
    in_context("cuModuleUnload", |gpu| {
        let module = MODULES.remove(module);
        gpu.require_own("module", module.gpu);
        FUNCTIONS.remove_where(|function| Arc::ptr_eq(&function.module, &module));
        if Arc::strong_count(&module) > 1 {
            stop!("unfinished work uses the module");
        }
        gpu.stall()
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuModuleGetFunction(
    function: Out<Handle>,
    module: Handle,
    name: *const c_char,
) -> Status {
    in_context("cuModuleGetFunction", |gpu| {
        let module = MODULES.get(module);
        gpu.require_own("module", module.gpu);
        // SAFETY: the caller's promise.
        let name = unsafe { string(name) };
        let kernel = Kernel::find(&module.program, &name).ok_or(Status::NOT_FOUND)?;
        gpu.stall()?;
        function.write(FUNCTIONS.add(Function { module, kernel }));
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuModuleGetGlobal_v2(
    address: Out<u64>,
    size: Out<u64>,
    module: Handle,
    name: *const c_char,
) -> Status {
    in_context("cuModuleGetGlobal", |gpu| {
        let module = MODULES.get(module);
        gpu.require_own("module", module.gpu);
        // SAFETY: the caller's promise.
        let name = unsafe { string(name) };
        let memory = module.global(&name).ok_or(Status::NOT_FOUND)?;
        address.write(memory.address);
        size.write(memory.size);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuFuncGetAttribute(value: Out<u32>, which: c_int, function: Handle) -> Status {
    in_context("cuFuncGetAttribute", |gpu| {
        let function = FUNCTIONS.get(function);
        gpu.require_own("function", function.module.gpu);
        value.write(attribute(&function.kernel, which));
        Ok(())
    })
}

/// `which` is a `CUfunction_attribute`.
fn attribute(kernel: &Kernel, which: c_int) -> u32 {
    const MAX_THREADS: c_int = 0;
    const SHARED_BYTES: c_int = 1;
    const LOCAL_BYTES: c_int = 3;
    const REGISTERS: c_int = 4;
    match which {
        MAX_THREADS => kernel.max_threads,
        SHARED_BYTES => kernel.shared_bytes as u32,
        LOCAL_BYTES => kernel.stack_bytes as u32,
        // Registers are never allocated here; this many allow a block of any size.
        REGISTERS => 32,
        _ => stop!("attribute {which} is not simulated"),
    }
}

/// The options that follow `image` are ignored.
#[unsafe(no_mangle)]
unsafe extern "C" fn cuLibraryLoadData(library: Out<Handle>, image: *const u8) -> Status {
    call("cuLibraryLoadData", || {
        require_driver(FIRST_DRIVER_WITH_LIBRARIES);
        // SAFETY: the caller's promise.
        library.write(LIBRARIES.add(unsafe { read_image(image) }?));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuLibraryUnload(library: Handle) -> Status {
    call("cuLibraryUnload", || {
        LIBRARIES.remove(library);
        KERNELS.remove_where(|(owner, _)| *owner == library);
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuLibraryGetKernel(
    kernel: Out<Handle>,
    library: Handle,
    name: *const c_char,
) -> Status {
    call("cuLibraryGetKernel", || {
        // SAFETY: the caller's promise.
        let name = unsafe { string(name) };
        let found = Kernel::find(&LIBRARIES.get(library), &name).ok_or(Status::NOT_FOUND)?;
        kernel.write(KERNELS.add((library, found)));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuKernelGetAttribute(
    value: Out<u32>,
    which: c_int,
    kernel: Handle,
    device: c_int,
) -> Status {
    call("cuKernelGetAttribute", || {
        gpu_at(device).enter()?;
        value.write(attribute(&KERNELS.get(kernel).1, which));
        Ok(())
    })
}
