//! The libgomp that loaded us. It is looked up by name, since other programs do not have it.

use std::ffi::{CStr, c_int, c_uint, c_void};
use std::sync::OnceLock;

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
    pub(crate) set_default_device: unsafe extern "C" fn(c_int),
    pub(crate) default_dimension: unsafe extern "C" fn(c_uint) -> c_int,
}

/// `None` if the process has no libgomp that we know.
pub(crate) fn find() -> Option<&'static Libgomp> {
    static FOUND: OnceLock<Option<Libgomp>> = OnceLock::new();
    FOUND.get_or_init(look_up).as_ref()
}

/// libgomp calls no further hook of a plugin whose version hook found none.
pub(crate) fn get() -> &'static Libgomp {
    find().expect("libgomp has accepted the plugin's version")
}

fn look_up() -> Option<Libgomp> {
    // SAFETY: this only looks at a library that is loaded already.
    let library = unsafe {
        libc::dlopen(
            c"libgomp.so.1".as_ptr(),
            libc::RTLD_LAZY | libc::RTLD_NOLOAD,
        )
    };
    let symbol = |name: &CStr| {
        // SAFETY: a null handle searches the whole process.
        Some(unsafe { libc::dlsym(library, name.as_ptr()) }).filter(|it| !it.is_null())
    };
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
            set_default_device: std::mem::transmute(symbol(c"omp_set_default_device")?),
            default_dimension: std::mem::transmute(symbol(c"GOMP_PLUGIN_acc_default_dim")?),
        })
    }
}
