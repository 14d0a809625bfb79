//! The libgomp that loaded us. Its functions are looked up, since other programs do not have it.

use std::ffi::{CStr, CString, c_int, c_uint, c_void};
use std::os::unix::ffi::OsStringExt;
use std::ptr::NonNull;
use std::sync::{Once, OnceLock};

use gantry_core::log;

use crate::attachment::Attachment;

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
    pub(crate) default_device: extern "C" fn() -> c_int,
    pub(crate) set_default_device: unsafe extern "C" fn(c_int),
    pub(crate) default_dimension: unsafe extern "C" fn(c_uint) -> c_int,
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

/// libgomp calls no further hook of a plugin whose version hook did not serve it.
pub(crate) fn get() -> &'static Libgomp {
    SERVED
        .get()
        .expect("libgomp has accepted the plugin's version")
}

/// Tells the preloaded library, if there is one, which devices share the host's memory.
pub(crate) fn attach_preload(sharing: [c_int; 2]) {
    // SAFETY: that is the function's type.
    let attach: Option<extern "C" fn(Attachment)> = unsafe {
        std::mem::transmute(libc::dlsym(
            libc::RTLD_DEFAULT,
            c"gantry_gomp_attach".as_ptr(),
        ))
    };
    if let Some(attach) = attach {
        attach(Attachment {
            default_device: get().default_device,
            sharing,
        });
    }
}

/// By address and not by name, since Python's wheels rename the libgomp that they bring.
fn look_up(caller: usize) -> Option<Libgomp> {
    let name = CString::new(gantry_os::loaded_name(caller)?.into_os_string().into_vec()).ok()?;
    // SAFETY: this only looks at a library that is loaded already, and keeps it loaded.
    let library = unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
    let library = NonNull::new(library)?;
    let symbol = |name: &CStr| {
        // SAFETY: the handle is valid.
        NonNull::new(unsafe { libc::dlsym(library.as_ptr(), name.as_ptr()) })
    };
    // GCC 10 brought this, with the hooks that OpenACC has today.
    symbol(c"acc_get_property")?;
    // It does not say which version it wants, but each one came with a new function.
    let newer = [c"GOMP_PLUGIN_target_rev", c"GOMP_target_map_indirect_ptr"];
    let version = 1 + newer.into_iter().filter_map(symbol).count() as c_uint;
    // SAFETY: each field has its function's type.
    #[allow(clippy::missing_transmute_annotations)]
    unsafe {
        Some(Libgomp {
            version,
            register: std::mem::transmute(symbol(c"GOMP_offload_register_ver")?),
            target: std::mem::transmute(symbol(c"GOMP_target_ext")?),
            default_device: std::mem::transmute(symbol(c"omp_get_default_device")?),
            set_default_device: std::mem::transmute(symbol(c"omp_set_default_device")?),
            default_dimension: std::mem::transmute(symbol(c"GOMP_PLUGIN_acc_default_dim")?),
        })
    }
}
