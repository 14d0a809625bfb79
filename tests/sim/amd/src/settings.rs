//! What the environment asks of the simulation. `tests/with-sim` sets all but the fault.

use std::sync::LazyLock;

/// `GANTRY_SIM_FAULT`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    None,
    /// `no-driver`: there is no `/dev/kfd`.
    NoDriver,
    /// `no-permission`: it cannot be opened.
    NoPermission,
    /// `start`: the driver refuses the process, so the runtime cannot start.
    Start,
    /// `allocation:BYTES`: allocating exactly this much device memory fails.
    Allocation(u64),
    /// `queue-error:ITEMS`: a dispatch this wide fails as if it had an illegal instruction.
    QueueError(u64),
    /// `page-fault:ITEMS`: a dispatch this wide touches an unmapped page.
    UnmappedPage(u64),
    /// `failed-signal:ITEMS`: a dispatch this wide does nothing, and its signal turns negative.
    FailedSignal(u64),
}

pub static FAULT: LazyLock<Fault> = LazyLock::new(|| {
    let text = std::env::var("GANTRY_SIM_FAULT").unwrap_or_default();
    let (kind, number) = text.split_once(':').unwrap_or((&text, ""));
    match (kind, number.parse()) {
        ("", _) => Fault::None,
        ("no-driver", _) => Fault::NoDriver,
        ("no-permission", _) => Fault::NoPermission,
        ("start", _) => Fault::Start,
        ("allocation", Ok(bytes)) => Fault::Allocation(bytes),
        ("queue-error", Ok(items)) => Fault::QueueError(items),
        ("page-fault", Ok(items)) => Fault::UnmappedPage(items),
        ("failed-signal", Ok(items)) => Fault::FailedSignal(items),
        _ => stop!("unknown fault '{text}'"),
    }
});

/// Such as `gfx90a`.
pub static PROCESSOR: LazyLock<String> = LazyLock::new(|| required("GANTRY_SIM"));
/// The other processors only show that code loads: their dispatches complete without running.
pub static RUNS_CODE: LazyLock<bool> =
    LazyLock::new(|| matches!(PROCESSOR.as_str(), "gfx906" | "gfx90a"));
/// The folder that stands for the driver's topology in sysfs.
pub static TOPOLOGY: LazyLock<String> = LazyLock::new(|| required("GANTRY_SIM_TOPOLOGY"));

fn required(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| stop!("{name} is not set; use tests/with-sim"))
}
