//! A device's description, copied from its plugin.

use gantry_abi::*;

use crate::plugin::copy_text;

/// The broad class of a device, in the default order of listing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum DeviceKind {
    /// A graphics processor.
    Gpu,
    /// Anything else.
    Accelerator,
    /// The host's own processor.
    Cpu,
}

/// What a device is and can do. [`GantryDeviceInfo`] explains each field.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct DeviceInfo {
    pub name: String,
    pub vendor: String,
    pub driver_version: String,
    pub architecture: String,
    pub features: String,
    pub kind: DeviceKind,
    pub capabilities: GantryCapabilities,
    pub image_kinds: u32,
    pub memory_bytes: u64,
    pub max_allocation_bytes: u64,
    pub local_memory_bytes: u64,
    pub cache_bytes: u64,
    pub vendor_id: u32,
    pub compute_units: u32,
    pub clock_mhz: u32,
    pub max_group_size: u32,
    pub max_group_extent: [u32; 3],
    pub lanes: u32,
}

impl DeviceInfo {
    /// # Safety
    ///
    /// Each string is null or ends in NUL.
    pub(crate) unsafe fn from_raw(raw: &GantryDeviceInfo) -> Result<Self, String> {
        let strings = [
            raw.name,
            raw.vendor,
            raw.driver_version,
            raw.architecture,
            raw.features,
        ];
        // SAFETY: the caller's promise.
        let strings = strings.map(|text| unsafe { copy_text(text) });
        let [name, vendor, driver_version, architecture, features] = strings;
        if name.is_empty() || raw.memory_bytes == 0 || raw.max_group_size == 0 {
            return Err("device_describe left name, memory_bytes or max_group_size unset".into());
        }
        Ok(Self {
            name,
            vendor,
            driver_version,
            architecture,
            features,
            kind: match raw.kind {
                GANTRY_DEVICE_CPU => DeviceKind::Cpu,
                GANTRY_DEVICE_GPU => DeviceKind::Gpu,
                _ => DeviceKind::Accelerator,
            },
            capabilities: raw.capabilities,
            image_kinds: raw.image_kinds,
            memory_bytes: raw.memory_bytes,
            max_allocation_bytes: match raw.max_allocation_bytes {
                0 => raw.memory_bytes,
                limit => limit,
            },
            local_memory_bytes: raw.local_memory_bytes,
            cache_bytes: raw.cache_bytes,
            vendor_id: raw.vendor_id,
            compute_units: raw.compute_units.max(1),
            clock_mhz: raw.clock_mhz,
            max_group_size: raw.max_group_size,
            max_group_extent: raw.max_group_extent.map(|extent| match extent {
                0 => raw.max_group_size,
                extent => extent,
            }),
            lanes: raw.lanes.max(1),
        })
    }

    /// Whether the device has all these `GANTRY_CAN_*` bits.
    pub fn can(&self, capabilities: GantryCapabilities) -> bool {
        self.capabilities & capabilities == capabilities
    }

    /// Whether every host address is valid on the device, so that buffers need no copy there.
    pub fn uses_host_memory(&self) -> bool {
        self.can(GANTRY_CAN_USE_HOST_MEMORY)
    }

    /// Whether the device loads images of this kind.
    pub fn accepts(&self, kind: GantryImageKind) -> bool {
        self.image_kinds & kind != 0
    }
}
