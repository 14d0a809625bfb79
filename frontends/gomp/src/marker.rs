/// Inside a region on the cpu device, the default device is this plus the device's number. OpenMP
/// leaves that setting unspecified there, and every thread and task of the region inherits it.
pub(crate) const DEVICE_MARKER: std::ffi::c_int = 0x4761_0000;
