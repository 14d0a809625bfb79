// What the runtime and the preloaded library agree on. Both include this file.

/// Inside a region on the cpu device, the default device is this plus the device's number. OpenMP
/// leaves that setting unspecified there, and every thread and task of the region inherits it.
pub(crate) const DEVICE_MARKER: std::ffi::c_int = 0x4761_0000;
/// The type of devices that run host code. No compiler makes images for it, so libgomp offers none.
pub(crate) const HOST_CODE_TYPE: std::ffi::c_int = 6;
/// The device number that makes libgomp run a construct on the host.
pub(crate) const HOST_FALLBACK: std::ffi::c_int = -2;

/// What the runtime passes to `gantry_gomp_attach`, once a libgomp has taken it as its plugin.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Attachment {
    /// That libgomp's `omp_get_default_device`, which also tells it from any other.
    pub(crate) default_device: extern "C" fn() -> std::ffi::c_int,
    /// The first number of the devices that share the host's memory, and how many there are.
    pub(crate) sharing: [std::ffi::c_int; 2],
    /// Runs the destructors of the images on every device.
    pub(crate) run_destructors: extern "C" fn(),
    /// Whether the program has memory on any device.
    pub(crate) holds_data: extern "C" fn() -> bool,
    /// Whether the program has tasks with a `detach` clause.
    pub(crate) may_detach_tasks: extern "C" fn() -> bool,
    /// As `pthread_atfork` takes them.
    pub(crate) fork_handlers: [extern "C" fn(); 3],
    /// Takes the region of this thread's next construct, or 0, and its map as `map_list` reads it.
    pub(crate) announce: Option<unsafe extern "C" fn(usize, &[usize; 4])>,
}
