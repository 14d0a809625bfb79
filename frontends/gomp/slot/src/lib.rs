//! The file that libgomp opens as a plugin.
//!
//! libgomp opens two fixed names and gives a hook no hint of which it came through, so one library
//! cannot serve both. A copy of this one stands under each name, and jumps to that slot's hooks in
//! `libgantry.so.1`.

use std::ffi::{CStr, CString, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::{AtomicPtr, Ordering};

/// Fills every hook if the runtime cannot be loaded. libgomp first asks for the version, finds
/// zero, and reports that the plugin does not match.
extern "C" fn unavailable() -> usize {
    0
}

macro_rules! forward {
    ($($name:ident)*) => {
        const NAMES: &[&str] = &[$(stringify!($name)),*];

        #[allow(non_camel_case_types)]
        enum Index { $($name),* }

        $(
            #[unsafe(export_name = concat!("GOMP_OFFLOAD_", stringify!($name)))]
            #[unsafe(naked)]
            extern "C" fn $name() {
                std::arch::naked_asm!(
                    #[cfg(target_arch = "x86_64")]
                    "jmp qword ptr [rip + {table} + 8 * {index}]",
                    #[cfg(target_arch = "aarch64")]
                    "adrp x16, {table} + 8 * {index}; ldr x16, [x16, :lo12:{table} + 8 * {index}]; br x16",
                    table = sym TARGETS,
                    index = const Index::$name as usize,
                )
            }
        )*
    };
}

forward! {
    version get_name get_caps get_type get_num_devices init_device fini_device
    load_image unload_image alloc free host2dev dev2host dev2dev memset run async_run
    interop get_interop_int get_interop_ptr get_interop_str get_interop_type_desc
    openacc_cuda_get_current_device openacc_cuda_get_current_context
    openacc_cuda_get_stream openacc_cuda_set_stream
    openacc_exec openacc_create_thread_data openacc_destroy_thread_data openacc_get_property
    openacc_async_construct openacc_async_destruct openacc_async_test openacc_async_synchronize
    openacc_async_serialize openacc_async_queue_callback openacc_async_exec
    openacc_async_host2dev openacc_async_dev2host openacc_async_dev2dev
}

static TARGETS: [AtomicPtr<c_void>; NAMES.len()] =
    [const { AtomicPtr::new(unavailable as *mut c_void) }; NAMES.len()];

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = {
    extern "C" fn construct() {
        let _ = connect();
    }
    construct
};

fn connect() -> Option<()> {
    type FindHook = unsafe extern "C" fn(plugin: *const c_char, name: *const c_char) -> *mut c_void;

    // SAFETY: `dladdr` gives this file's name, and libgantry's export has the type above.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(connect as *const c_void, &mut info) != 0).then_some(())?;
        let own = Path::new(std::ffi::OsStr::from_bytes(
            CStr::from_ptr(info.dli_fname).to_bytes(),
        ));
        let runtime = own.parent()?.join("../../libgantry.so.1");
        let runtime = CString::new(runtime.as_os_str().as_bytes()).ok()?;
        let library = libc::dlopen(runtime.as_ptr(), libc::RTLD_NOW | libc::RTLD_LOCAL);
        (!library.is_null()).then_some(())?;
        let find: Option<FindHook> =
            std::mem::transmute(libc::dlsym(library, c"gantry_gomp_hook".as_ptr()));
        for (name, target) in NAMES.iter().zip(&TARGETS) {
            target.store(
                find?(info.dli_fname, CString::new(*name).ok()?.as_ptr()),
                Ordering::Relaxed,
            );
        }
    }
    Some(())
}
