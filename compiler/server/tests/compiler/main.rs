//! Tests of the compiler process, through its client. They share one executable.

mod amdgpu;
mod builtins;
mod cache;
mod describe;
mod plugins;
mod process;
mod ptx;
mod source;
mod spirv;
mod stages;
mod support;
