//! Tells the compiler about a device, and the device about compiled code.

use gantry_compiler::{ArgumentInfo, ArgumentKind, KernelInfo, Target};
use gantry_core::abi::*;
use gantry_core::{Device, Image};

/// What to compile for, or `None` if the device takes no kind of image that Gantry's compiler makes.
pub fn target_of(device: Device) -> Option<Target> {
    let (info, extensions) = (device.info(), device.extensions());
    let (architecture, features) = (&info.architecture, &info.features);
    let mut target =
        Target::for_device(info.image_kinds, info.capabilities, architecture, features)?;
    target.refine(&extensions.target);
    target.properties.max_group_size = info.max_group_size;
    target.checking = crate::sanitizer::checking_on(device, &target);

    let (language, changes) = (&mut target.language, &extensions.language);
    language.decline(changes.declined);
    language.add(&changes.extensions);
    language.built_ins.clone_from(&changes.built_ins);
    language
        .option_prefixes
        .clone_from(&changes.option_prefixes);
    if info.uses_host_memory() || info.can(GANTRY_CAN_SHARE_MEMORY) {
        language.add(&["cl_intel_unified_shared_memory"]);
    }
    if info.can(GANTRY_CAN_KEEP_ADDRESSES) {
        language.add(&["cl_ext_buffer_device_address"]);
    }
    if extensions.identity.pci_address.is_some() {
        language.add(&["cl_khr_pci_bus_info"]);
    }
    Some(target)
}

/// The image in which the compiler has put `kernels`. `options` are for the device's own compiler.
pub fn image_of<'a>(
    target: &Target,
    code: &'a [u8],
    kernels: &'a [KernelInfo],
    options: &'a str,
) -> Image<'a> {
    let image = Image::compiled(target.image, code).with_options(options);
    kernels.iter().fold(image, |image, kernel| {
        image.with_kernel(
            &kernel.name,
            kernel.arguments.iter().map(parameter).collect(),
        )
    })
}

fn parameter(argument: &ArgumentInfo) -> GantryParameter {
    GantryParameter {
        kind: match argument.kind {
            ArgumentKind::Value | ArgumentKind::Sampler => GANTRY_PARAMETER_VALUE,
            ArgumentKind::Global | ArgumentKind::Constant | ArgumentKind::Image => {
                GANTRY_PARAMETER_ADDRESS
            }
            ArgumentKind::Local => GANTRY_PARAMETER_LOCAL,
        },
        offset: argument.offset,
        size: argument.size,
    }
}
