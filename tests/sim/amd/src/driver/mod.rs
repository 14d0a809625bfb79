//! The kernel's side: `/dev/kfd`, the render node and the topology.

pub mod events;
mod interpose;
mod ioctl;
pub mod memory;

/// As in the topology.
const GPU_ID: u32 = 4242;

/// The top bits of a flat address that mean local or private memory.
pub const LOCAL_APERTURE: u64 = 1 << 48;
pub const PRIVATE_APERTURE: u64 = 2 << 48;

/// The offset in `/dev/kfd` at which the doorbells are mapped.
const DOORBELL_OFFSET: u64 = 3 << 62;
