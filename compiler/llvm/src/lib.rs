//! A thin wrapper over LLVM's C API, which keeps `unsafe` out of the other compiler crates.
//!
//! Types, values and blocks are `Copy` handles that borrow their [`Context`]. The wrapper checks
//! the kind of a handle before each call that needs one kind, and panics on a mismatch. It does
//! not track erasure: a handle must not be used after its instruction, block or function has been
//! erased, by a call here or by a pass, or after its [`Module`] has been dropped. The compiler is a
//! process of its own, so a mistake of that kind fails one build and never the application.

/// Calls LLVM's C API.
macro_rules! ffi {
    ($($call:tt)*) => {
        // SAFETY: every handle comes from LLVM and borrows its live context, the caller has checked
        // the handle's kind, and strings and slices outlive the call. See the crate's documentation.
        unsafe { $($call)* }
    };
}

mod attribute;
mod block;
mod builder;
mod constant;
mod context;
mod debug;
mod function;
mod global;
mod instruction;
mod layout;
mod metadata;
mod module;
mod rewrite;
mod target;
mod text;
mod types;
mod value;

pub use attribute::{Attribute, AttributePlace};
pub use block::Block;
pub use builder::Builder;
pub use context::Context;
pub use debug::{Location, SourceFile, Variable};
pub use function::{Function, calling_convention};
pub use layout::DataLayout;
pub use llvm_sys as sys;
pub use llvm_sys::{
    LLVMAtomicOrdering as AtomicOrdering, LLVMAtomicRMWBinOp as AtomicOperation,
    LLVMIntPredicate as IntPredicate, LLVMLinkage as Linkage, LLVMOpcode as Opcode,
    LLVMRealPredicate as FloatPredicate, LLVMTypeKind as TypeKind, LLVMValueKind as ValueKind,
    LLVMVisibility as Visibility,
};
pub use metadata::Metadata;
pub use module::Module;
pub use target::{Backend, FileKind, OptimisationLevel, TargetMachine, amdgpu_generation};
pub use types::Type;
pub use value::Value;

/// What LLVM said about a failure.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Error(pub String);

impl std::fmt::Display for Error {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

pub type Result<T, E = Error> = std::result::Result<T, E>;
