//! The work that goes into a queue.

use core::ffi::c_void;

/// The work-items of a launch. In unused dimensions sizes and counts are 1, and offsets 0.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "layout", derive(abi_stable::StableAbi))]
pub struct GantryGrid {
    pub global_offset: [u64; 3],
    pub global_size: [u64; 3],
    /// `global_size / local_size`, rounded up.
    pub group_count: [u64; 3],
    /// Zero from the host. A GPU plugin that splits a launch gives each piece's first group here.
    pub first_group: [u64; 3],
    /// The size of a full group.
    pub local_size: [u32; 3],
    pub dimensions: u32,
    /// The device address at which the kernel records its printf calls, or zero.
    pub printf_buffer: u64,
    /// Zero.
    pub reserved: u64,
}

/// One kernel launch, already checked against the device's and the kernel's limits. The grid is
/// never empty. All pointers are valid only during `run`.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "layout", derive(abi_stable::StableAbi))]
#[cfg_attr(feature = "layout", sabi(kind(Prefix(prefix_ref = LaunchRef, prefix_fields = LaunchPrefix))))]
pub struct GantryLaunch {
    /// The size of this struct as its writer knows it.
    #[cfg_attr(feature = "layout", sabi(last_prefix_field))]
    pub struct_size: usize,
    /// From `find_kernel`.
    pub kernel: *mut c_void,
    pub grid: *const GantryGrid,
    /// The argument block, at any alignment; see `GantryImageKind`.
    pub arguments: *const u8,
    pub arguments_size: usize,
    /// The offsets in the block that hold addresses inside allocations, for devices that have to
    /// translate them.
    pub pointer_offsets: *const u32,
    pub pointer_count: usize,
    /// Local memory for each group, beyond what the kernel declares.
    pub dynamic_local_bytes: u64,
    /// `GANTRY_LAUNCH_*` bits.
    pub flags: u64,
}

/// `timing` will be asked about this launch, whatever its queue. Unless that is timed, only the
/// difference between the two times matters. Needs `GANTRY_CAN_TIME_LAUNCHES`.
pub const GANTRY_LAUNCH_TIMED: u64 = 1;
/// The kernel may run until the host or another kernel has done something. So no hook, and no other
/// queue, may wait for it. A launch without this bit ends on its own.
pub const GANTRY_LAUNCH_MAY_WAIT: u64 = 2;
/// A hint: the launch needs nothing from its queue's earlier operations, so it may run beside them. It
/// still counts as completed only once they have.
pub const GANTRY_LAUNCH_INDEPENDENT: u64 = 4;
/// A hint for a `GANTRY_IMAGE_HOST_FUNCTION`: the thread that is about to wait for it may run it.
pub const GANTRY_LAUNCH_ON_ANY_THREAD: u64 = 8;

/// Which sides of a copy are on the device.
pub type GantryCopyDirection = u64;
pub const GANTRY_COPY_TO_DEVICE: GantryCopyDirection = 1;
pub const GANTRY_COPY_TO_HOST: GantryCopyDirection = 2;
pub const GANTRY_COPY_ON_DEVICE: GantryCopyDirection = 3;

/// One side of a copy.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "layout", derive(abi_stable::StableAbi))]
pub struct GantryCopySide {
    /// The first byte: a host pointer, or an address anywhere inside an allocation.
    pub address: u64,
    /// The distance between rows.
    pub row_pitch: u64,
    /// The distance between slices.
    pub slice_pitch: u64,
}

/// A copy between regions that are not empty and do not overlap. Host memory stays valid until the
/// copy has completed.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "layout", derive(abi_stable::StableAbi))]
#[cfg_attr(feature = "layout", sabi(kind(Prefix(prefix_ref = CopyRef, prefix_fields = CopyPrefix))))]
pub struct GantryCopy {
    /// The size of this struct as its writer knows it.
    #[cfg_attr(feature = "layout", sabi(last_prefix_field))]
    pub struct_size: usize,
    pub direction: GantryCopyDirection,
    pub source: GantryCopySide,
    pub destination: GantryCopySide,
    pub row_bytes: u64,
    /// 1, unless the device has `GANTRY_CAN_COPY_RECTANGLES`.
    pub rows: u64,
    /// 1, unless the device has `GANTRY_CAN_COPY_RECTANGLES`.
    pub slices: u64,
    /// `GANTRY_COPY_AWAITED` and `GANTRY_COPY_PINNED`.
    pub flags: u64,
}

impl GantryCopy {
    /// The number of bytes that it moves.
    pub fn total_bytes(&self) -> u64 {
        self.row_bytes * self.rows * self.slices
    }

    /// The address of a row on one of its sides. `row` counts through all the slices.
    pub fn row_address(&self, side: GantryCopySide, row: u64) -> u64 {
        if self.slices == 1 {
            // A division can cost more than copying a short row.
            return side.address + row * side.row_pitch;
        }
        side.address + row / self.rows * side.slice_pitch + row % self.rows * side.row_pitch
    }
}

/// A hint: the calling thread is about to wait for this copy, and so is the best one to perform it.
pub const GANTRY_COPY_AWAITED: u64 = 1;
/// The host's side lies in `GANTRY_MEMORY_SHARED` of this device, or in a range that `pin` took.
pub const GANTRY_COPY_PINNED: u64 = 2;

/// For `queue_create`: `timing` will be asked about every operation.
pub const GANTRY_QUEUE_TIMED: u32 = 1;

/// For `wait`: the plugin may run work on the calling thread, even if that overruns the timeout.
pub const GANTRY_WAIT_MAY_WORK: u32 = 1;
