//! The queries of `clGetDeviceInfo` that tell a device apart, and its vendor's own.

use opencl_sys::*;

use crate::boundary::{Answered, Info};
use crate::error::Result;
use crate::objects::Device;

pub(super) fn answer(device: &Device, name: cl_uint, info: Info) -> Result<Answered> {
    let identity = &device.core.extensions().identity;
    match (name, identity.pci_address) {
        (CL_DEVICE_UUID_KHR, _) => {
            info.array(&identity.uuid.unwrap_or_else(|| derive_uuid(device)))
        }
        (CL_DRIVER_UUID_KHR, _) => {
            let name = concat!("Gantry ", env!("CARGO_PKG_VERSION")).bytes();
            info.array(&Vec::from_iter(name.chain([0; 16]).take(16)))
        }
        // Only Windows has a LUID.
        (CL_DEVICE_LUID_VALID_KHR, _) => info.boolean(false),
        (CL_DEVICE_LUID_KHR, _) => info.array(&[0_u8; 8]),
        (CL_DEVICE_NODE_MASK_KHR, _) => info.value::<cl_uint>(0),
        (CL_DEVICE_PCI_BUS_INFO_KHR, Some(pci)) => {
            info.array::<cl_uint>(&[pci.domain, pci.bus, pci.device, pci.function])
        }
        _ => match identity.queries.get(&name.into()) {
            Some(answer) => info.array(answer),
            None => info.unknown(name),
        },
    }
}

/// For a device whose plugin gives none: a hash of its model and its place in the machine.
fn derive_uuid(device: &Device) -> [u8; 16] {
    let core = device.core;
    // The parts of a partitioned GPU may share an address, so the device's own name counts too.
    let place = (core.extensions().identity.pci_address)
        .map(|pci| [pci.domain, pci.bus, pci.device, pci.function]);
    let facts = format!(
        "{core} {} {:?}",
        core.info().name,
        place.unwrap_or_default()
    );
    let hash = blake3::hash(facts.as_bytes());
    std::array::from_fn(|index| hash.as_bytes()[index])
}
