//! What tells a GPU apart, and the answers of `cl_intel_device_attribute_query`.

use gantry_sdk::abi::GantryPciAddress;
use gantry_sdk::extension::{Identity, Language};

use crate::api::{DEVICE_MODULE_FLAG_DP4A, DeviceProperties};
use crate::driver::call;
use crate::probe::Gpu;

const IP_VERSION: u32 = 0x4250;
const ID: u32 = 0x4251;
const NUM_SLICES: u32 = 0x4252;
const NUM_SUB_SLICES_PER_SLICE: u32 = 0x4253;
const NUM_EUS_PER_SUB_SLICE: u32 = 0x4254;
const NUM_THREADS_PER_EU: u32 = 0x4255;
/// Its lowest bit stands for the instruction DP4A.
const FEATURE_CAPABILITIES: u32 = 0x4256;

pub(crate) fn language() -> Language {
    let mut language = Language::default();
    language
        .extensions
        .push("cl_intel_device_attribute_query".into());
    language
}

pub(crate) fn of(gpu: &Gpu) -> Identity {
    let properties = &gpu.properties;
    let mut identity = Identity::default();
    identity.uuid = properties.uuid;
    identity.pci_address =
        (gpu.pci_address).map(|[domain, bus, device, function]| GantryPciAddress {
            domain,
            bus,
            device,
            function,
        });
    identity.add_numbers([
        (IP_VERSION, ip_version(gpu)),
        (ID, properties.device_id),
        (NUM_SLICES, properties.slices),
        (NUM_SUB_SLICES_PER_SLICE, properties.subslices_per_slice),
        (NUM_EUS_PER_SUB_SLICE, properties.units_per_subslice),
        (NUM_THREADS_PER_EU, properties.threads_per_unit),
    ]);
    let features = u64::from(gpu.module_flags & DEVICE_MODULE_FLAG_DP4A != 0);
    identity
        .queries
        .push((FEATURE_CAPABILITIES, features.to_ne_bytes().into()));
    identity
}

/// Zero from a driver that is older than this query.
fn ip_version(gpu: &Gpu) -> u32 {
    /// `ze_device_ip_version_ext_t`, which the oldest headers that the tests read lack.
    #[repr(C)]
    struct IpVersion {
        kind: u32,
        next: usize,
        version: u32,
    }
    let mut answer = IpVersion {
        kind: 0x1_000f,
        next: 0,
        version: 0,
    };
    let mut properties = DeviceProperties {
        next: (&raw mut answer).expose_provenance(),
        ..DeviceProperties::default()
    };
    // SAFETY: the handle is a device's, and both structs outlive the call.
    let outcome = unsafe { call!(gpu.loader.device_properties, gpu.device, &mut properties) };
    outcome.map_or(0, |()| answer.version)
}
