//! The libgomp that loaded us. Its functions are looked up, since other programs do not have it.

use std::ffi::{c_int, c_uint, c_void};
use std::mem::ManuallyDrop;
use std::sync::{Once, OnceLock};

use gantry_core::log;
use gantry_os::{loaded_library, loaded_name};
use libloading::os::unix::Library;

use crate::attachment::Attachment;
use crate::profiling;

type Region = unsafe extern "C" fn(*mut c_void);

pub(crate) struct Libgomp {
    /// Its `GOMP_VERSION`: 1 in GCC 12, 2 in GCC 13, 3 from GCC 14 on.
    pub(crate) version: c_uint,
    pub(crate) register: unsafe extern "C" fn(c_uint, *const c_void, c_int, *const c_void),
    #[allow(clippy::type_complexity)]
    pub(crate) target: unsafe extern "C" fn(
        c_int,
        Region,
        usize,
        *mut c_void,
        usize,
        usize,
        c_uint,
        usize,
        *const usize,
    ),
    pub(crate) begin_data: unsafe extern "C" fn(c_int, usize, &mut usize, &usize, &u16),
    pub(crate) end_data: unsafe extern "C" fn(),
    pub(crate) default_device: extern "C" fn() -> c_int,
    pub(crate) set_default_device: unsafe extern "C" fn(c_int),
    pub(crate) default_dimension: unsafe extern "C" fn(c_uint) -> c_int,
    pub(crate) is_present: extern "C" fn(u64, c_int) -> c_int,
    pub(crate) complete_task: unsafe extern "C" fn(usize),
    pub(crate) await_tasks: extern "C" fn(),
    pub(crate) openacc_thread: extern "C" fn() -> *const profiling::Thread,
    pub(crate) dispatch_event: unsafe extern "C" fn(*mut c_int, &mut profiling::Event, *mut c_void),
}

static SERVED: OnceLock<Libgomp> = OnceLock::new();

/// Takes on the libgomp whose code is at `caller`. Gantry serves only the first one of a process.
pub(crate) fn serve(caller: usize) -> Option<&'static Libgomp> {
    let Some(libgomp) = look_up(caller) else {
        static REPORT: Once = Once::new();
        REPORT.call_once(|| {
            log::always(
                "this program's libgomp is linked statically or is older than GCC 10, so it \
                 offloads without Gantry",
            );
        });
        return None;
    };
    let identity = libgomp.default_device as usize;
    Some(SERVED.get_or_init(|| libgomp)).filter(|served| served.default_device as usize == identity)
}

pub(crate) fn served() -> Option<&'static Libgomp> {
    SERVED.get()
}

/// libgomp calls no further hook of a plugin whose version hook did not serve it.
pub(crate) fn get() -> &'static Libgomp {
    SERVED
        .get()
        .expect("libgomp has accepted the plugin's version")
}

/// Tells the preloaded library, if there is one, about the devices.
pub(crate) fn attach_preload(attachment: Attachment) {
    // SAFETY: that is the function's type.
    let attach = unsafe { Library::this().get::<extern "C" fn(Attachment)>(b"gantry_gomp_attach") };
    if let Ok(attach) = attach {
        attach(attachment);
        gantry_os::fork::prepare_elsewhere();
    }
}

/// By address and not by name, since Python's wheels rename the libgomp that they bring.
fn look_up(caller: usize) -> Option<Libgomp> {
    // It stays loaded, since its functions are kept.
    let library = ManuallyDrop::new(loaded_library(loaded_name(caller)?)?);
    // SAFETY: the symbol is not used.
    let has = |name: &&str| unsafe { library.get::<usize>(name.as_bytes()) }.is_ok();
    // GCC 10 brought this, with the hooks that OpenACC has today.
    if !has(&"acc_get_property") {
        return None;
    }
    // It does not say which version it wants, but each one came with a new function.
    let newer = ["GOMP_PLUGIN_target_rev", "GOMP_target_map_indirect_ptr"];
    let version = 1 + newer.into_iter().filter(has).count() as c_uint;
    // SAFETY: each field has its function's type.
    unsafe {
        Some(Libgomp {
            version,
            register: *library.get(b"GOMP_offload_register_ver").ok()?,
            target: *library.get(b"GOMP_target_ext").ok()?,
            begin_data: *library.get(b"GOMP_target_data_ext").ok()?,
            end_data: *library.get(b"GOMP_target_end_data").ok()?,
            default_device: *library.get(b"omp_get_default_device").ok()?,
            set_default_device: *library.get(b"omp_set_default_device").ok()?,
            default_dimension: *library.get(b"GOMP_PLUGIN_acc_default_dim").ok()?,
            is_present: *library.get(b"omp_target_is_present").ok()?,
            complete_task: *library.get(b"GOMP_PLUGIN_target_task_completion").ok()?,
            await_tasks: *library.get(b"GOMP_taskwait").ok()?,
            openacc_thread: *library.get(b"GOMP_PLUGIN_goacc_thread").ok()?,
            dispatch_event: *library.get(b"GOMP_PLUGIN_goacc_profiling_dispatch").ok()?,
        })
    }
}
