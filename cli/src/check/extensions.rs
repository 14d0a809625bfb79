//! Tests of the extensions that describe a device.

use anyhow::{Context, Result, ensure};
use gantry_core::abi::{GANTRY_CAN_KEEP_ADDRESSES, GANTRY_IMAGE_NATIVE};
use gantry_core::{Device, ErrorKind, Grid, Image, Module};

use super::kernels::expect;
use super::rig::{self, Argument, Program, Skipped, command, expect_words, to_bytes, upload};

/// `CL_DEVICE_MAX_PARAMETER_SIZE`, which is the same for every device.
const PROMISED_ARGUMENT_BYTES: u32 = 3840;
/// The range of `clGetDeviceInfo` that OpenCL keeps for itself.
const STANDARD_QUERIES: std::ops::Range<u64> = 0x1000..0x2000;

pub(super) fn sub_groups(device: Device) -> Result<()> {
    let target = rig::target(device)?;
    let has_them = target.language.has("cl_khr_subgroup_shuffle");
    ensure!(has_them, Skipped("the device has declined sub-groups"));
    let (size, said) = (
        target.properties.sub_group_size,
        device.extensions().target.sub_group_size,
    );
    ensure!(
        size == 1 || said == 0 || said == size,
        "sub_group_size is {said}, and this kind of image needs {size}"
    );
    let group = rig::group_size(device, 64);
    let size = size.min(group);
    let expected = (0..2 * group).map(|id| id / size * size + (id + 1) % size);
    let program = Program::build(device, "-DSUB_GROUPS")?;
    expect(
        &program,
        "rotate_lanes",
        Grid::linear(2, group),
        &Vec::from_iter(expected),
    )
}

pub(super) fn large_arguments(device: Device) -> Result<()> {
    let bytes = match rig::target(device)?.properties.max_argument_bytes {
        u32::MAX => PROMISED_ARGUMENT_BYTES,
        limit => limit,
    };
    ensure!(
        bytes >= PROMISED_ARGUMENT_BYTES,
        "max_argument_bytes is {bytes}, and programs are promised {PROMISED_ARGUMENT_BYTES}"
    );
    // The first argument is a pointer.
    let count = (bytes - 8) / 4;
    let program = Program::build(device, &format!("-DLARGE_WORDS={count}"))?;
    let queue = rig::queue(device)?;
    let (out, large) = (
        upload(&queue, &[0; 8])?,
        to_bytes(&Vec::from_iter(1..=count)),
    );
    let values = [Argument::Buffer(&out), Argument::Bytes(&large)];
    queue.enqueue(command(program.launch(
        "ends",
        Grid::linear(1, 1),
        &values,
    )?))?;
    expect_words(&queue, &out, &[1, count])
}

pub(super) fn identity(device: Device) -> Result<()> {
    let own = &device.extensions().identity;
    let is_given = own.uuid.is_some() || own.pci_address.is_some() || !own.queries.is_empty();
    ensure!(is_given, Skipped("the plugin gives no identity"));
    for other in rig::siblings(device)? {
        let is_shared = own.uuid.is_some() && own.uuid == other.extensions().identity.uuid;
        ensure!(!is_shared, "{other} has the same UUID");
    }
    if let Some(pci) = own.pci_address {
        ensure!(
            pci.bus < 256 && pci.device < 32 && pci.function < 8,
            "there can be no {pci:?}"
        );
    }
    for (parameter, answer) in &own.queries {
        ensure!(
            !STANDARD_QUERIES.contains(parameter),
            "query {parameter:#x} is no vendor's"
        );
        ensure!(!answer.is_empty(), "query {parameter:#x} has no answer");
    }
    Ok(())
}

pub(super) fn language(device: Device) -> Result<()> {
    let changes = &device.extensions().language;
    let adds = !changes.extensions.is_empty() || !changes.built_ins.is_empty();
    ensure!(
        adds || changes.declined != 0 || !changes.option_prefixes.is_empty(),
        Skipped("the plugin leaves the language alone")
    );
    for prefix in &changes.option_prefixes {
        let is_own = prefix.starts_with('-') && !"-cl-std=".starts_with(prefix);
        ensure!(
            is_own,
            "the prefix '{prefix}' starts no option, or OpenCL's own"
        );
    }
    for standard in ["CL1.0", "CL1.2", "CL2.0", "CL3.0"] {
        Program::build(device, &format!("-Werror -cl-std={standard}"))
            .with_context(|| format!("building as {standard}"))?;
    }
    Ok(())
}

/// Only the plugin's own compiler can make a good image.
pub(super) fn native_images(device: Device) -> Result<()> {
    let native = &device.extensions().native_image;
    let is_described = native.elf_machine != 0 || !native.bitcode_triple.is_empty();
    let is_listed = device.info().accepts(GANTRY_IMAGE_NATIVE);
    ensure!(
        is_described || is_listed,
        Skipped("the device does not take this kind of image")
    );
    ensure!(is_listed, "image_kinds lacks GANTRY_IMAGE_NATIVE");
    ensure!(
        is_described,
        "its extension names neither a machine nor a triple"
    );
    ensure!(
        device.info().can(GANTRY_CAN_KEEP_ADDRESSES),
        "OpenMP needs GANTRY_CAN_KEEP_ADDRESSES"
    );
    let noise = rig::sample(4096, 7);
    // SAFETY: none of its kernels is run.
    let loaded =
        unsafe { Module::load(device, &Image::foreign(GANTRY_IMAGE_NATIVE, vec![&noise])) };
    let error = loaded.err().context("noise was loaded")?;
    ensure!(error.kind() == ErrorKind::Failed, "noise: {error}");
    Ok(())
}
