//! Memory: raw allocations on one device, and buffers that move between devices.

mod allocation;
mod buffer;
mod holders;
mod host;
mod pool;

pub use allocation::{Allocation, MemoryKind};
pub use buffer::{Buffer, Region};
pub(crate) use pool::Pool;
