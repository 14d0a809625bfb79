//! The routines for devices and device memory. They return their errors, which also go to the log.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::sync::OnceLock;

use gantry_core::log::{self, Level};
use gantry_core::{Allocation, MemoryKind, Result};

use crate::devices;
use crate::failure::refusal;
use crate::observers::{self, DataOperation};
use crate::target::Target;

const INVALID_DEVICE: c_int = -2;
/// `omp_access_cgroup`.
const ACCESS_CONTENTION_GROUP: c_int = 0;

/// The value of an outcome, with any error logged.
pub(super) fn reported<T>(routine: &str, outcome: Result<T>) -> Option<T> {
    let report = |error: &_| log::write(Level::Error, format_args!("{routine}: {error}"));
    outcome.inspect_err(report).ok()
}

/// Zero for success.
pub(super) fn status(routine: &str, outcome: Result<()>) -> c_int {
    reported(routine, outcome).map_or(-1, |()| 0)
}

fn find(routine: &str, device: c_int) -> Option<Option<&'static Target>> {
    reported(routine, devices::for_routine(device.into()))
}

fn not_the_host(device: c_int) -> Result<&'static Target> {
    devices::for_routine(device.into())?.ok_or_else(|| refusal("the host has no mappings"))
}

fn allocate(size: usize, device: c_int, kind: MemoryKind) -> *mut c_void {
    let allocate = |target: Option<&Target>| match target {
        _ if size == 0 => Ok(std::ptr::null_mut()),
        // SAFETY: `malloc` has no preconditions.
        None => Ok(unsafe { libc::malloc(size) }),
        Some(target) => {
            let memory = DataOperation::allocation(target.number, 0, size as u64)
                .observe_allocation(|| Allocation::new(target.device, kind, size as u64))?;
            Ok(target.allocations.insert(memory) as *mut c_void)
        }
    };
    let outcome = devices::for_routine(device.into()).and_then(allocate);
    reported("omp_target_alloc", outcome).unwrap_or_default()
}

unsafe fn free(pointer: *mut c_void, device: c_int) {
    match find("omp_target_free", device) {
        // SAFETY: see the parent module.
        Some(None) => unsafe { libc::free(pointer) },
        Some(Some(target)) => DataOperation::deletion(target.number, 0, pointer as u64, 0)
            .observe(|| drop(target.allocations.remove(pointer as u64))),
        None => {}
    }
}

/// The name of each device, then that of the host.
fn unique_names() -> &'static [CString] {
    static NAMES: OnceLock<Vec<CString>> = OnceLock::new();
    let count = devices::count();
    NAMES.get_or_init(|| {
        let names = devices::numbered()[..count]
            .iter()
            .map(|target| target.device.to_string());
        let names = names.chain(["HOST".to_owned()]);
        names
            .map(|name| CString::new(name).unwrap_or_default())
            .collect()
    })
}

macro_rules! export_allocators {
    ($($kind:ident: $allocate:ident, $free:ident;)*) => {$(export! {
        fn $allocate(size: usize, device: c_int) -> *mut c_void {
            allocate(size, device, MemoryKind::$kind)
        }

        fn $free(pointer: *mut c_void, device: c_int) {
            // SAFETY: see the parent module.
            unsafe { free(pointer, device) }
        }
    })*};
}

export_allocators! {
    Device: omp_target_alloc, omp_target_free;
    Device: llvm_omp_target_alloc_device, llvm_omp_target_free_device;
    Shared: llvm_omp_target_alloc_host, llvm_omp_target_free_host;
    Shared: llvm_omp_target_alloc_shared, llvm_omp_target_free_shared;
}

export! {
    /// The host's OpenMP runtime looks for this name.
    fn __tgt_get_num_devices() -> c_int {
        devices::count() as c_int
    }

    fn omp_get_num_devices() -> c_int {
        devices::count() as c_int
    }

    fn omp_get_initial_device() -> c_int {
        devices::count() as c_int
    }

    fn omp_get_device_num() -> c_int {
        devices::count() as c_int
    }

    fn omp_get_uid_from_device(device: c_int) -> *const c_char {
        let names = unique_names();
        let index = if device == -1 { names.len() - 1 } else { device as usize };
        names.get(index).map_or(std::ptr::null(), |name| name.as_ptr())
    }

    fn omp_get_device_from_uid(uid: *const c_char) -> c_int {
        // SAFETY: see the parent module.
        let wanted = (!uid.is_null()).then(|| unsafe { CStr::from_ptr(uid) });
        let index = unique_names().iter().position(|name| Some(name.as_c_str()) == wanted);
        index.map_or(INVALID_DEVICE, |index| index as c_int)
    }

    fn omp_target_is_present(pointer: u64, device: c_int) -> c_int {
        let is_present = |target: Option<&Target>| target.is_none_or(|it| it.mappings.is_mapped(pointer));
        (pointer != 0 && find("omp_target_is_present", device).is_some_and(is_present)).into()
    }

    fn omp_target_is_accessible(pointer: u64, _size: usize, device: c_int) -> c_int {
        let reaches = |target: &Target| target.device.reaches_host_memory();
        let target = find("omp_target_is_accessible", device);
        (pointer != 0 && target.is_some_and(|target| target.is_none_or(reaches))).into()
    }

    fn omp_get_mapped_ptr(pointer: u64, device: c_int) -> u64 {
        match find("omp_get_mapped_ptr", device) {
            Some(Some(target)) => target.mappings.translate(pointer, 1).unwrap_or(0),
            Some(None) => pointer,
            None => 0,
        }
    }

    fn omp_target_associate_ptr(host: u64, device_pointer: u64, size: u64, offset: u64, device: c_int) -> c_int {
        let associate = |target: &Target| {
            let address = device_pointer.wrapping_add(offset);
            if host == 0 || device_pointer == 0 || size == 0 {
                return Err(refusal("a pointer is null, or the size is zero"));
            }
            target.mappings.associate(host, size, address)?;
            match target.mappings.translate(host, size) {
                Some(known) if known == address => Ok(()),
                _ => Err(refusal(format_args!("{host:#x} is associated with other memory"))),
            }
        };
        status("omp_target_associate_ptr", not_the_host(device).and_then(associate))
    }

    fn omp_target_disassociate_ptr(host: u64, device: c_int) -> c_int {
        let disassociate = |target: &Target| {
            if !target.mappings.disassociate(host) {
                return Err(refusal(format_args!("{host:#x} is not associated, or is held")));
            }
            Ok(())
        };
        status("omp_target_disassociate_ptr", not_the_host(device).and_then(disassociate))
    }

    /// Large copies are staged through pinned memory anyway, so nothing needs locking.
    fn llvm_omp_target_lock_mem(pointer: *mut c_void, _size: usize, _device: c_int) -> *mut c_void {
        pointer
    }

    fn llvm_omp_target_unlock_mem(_pointer: *mut c_void, _device: c_int) {}

    /// Only GPU code has dynamic shared memory.
    fn llvm_omp_target_dynamic_shared_alloc() -> *mut c_void {
        std::ptr::null_mut()
    }

    fn __tgt_set_info_flag(flags: u32) {
        observers::set_logging(flags != 0);
    }

    fn omp_get_gprivate_limit(device: c_int, access_group: c_int) -> usize {
        let target = find("omp_get_gprivate_limit", device).flatten();
        let target = target.filter(|_| access_group == ACCESS_CONTENTION_GROUP);
        target.map_or(0, |target| target.device.info().local_memory_bytes as usize)
    }

    fn __tgt_print_device_info(device: i64) -> c_int {
        let target = find("__tgt_print_device_info", device as c_int).flatten();
        if let Some(Target { device, .. }) = target {
            log::always(format_args!("{device}: {:?}", device.info()));
        }
        target.is_some().into()
    }

    fn ompx_dump_mapping_tables() {
        for target in devices::numbered() {
            for line in target.mappings.describe() {
                log::always(format_args!("{}: {line}", target.device));
            }
        }
    }
}
