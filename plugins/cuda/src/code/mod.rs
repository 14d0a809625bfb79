//! Device code.
//!
//! `cuModuleLoadData` and `cuModuleGetFunction` wait for every running kernel. So a module is loaded
//! when its first kernel is asked for, and if the GPU is not idle then, before its first launch.

mod cubin;
mod jit;
mod kernel;
mod module;
mod ptx;
mod stack;

pub(crate) use kernel::{Function, Kernel, Loader};
pub(crate) use module::Module;
pub(crate) use stack::Stack;
