//! Buffers that kernels reach by their addresses on a device.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, Weak};

use gantry_core::Device;

use super::{Context, Memory, Storage};
use crate::boundary::{Object, Ref};
use crate::error::Result;
use crate::lock;

/// For a device and an address, the end of each buffer that starts there. Buffers over the
/// application's memory may overlap.
type Map = BTreeMap<(Device, u64), Vec<(u64, Weak<Object<Memory>>)>>;

/// The buffers of a context that have `CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT`.
#[derive(Default)]
pub(crate) struct AddressedBuffers(Mutex<Map>);

/// Keeps a buffer among its context's [`AddressedBuffers`].
pub(crate) struct Listing {
    context: Ref<Context>,
    starts: Vec<(Device, u64)>,
}

impl AddressedBuffers {
    /// The buffer that holds `address` on `device`, or ends just before it.
    pub fn find(&self, device: Device, address: u64) -> Option<Arc<Object<Memory>>> {
        let map = lock(&self.0);
        let earlier = map.range((device, 0)..=(device, address)).rev();
        let mut buffers = earlier.flat_map(|(_, buffers)| buffers);
        buffers.find_map(|(end, buffer)| (address <= *end).then(|| buffer.upgrade())?)
    }
}

impl Memory {
    /// Its bytes' addresses on `device`, where it is allocated if need be.
    pub fn addresses_on(&self, device: Device) -> Result<Range<u64>> {
        let storage = match &self.storage {
            Storage::Buffer(buffer) => buffer.address_on(device)?,
            Storage::Shared(pointer) => pointer.address,
        };
        let start = storage + self.offset as u64;
        Ok(start..start + self.size as u64)
    }

    /// Whether it is, or is a part of, a buffer with `CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT`.
    pub fn has_fixed_addresses(&self) -> bool {
        let whole = self.parent.as_ref().map_or(self, |parent| parent);
        self.image.is_none() && whole.listing.get().is_some()
    }
}

impl Object<Memory> {
    /// Allocates it on every device of its context, and lets launches find it by those addresses.
    pub fn fix_addresses(&self) -> Result<()> {
        let place = |device| Ok((device, self.addresses_on(device)?));
        let devices = self.context.core_devices().into_iter();
        let places = devices.map(place).collect::<Result<Vec<_>>>()?;
        let mut starts = Vec::new();
        let mut map = lock(&self.context.addressed_buffers.0);
        for (device, Range { start, end }) in places {
            let buffers = map.entry((device, start)).or_default();
            buffers.push((end, self.downgrade()));
            starts.push((device, start));
        }
        let context = self.context.share();
        self.listing.get_or_init(|| Listing { context, starts });
        Ok(())
    }
}

impl Drop for Listing {
    fn drop(&mut self) {
        let mut map = lock(&self.context.addressed_buffers.0);
        for start in &self.starts {
            let buffers = map.entry(*start).or_default();
            buffers.retain(|(_, buffer)| buffer.strong_count() > 0);
            if buffers.is_empty() {
                map.remove(start);
            }
        }
    }
}
