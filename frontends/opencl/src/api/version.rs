//! Version numbers as OpenCL packs them.

use opencl_sys::*;

use crate::objects::Device;

/// The platform's version, as (major, minor).
pub(super) const OPENCL: (u32, u32) = (3, 1);

/// OpenCL 3.1 requires sub-groups, which a plugin may decline.
pub(super) fn of_device(device: &Device) -> (u32, u32) {
    device.sub_group_size().map_or((3, 0), |_| OPENCL)
}

pub(super) fn text((major, minor): (u32, u32)) -> String {
    format!(
        "OpenCL {major}.{minor} Gantry {}",
        env!("CARGO_PKG_VERSION")
    )
}

pub(super) fn number((major, minor): (u32, u32)) -> cl_version {
    version(major, minor)
}

pub(super) const fn version(major: u32, minor: u32) -> cl_version {
    (major << 22) | (minor << 12)
}

pub(super) fn named(text: &str, version: cl_version) -> cl_name_version {
    let mut name = [0; CL_NAME_VERSION_MAX_NAME_SIZE];
    let length = text.len().min(name.len() - 1);
    name[..length].copy_from_slice(&text.as_bytes()[..length]);
    cl_name_version { version, name }
}

/// The extensions that are at another version than 1.0.0.
const REVISIONS: &[(&str, cl_version)] = &[
    ("cl_ext_buffer_device_address", version(1, 0) | 2),
    ("cl_intel_unified_shared_memory", version(1, 2)),
    ("cl_khr_command_buffer", version(0, 9) | 8),
    ("cl_khr_command_buffer_mutable_dispatch", version(0, 9) | 5),
    ("cl_khr_integer_dot_product", version(2, 0)),
];

pub(super) fn of_extensions(names: &[&str]) -> Vec<cl_name_version> {
    let version_of = |name: &str| {
        let revision = REVISIONS.iter().find(|(revised, _)| *revised == name);
        revision.map_or(version(1, 0), |(_, version)| *version)
    };
    names
        .iter()
        .map(|name| named(name, version_of(name)))
        .collect()
}
