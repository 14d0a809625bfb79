//! libgomp's plugin hooks, apart from those of OpenACC. Each exists once for each slot, and its
//! safety rests on libgomp passing what its plugin interface prescribes.

use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_uint, c_void};
use std::os::unix::ffi::OsStrExt;
use std::sync::OnceLock;

use bitflags::bitflags;
use gantry_core::abi::*;
use gantry_core::{Error, ErrorKind, Operation, Place};

use crate::failure::{self, or_end_process, reporting};
use crate::offload_target::{AddressPair, RegisteredImage, Teams};
use crate::target::Target;
use crate::{device_lock, interop, libgomp, lock, nowait, openacc, profiling, slot};

bitflags! {
    /// libgomp's `GOMP_OFFLOAD_CAP_*`.
    #[repr(transparent)]
    struct Capabilities: c_uint {
        const SHARED_MEMORY = 1 << 0;
        const HOST_CODE = 1 << 1;
        const OPENMP = 1 << 2;
        const OPENACC = 1 << 3;
    }

    /// The clauses of a program's `requires` directives: gcc's `GOMP_REQUIRES_*`.
    #[repr(transparent)]
    struct Requirements: c_uint {
        const SHARED_MEMORY = 1 << 5;
        const REVERSE_OFFLOAD = 1 << 7;
        const SELF_MAPS = 1 << 10;
    }
}

/// In place of a count: there are devices, but none meets the program's requirements.
const NO_SUITABLE_DEVICE: c_int = -1;

/// A libgomp may know either name alone, so the first file that it opens gets the first slot.
static PLUGIN_FILES: [OnceLock<CString>; 2] = [const { OnceLock::new() }; 2];

/// Looked up early, since `init_device` runs under libgomp's lock and must not wait for the loader's.
static FIRST_OPENACC_HOOKS: [OnceLock<usize>; 2] = [const { OnceLock::new() }; 2];

/// The address of `GOMP_OFFLOAD_<name>`, for the file that libgomp has opened as `plugin`.
#[unsafe(no_mangle)]
unsafe extern "C" fn gantry_gomp_hook(plugin: *const c_char, name: *const c_char) -> *const c_void {
    // SAFETY: the caller passes C strings.
    let (plugin, name) = unsafe { (CStr::from_ptr(plugin), CStr::from_ptr(name)) };
    let name = name.to_str().unwrap_or_default();
    if **PLUGIN_FILES[0].get_or_init(|| plugin.to_owned()) == *plugin {
        find::<0>(name)
    } else {
        PLUGIN_FILES[1].get_or_init(|| plugin.to_owned());
        find::<1>(name)
    }
}

/// The address by which libgomp knows a hook.
fn exported<const SLOT: usize>(hook: &str) -> Option<usize> {
    let file = gantry_os::loaded_library(OsStr::from_bytes(PLUGIN_FILES[SLOT].get()?.as_bytes()))?;
    // SAFETY: only the symbol's address is used.
    unsafe { file.get::<usize>(hook.as_bytes()) }
        .ok()
        .map(|it| *it)
}

fn find<const SLOT: usize>(name: &str) -> *const c_void {
    match name {
        "version" => version as _,
        "get_name" => get_name::<SLOT> as _,
        "get_caps" => get_caps::<SLOT> as _,
        "get_type" => get_type::<SLOT> as _,
        "get_num_devices" => get_num_devices::<SLOT> as _,
        "init_device" => init_device::<SLOT> as _,
        "fini_device" => fini_device::<SLOT> as _,
        "load_image" => load_image::<SLOT> as _,
        "unload_image" => unload_image::<SLOT> as _,
        "alloc" => alloc::<SLOT> as _,
        "free" => free::<SLOT> as _,
        "host2dev" => copy::<SLOT, GANTRY_COPY_TO_DEVICE> as _,
        "dev2host" => copy::<SLOT, GANTRY_COPY_TO_HOST> as _,
        "dev2dev" => copy::<SLOT, GANTRY_COPY_ON_DEVICE> as _,
        "memset" => memset::<SLOT> as _,
        "run" => run::<SLOT> as _,
        "async_run" => async_run::<SLOT> as _,
        _ if name.contains("interop") || name.contains("cuda") => interop::find::<SLOT>(name),
        _ => openacc::find::<SLOT>(name),
    }
}

fn slot_of<const SLOT: usize>() -> Option<&'static slot::Slot> {
    reporting("finding devices", || Ok(slot::get(SLOT))).flatten()
}

/// Passes its return address on, which tells which libgomp is asking.
#[unsafe(naked)]
extern "C" fn version() -> c_uint {
    extern "C" fn version_for(caller: usize) -> c_uint {
        libgomp::serve(caller).map_or(0, |libgomp| libgomp.version)
    }
    #[cfg(target_arch = "x86_64")]
    std::arch::naked_asm!("mov rdi, [rsp]", "jmp {}", sym version_for);
    #[cfg(target_arch = "aarch64")]
    std::arch::naked_asm!("mov x0, lr", "b {}", sym version_for);
}

fn name<const SLOT: usize>() -> &'static CStr {
    slot_of::<SLOT>().map_or(c"unused", |slot| slot.offload_target.name())
}

extern "C" fn get_name<const SLOT: usize>() -> *const c_char {
    name::<SLOT>().as_ptr()
}

extern "C" fn get_caps<const SLOT: usize>() -> Capabilities {
    let slot = slot_of::<SLOT>();
    let mut capabilities = Capabilities::OPENMP | Capabilities::OPENACC;
    if slot.is_some_and(|slot| slot.offload_target.runs_host_code()) {
        capabilities |= Capabilities::HOST_CODE;
    }
    if slot.is_some_and(slot::Slot::shares_memory) {
        capabilities |= Capabilities::SHARED_MEMORY;
    }
    capabilities
}

extern "C" fn get_type<const SLOT: usize>() -> c_int {
    slot_of::<SLOT>().map_or(0, |slot| slot.offload_target.device_type())
}

/// GCC 12 passes no requirements, so there the parameter holds anything.
extern "C" fn get_num_devices<const SLOT: usize>(requirements: Requirements) -> c_int {
    let Some(slot) = slot_of::<SLOT>() else {
        return 0;
    };
    if let Some(hook) = exported::<SLOT>("GOMP_OFFLOAD_openacc_exec") {
        let _ = FIRST_OPENACC_HOOKS[SLOT].set(hook);
    }
    let mut unmet = Requirements::REVERSE_OFFLOAD;
    // Where a GPU can, libgomp decides itself whether it still maps.
    let is_unified =
        |it: &Target| !it.offload_target.runs_host_code() && it.device.reaches_host_memory();
    if !slot.shares_memory() && !slot.targets.iter().all(is_unified) {
        unmet |= Requirements::SHARED_MEMORY | Requirements::SELF_MAPS;
    }
    let shared = Requirements::SHARED_MEMORY | Requirements::SELF_MAPS;
    if libgomp::get().version > 1 && requirements.intersects(shared) {
        gantry_watch::give_up("it requires unified shared memory");
    }
    let is_unmet = libgomp::get().version > 1 && requirements.intersects(unmet);
    if is_unmet {
        NO_SUITABLE_DEVICE
    } else {
        slot.targets.len() as c_int
    }
}

/// The device has started already. This passes on the registers that its caller has saved.
#[unsafe(naked)]
extern "C" fn init_device<const SLOT: usize>(_device: c_int) -> bool {
    const SAVED: usize = if cfg!(target_arch = "x86_64") { 6 } else { 10 };
    extern "C" fn init<const SLOT: usize>(saved_registers: &[usize; SAVED]) -> bool {
        failure::watch_exit();
        if let Some(hook) = FIRST_OPENACC_HOOKS[SLOT].get() {
            device_lock::watch(saved_registers, name::<SLOT>(), *hook);
        }
        true
    }
    #[cfg(target_arch = "x86_64")]
    std::arch::naked_asm!(
        "push rax; push rbx; push rbp; push r12; push r13; push r14; push r15",
        "mov rdi, rsp",
        "call {}",
        "add rsp, 56",
        "ret",
        sym init::<SLOT>,
    );
    #[cfg(target_arch = "aarch64")]
    std::arch::naked_asm!(
        "stp x19, x20, [sp, -96]!; stp x21, x22, [sp, 16]; stp x23, x24, [sp, 32]",
        "stp x25, x26, [sp, 48]; stp x27, x28, [sp, 64]; stp fp, lr, [sp, 80]",
        "mov x0, sp",
        "bl {}",
        "ldp fp, lr, [sp, 80]; add sp, sp, 96",
        "ret",
        sym init::<SLOT>,
    );
}

/// The core finalises the device itself, after every exit handler.
extern "C" fn fini_device<const SLOT: usize>(device: c_int) -> bool {
    let finalise = || slot::target(SLOT, device)?.run_destructors(None);
    reporting("running destructors", finalise);
    // libgomp would end the process with a status that is not the program's.
    true
}

/// Before GCC 14 the last parameter holds anything, and no image has indirect functions.
unsafe extern "C" fn load_image<const SLOT: usize>(
    device: c_int,
    version: c_uint,
    image: *const c_void,
    out_table: *mut *mut AddressPair,
    _reverse_functions: usize,
    indirect_functions: *const u64,
) -> c_int {
    // SAFETY: see the module's comment; libgomp frees the table with `free`.
    let load = || unsafe {
        let target = slot::target(SLOT, device)?;
        let registered = RegisteredImage {
            version,
            data: image,
            indirect_functions,
        };
        let loaded = target.offload_target.load(target, registered)?;
        let count = loaded.table.len();
        let table = libc::calloc(count.max(1), size_of::<AddressPair>()).cast::<AddressPair>();
        if table.is_null() {
            return Err(Error::new(
                ErrorKind::OutOfMemory,
                "the host is out of memory",
            ));
        }
        table.copy_from_nonoverlapping(loaded.table.as_ptr(), count);
        out_table.write(table);
        lock(&target.images).insert(image as usize, loaded);
        Ok(count as c_int)
    };
    reporting("loading device code", load).unwrap_or(-1)
}

extern "C" fn unload_image<const SLOT: usize>(
    device: c_int,
    _version: c_uint,
    image: usize,
) -> bool {
    let unload = || {
        let target = slot::target(SLOT, device)?;
        target.run_destructors(Some(image))?;
        let loaded = lock(&target.images).remove(&image);
        drop(loaded);
        Ok(())
    };
    reporting("unloading device code", unload).is_some()
}

extern "C" fn alloc<const SLOT: usize>(device: c_int, size: u64) -> u64 {
    reporting("mapping data", || {
        slot::target(SLOT, device)?.allocate(size)
    })
    .inspect(|address| profiling::allocated(*address, size))
    .unwrap_or(0)
}

extern "C" fn free<const SLOT: usize>(device: c_int, address: u64) -> bool {
    reporting("unmapping data", || {
        slot::target(SLOT, device)?.free(address)
    })
    .inspect(|()| profiling::freed(address))
    .is_some()
}

unsafe extern "C" fn copy<const SLOT: usize, const DIRECTION: GantryCopyDirection>(
    device: c_int,
    to: u64,
    from: u64,
    size: u64,
) -> bool {
    // SAFETY: see the module's comment.
    let copy = || unsafe { slot::target(SLOT, device)?.copy(DIRECTION, from, to, size) };
    reporting("copying data", copy).is_some()
}

unsafe extern "C" fn memset<const SLOT: usize>(
    device: c_int,
    address: u64,
    value: c_int,
    size: u64,
) -> bool {
    let fill = Operation::Fill {
        // SAFETY: see the module's comment.
        destination: unsafe { Place::device(address) },
        size,
        pattern: vec![value as u8],
    };
    reporting("omp_target_memset", || {
        let target = slot::target(SLOT, device)?;
        target.await_default_queue()?;
        (target.device.execute(&mut [fill])).map(|()| target.readback.note_change())
    })
    .is_some()
}

unsafe extern "C" fn run<const SLOT: usize>(
    device: c_int,
    function: u64,
    variables: u64,
    arguments: *const usize,
) {
    // SAFETY: see the module's comment.
    or_end_process("target region", || unsafe {
        slot::target(SLOT, device)?.run_region(function, variables, Teams::read(arguments))
    });
}

unsafe extern "C" fn async_run<const SLOT: usize>(
    device: c_int,
    function: u64,
    variables: u64,
    arguments: *const usize,
    task: usize,
) {
    // SAFETY: see the module's comment. libgomp keeps the region's data until its task has ended.
    or_end_process("target region", || unsafe {
        let (target, teams) = (slot::target(SLOT, device)?, Teams::read(arguments));
        nowait::start(task, move || target.run_region(function, variables, teams));
        Ok(())
    });
}
