//! An interpreter for the PTX that LLVM writes.
//!
//! `parse` turns text into a `Program`. A `Launch` runs its blocks one after another, and a block
//! runs each of its threads until that ends, waits for others, or has used up its turn.

mod access;
mod block;
mod float;
mod instruction;
mod integer;
mod kernel;
mod lex;
mod parse;
mod program;
mod thread;
mod warp;

pub use block::{Grid, Launch};
pub use instruction::Space;
pub use kernel::Kernel;
pub use lex::is_ptx;
pub use program::Program;

/// Generic addresses from here on are not global memory. Each window is this large, too.
const WINDOW: u64 = 1 << 56;
/// Only a shared address changes when it becomes generic. The others are in their windows always.
const SHARED_WINDOW: u64 = WINDOW;
const LOCAL_WINDOW: u64 = 2 * WINDOW;
/// A kernel's parameters. Those of other functions are local memory.
const PARAMETER_WINDOW: u64 = 3 * WINDOW;
/// The address of a function is its index in this window.
const CODE_WINDOW: u64 = 4 * WINDOW;
