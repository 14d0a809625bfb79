//! Devices and a kernel for the core's tests. The plugins come from `cargo build --workspace`.

#![allow(dead_code)]

use std::sync::Once;

use gantry_core::abi::GANTRY_IMAGE_HOST_FUNCTION;
use gantry_core::*;

/// Both fault devices, then the cpu.
pub fn all_devices() -> [Device; 3] {
    static CONFIGURE: Once = Once::new();
    CONFIGURE.call_once(|| {
        let executable = std::env::current_exe().unwrap();
        // SAFETY: every test calls this first, and only Rust's own locked accessors run meanwhile.
        unsafe {
            std::env::set_var("GANTRY_PLUGIN_PATH", executable.ancestors().nth(2).unwrap());
            std::env::set_var("GANTRY_DEVICES", "fault,cpu");
        }
    });
    let inventory = devices().unwrap();
    let found = inventory.devices.clone().try_into();
    found.unwrap_or_else(|_| panic!("run `cargo build --workspace` first: {inventory:?}"))
}

pub fn queue(device: Device, out_of_order: bool) -> Queue {
    let mut options = QueueOptions::default();
    options.out_of_order = out_of_order;
    Queue::new(device, options).unwrap()
}

/// What the kernel computes. The order of two calls shows in the result.
pub fn mix(target: u64, source: u64, salt: u64) -> u64 {
    (target.wrapping_mul(31) ^ source).wrapping_add(salt)
}

extern "C" fn mix_kernel(target: *mut u64, source: *const u64, salt: u64) {
    // SAFETY: `mix_launch` binds both to eight bytes of a buffer.
    unsafe { *target = mix(*target, *source, salt) };
}

/// A function of the test as a kernel, which alone keeps its module loaded.
pub fn host_kernel(device: Device, function: *const u8) -> Kernel {
    host_module(device, function).kernel("host").unwrap()
}

/// A module in which every name finds this function.
pub fn host_module(device: Device, function: *const u8) -> Module {
    let image = std::ptr::slice_from_raw_parts(function, 0);
    // SAFETY: an empty slice at the function's address is how such an image is given, and the
    // tests' kernels touch only their arguments.
    let module = unsafe {
        Module::load(
            device,
            &Image::foreign(GANTRY_IMAGE_HOST_FUNCTION, vec![&*image]),
        )
    };
    module.unwrap()
}

/// A launch that mixes one word into another.
pub fn mix_launch(device: Device, target: Region, source: Region, salt: u64) -> Launch {
    let mut arguments = Arguments::from_words(&[0, 0, salt]);
    arguments.bind(0, target, true);
    arguments.bind(8, source, false);
    let kernel = host_kernel(device, mix_kernel as *const u8);
    Launch::new(kernel, Grid::linear(1, 1), arguments)
}

pub fn marker_after(events: &[&Event]) -> Command {
    Command {
        wait_for: events.iter().copied().cloned().collect(),
        ..Command::default()
    }
}

pub fn cancelled() -> Result<()> {
    Err(Error::new(
        ErrorKind::Cancelled(-7),
        "cancelled by the test",
    ))
}
