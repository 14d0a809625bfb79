//! What tells a GPU apart, and the answers of `cl_intel_device_attribute_query`.

use gantry_sdk::extension::{Identity, Language};

use crate::probe::Gpu;
use crate::product::Generation;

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
    let (design, topology) = (gpu.design, &gpu.topology);
    let generation = match design.generation {
        Generation::Nine => 9,
        Generation::Eleven => 11,
        Generation::Twelve => 12,
    };
    let mut identity = Identity::default();
    identity.pci_address = Some(gpu.pci_address);
    identity.add_numbers([
        (IP_VERSION, generation << 22),
        (ID, gpu.pci_id),
        (NUM_SLICES, topology.slices),
        (NUM_SUB_SLICES_PER_SLICE, topology.subslices_per_slice()),
        (NUM_EUS_PER_SUB_SLICE, topology.units_per_subslice()),
        (NUM_THREADS_PER_EU, design.threads_per_unit),
    ]);
    let features = u64::from(design.generation >= Generation::Twelve);
    identity
        .queries
        .push((FEATURE_CAPABILITIES, features.to_ne_bytes().into()));
    identity
}
