//! Whether kernels may read the processor's counter as a clock.

pub const NAMES: [&str; 4] = [
    "cl_khr_kernel_clock",
    "__opencl_c_kernel_clock_scope_device",
    "__opencl_c_kernel_clock_scope_sub_group",
    "__opencl_c_kernel_clock_scope_work_group",
];

const SOURCES: &str = "/sys/devices/system/clocksource/clocksource0/available_clocksource";

/// A thread may move to another core at any time, so even one work-item needs this. Arm's counter
/// is shared by design. Linux drops x86's from its list once it finds that the cores disagree.
pub fn is_shared_by_all_cores() -> bool {
    let lists_tsc = |sources: String| sources.split_whitespace().any(|name| name == "tsc");
    cfg!(target_arch = "aarch64") || std::fs::read_to_string(SOURCES).is_ok_and(lists_tsc)
}
