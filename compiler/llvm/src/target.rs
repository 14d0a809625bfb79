//! Target machines and code generation.

use crate::text::{c_string, take_buffer, take_message};
use crate::{Error, Module, Result};
use llvm_sys::target::*;
use llvm_sys::target_machine::*;
use std::ptr::null_mut;
use std::sync::Once;

pub use llvm_sys::target_machine::{
    LLVMCodeGenFileType as FileKind, LLVMCodeGenOptLevel as OptimisationLevel,
};

/// One of LLVM's code generators. Only those that a program names are linked into it.
#[derive(Clone, Copy)]
pub struct Backend {
    triple: &'static str,
    register: fn(),
    code_model: LLVMCodeModel,
}

macro_rules! backend {
    ($triple:literal, $($step:ident),+) => {
        Backend {
            triple: $triple,
            register: || {
                static REGISTERED: Once = Once::new();
                REGISTERED.call_once(|| { $(ffi!($step());)+ });
            },
            code_model: LLVMCodeModel::LLVMCodeModelDefault,
        }
    };
}

impl Backend {
    pub const X86: Self = backend!(
        "x86_64-unknown-linux-gnu",
        LLVMInitializeX86TargetInfo,
        LLVMInitializeX86Target,
        LLVMInitializeX86TargetMC,
        LLVMInitializeX86AsmPrinter
    );
    pub const AARCH64: Self = backend!(
        "aarch64-unknown-linux-gnu",
        LLVMInitializeAArch64TargetInfo,
        LLVMInitializeAArch64Target,
        LLVMInitializeAArch64TargetMC,
        LLVMInitializeAArch64AsmPrinter
    );
    pub const NVPTX: Self = backend!(
        "nvptx64-nvidia-cuda",
        LLVMInitializeNVPTXTargetInfo,
        LLVMInitializeNVPTXTarget,
        LLVMInitializeNVPTXTargetMC,
        LLVMInitializeNVPTXAsmPrinter
    );
    pub const AMDGPU: Self = Self {
        // The code is the same in every model, but in a small one the optimiser makes tables of
        // pointers relative, which it gets wrong outside address space 0.
        code_model: LLVMCodeModel::LLVMCodeModelLarge,
        ..backend!(
            "amdgcn-amd-amdhsa",
            LLVMInitializeAMDGPUTargetInfo,
            LLVMInitializeAMDGPUTarget,
            LLVMInitializeAMDGPUTargetMC,
            LLVMInitializeAMDGPUAsmPrinter,
            LLVMInitializeAMDGPUAsmParser
        )
    };
}

/// 9 for `gfx90a`, 11 for `gfx11-generic`, and 0 for a processor that LLVM does not know.
pub fn amdgpu_generation(processor: &str) -> u32 {
    #[repr(C)]
    struct StringRef(*const u8, usize);
    #[repr(C)]
    struct IsaVersion {
        major: u32,
        minor: u32,
        stepping: u32,
    }
    unsafe extern "C" {
        /// `llvm::AMDGPU::getIsaVersion`. The C API can only warn of an unknown processor.
        #[link_name = "_ZN4llvm6AMDGPU13getIsaVersionENS_9StringRefE"]
        fn isa_version(processor: StringRef) -> IsaVersion;
    }
    // SAFETY: the function only reads the text, and both structs are laid out as LLVM's are.
    unsafe { isa_version(StringRef(processor.as_ptr(), processor.len())) }.major
}

/// LLVM's `PassPluginLibraryInfo`.
#[repr(C)]
struct PassPlugin {
    api_version: u32,
    name: *const std::ffi::c_char,
    version: *const std::ffi::c_char,
    register_passes: extern "C" fn(*mut std::ffi::c_void),
    before_code_generation: Option<extern "C" fn()>,
}

/// Debian's Clang asks Polly for its passes in every compilation. This answer saves linking Polly.
#[unsafe(export_name = "_Z18getPollyPluginInfov")]
extern "C" fn polly_plugin_info() -> PassPlugin {
    extern "C" fn register_nothing(_: *mut std::ffi::c_void) {}
    PassPlugin {
        api_version: 2,
        name: c"none".as_ptr(),
        version: c"0".as_ptr(),
        register_passes: register_nothing,
        before_code_generation: None,
    }
}

/// Generates position-independent code for one processor.
pub struct TargetMachine {
    raw: LLVMTargetMachineRef,
    triple: &'static str,
}

impl TargetMachine {
    pub fn new(
        backend: Backend,
        cpu: &str,
        features: &str,
        level: OptimisationLevel,
    ) -> Result<Self> {
        (backend.register)();
        let (triple, cpu, features) = (c_string(backend.triple), c_string(cpu), c_string(features));
        let (mut target, mut message) = (null_mut(), null_mut());
        if ffi!(LLVMGetTargetFromTriple(
            triple.as_ptr(),
            &mut target,
            &mut message
        )) != 0
        {
            return Err(Error(take_message(message)));
        }
        let raw = ffi!(LLVMCreateTargetMachine(
            target,
            triple.as_ptr(),
            cpu.as_ptr(),
            features.as_ptr(),
            level,
            LLVMRelocMode::LLVMRelocPIC,
            backend.code_model,
        ));
        if raw.is_null() {
            return Err(Error(format!("no code generator for {}", backend.triple)));
        }
        Ok(Self {
            raw,
            triple: backend.triple,
        })
    }

    pub fn as_raw(&self) -> LLVMTargetMachineRef {
        self.raw
    }

    /// Gives `module` this machine's triple and data layout.
    pub fn adopt(&self, module: &Module<'_>) {
        module.set_triple(self.triple);
        let layout = ffi!(LLVMCreateTargetDataLayout(self.raw));
        ffi!(LLVMSetModuleDataLayout(module.as_raw(), layout));
        ffi!(LLVMDisposeTargetData(layout));
    }

    pub fn emit(&self, module: &Module<'_>, kind: FileKind) -> Result<Vec<u8>> {
        let (mut message, mut buffer) = (null_mut(), null_mut());
        let emit = LLVMTargetMachineEmitToMemoryBuffer;
        if ffi!(emit(
            self.raw,
            module.as_raw(),
            kind,
            &mut message,
            &mut buffer
        )) != 0
        {
            return Err(Error(take_message(message)));
        }
        let bytes = take_buffer(buffer);
        module.context().take_errors().map_or(Ok(bytes), Err)
    }
}

impl Drop for TargetMachine {
    fn drop(&mut self) {
        ffi!(LLVMDisposeTargetMachine(self.raw));
    }
}
