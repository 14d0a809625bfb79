//! The test of the vendor's own handles.

use anyhow::{Context, Result, ensure};
use gantry_core::Device;

use super::rig::Skipped;

pub(super) fn native_queues(device: Device) -> Result<()> {
    let interop = device
        .interop()
        .context(Skipped("the device does not offer this"))?;
    interop.make_current()?;
    ensure!(
        interop.handles()? == interop.handles()?,
        "the device's handles change"
    );
    let queues = [interop.create_queue()?, interop.create_queue()?];
    let [first, second] = queues.each_ref().map(|it| it.handle());
    ensure!(
        first != 0 && second != 0 && first != second,
        "two queues have the handles {first} and {second}"
    );
    for queue in queues.iter().chain([&interop.default_queue()]) {
        ensure!(queue.is_idle()?, "a queue without work is busy");
    }
    Ok(())
}
