//! Bounce buffers: pinned memory through which a small copy runs without holding up its caller.

use std::sync::Mutex;

use gantry_sdk::{Result, lock};

use crate::context::Context;

const SLOT_SIZES: [u64; 3] = [4 << 10, 32 << 10, MAX_BOUNCED_BYTES];
pub(crate) const MAX_BOUNCED_BYTES: u64 = 256 << 10;
/// Slots are cut from allocations of this size, which are never freed.
const SLAB_BYTES: u64 = 512 << 10;

pub(crate) struct BouncePool {
    context: Context,
    /// The addresses of the unused slots of each size.
    spare: [Mutex<Vec<u64>>; SLOT_SIZES.len()],
}

/// It goes back to its pool when dropped, so the GPU must have finished with it.
pub(crate) struct Slot {
    pub(crate) address: u64,
    pub(crate) size: u64,
    spare: &'static Mutex<Vec<u64>>,
}

impl BouncePool {
    pub(crate) fn new(context: Context) -> Self {
        let spare = Default::default();
        Self { context, spare }
    }

    /// A slot for up to [`MAX_BOUNCED_BYTES`].
    pub(crate) fn take(&'static self, bytes: u64) -> Result<Slot> {
        let class = SLOT_SIZES.partition_point(|size| *size < bytes);
        let (size, spare) = (SLOT_SIZES[class], &self.spare[class]);
        let reused = lock(spare).pop();
        let address = match reused {
            Some(address) => address,
            None => {
                let slab = self.context.allocate_pinned(SLAB_BYTES)?;
                lock(spare).extend((slab..slab + SLAB_BYTES).step_by(size as usize).skip(1));
                slab
            }
        };
        Ok(Slot {
            address,
            size,
            spare,
        })
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        lock(self.spare).push(self.address);
    }
}
