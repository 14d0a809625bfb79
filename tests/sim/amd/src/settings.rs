//! What the environment asks of the simulation. `tests/with-sim` sets all but the fault.

use std::sync::LazyLock;

/// `GANTRY_SIM_FAULT`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    None,
    /// `no-driver`: there is no `/dev/kfd`.
    NoDriver,
    /// `wsl`: there is `/dev/dxg`. `/dev/kfd` appears once that has been opened, so that ROCr for
    /// Linux can stand in for the one for WSL.
    Wsl,
    /// `no-permission`: it cannot be opened.
    NoPermission,
    /// `start`: the driver refuses the process, so the runtime cannot start.
    Start,
    /// `allocation:BYTES`: allocating exactly this much device memory fails.
    Allocation(u64),
    /// `free-memory:BYTES`: other processes have left only this much device memory.
    FreeMemory(u64),
    /// `dma-fault:BYTES`: a copy of this size by the DMA engine touches an unmapped page.
    UnmappedCopy(u64),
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
        ("wsl", _) => Fault::Wsl,
        ("no-permission", _) => Fault::NoPermission,
        ("start", _) => Fault::Start,
        ("allocation", Ok(bytes)) => Fault::Allocation(bytes),
        ("free-memory", Ok(bytes)) => Fault::FreeMemory(bytes),
        ("dma-fault", Ok(bytes)) => Fault::UnmappedCopy(bytes),
        ("queue-error", Ok(items)) => Fault::QueueError(items),
        ("page-fault", Ok(items)) => Fault::UnmappedPage(items),
        ("failed-signal", Ok(items)) => Fault::FailedSignal(items),
        _ => stop!("unknown fault '{text}'"),
    }
});

static PROFILE: LazyLock<String> = LazyLock::new(|| required("GANTRY_SIM"));
/// Such as `gfx90a`.
pub static PROCESSOR: LazyLock<&str> = LazyLock::new(|| PROFILE.trim_end_matches("-pair"));
pub static GPU_COUNT: LazyLock<usize> =
    LazyLock::new(|| 1 + usize::from(PROFILE.ends_with("-pair")));
/// Later processors only show that code loads: their dispatches complete without running.
pub static RUNS_CODE: LazyLock<bool> = LazyLock::new(|| PROCESSOR.starts_with("gfx9"));
/// An APU, whose own memory is carved out of the host's.
pub static IS_INTEGRATED: LazyLock<bool> =
    LazyLock::new(|| matches!(*PROCESSOR, "gfx902" | "gfx90c" | "gfx1151"));
/// The GPU uses the process's page tables, through an IOMMU. HSA calls that the full profile.
pub static HAS_FULL_PROFILE: LazyLock<bool> = LazyLock::new(|| *PROCESSOR == "gfx902");
/// The minor version of the driver's interface. The newer processors need a newer kernel.
pub static DRIVER_VERSION: LazyLock<u32> = LazyLock::new(|| {
    let is_old = PROCESSOR.starts_with("gfx90") || PROCESSOR.starts_with("gfx10");
    if is_old { 11 } else { 15 }
});
/// The folder that stands for the driver's topology in sysfs.
pub static TOPOLOGY: LazyLock<String> = LazyLock::new(|| required("GANTRY_SIM_TOPOLOGY"));

fn required(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| stop!("{name} is not set; use tests/with-sim"))
}
