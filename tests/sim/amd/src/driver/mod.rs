//! The kernel's side: `/dev/kfd`, the render node and the topology.

pub mod events;
mod interpose;
mod ioctl;
mod libdrm;
pub mod memory;
pub mod queues;

const MAX_GPUS: usize = 2;
/// As in the topology. The second GPU has the next id.
const FIRST_GPU_ID: u32 = 4242;

/// The index of the GPU with this id.
fn gpu_index(id: u32) -> Result<usize, std::ffi::c_int> {
    let index = id.wrapping_sub(FIRST_GPU_ID) as usize;
    (index < *crate::settings::GPU_COUNT)
        .then_some(index)
        .ok_or(libc::EINVAL)
}

/// The top bits of a flat address that mean local or private memory.
pub const LOCAL_APERTURE: u64 = 1 << 48;
pub const PRIVATE_APERTURE: u64 = 2 << 48;

/// The offset in `/dev/kfd` at which the doorbells are mapped.
const DOORBELL_OFFSET: u64 = 3 << 62;
