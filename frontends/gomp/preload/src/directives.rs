//! The calls that compilers emit for offloading. Each goes on to the program's own runtime.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{CStr, c_int};
use std::sync::Mutex;

use crate::lookup::{self, Library};
use crate::stand_ins;
use crate::trampoline::{Call, intercept};
use crate::{ATTACHMENT, HOST_CODE_TYPE, HOST_FALLBACK, exit, say, try_lock};

/// In a construct, this stands for the default device.
const DEFAULT_DEVICE: c_int = -1;
/// `omp_default_device`, which stands for it in a routine.
const ROUTINE_DEFAULT_DEVICE: c_int = -5;

type Query = extern "C" fn() -> c_int;

intercept! {
    __tgt_register_lib => clang_library,
    GOMP_target_ext => target_region,
    GOMP_target_data_ext => target_data,
    GOACC_parallel_keyed => openacc_region,
    GOMP_offload_unregister_ver => unregister_image,
    omp_target_is_present => presence,
    omp_get_mapped_ptr => mapped_pointer,
}

// With libgomp's versions, so that a clang program's calls of the same names pass them by.
#[cfg(not(test))]
std::arch::global_asm!(
    ".symver omp_target_is_present, omp_target_is_present@@OMP_4.5",
    ".symver omp_get_mapped_ptr, omp_get_mapped_ptr@@OMP_5.1.1",
);

extern "C" fn clang_library(call: &mut Call) -> usize {
    let descriptor = call.arguments[0];
    let next = required_definition(c"__tgt_register_lib", descriptor);
    if Library::holding(next).is_none_or(|it| it.symbol(c"gantry_gomp_hook").is_none()) {
        if !lookup::is_in_file(next, stand_ins::is_clang_runtime) && !is_offload_disabled() {
            say(&format!(
                "this program needs {}, and Gantry stands in for the runtimes of clang 18 to 23 only",
                lookup::describe(next)
            ));
            // SAFETY: `_exit` has no preconditions. The program has not started, or is loading a library.
            unsafe { libc::_exit(1) }
        }
        report_bypass(
            next,
            "the dynamic loader has found that file before Gantry's",
        );
    }
    next
}

extern "C" fn target_region(call: &mut Call) -> usize {
    Route::of(c"GOMP_target_ext", call).next
}

/// libgomp has nothing to map for a device that shares memory. But it counts that as a fallback to
/// the host, which is fatal if offload is mandatory. It accepts being asked for the host.
extern "C" fn target_data(call: &mut Call) -> usize {
    let route = Route::of(c"GOMP_target_data_ext", call);
    if route.shares_memory(call.arguments[0] as c_int, DEFAULT_DEVICE) {
        call.arguments[0] = HOST_FALLBACK as usize;
    }
    route.next
}

extern "C" fn presence(call: &mut Call) -> usize {
    ask_of_the_host(c"omp_target_is_present", call)
}

extern "C" fn mapped_pointer(call: &mut Call) -> usize {
    ask_of_the_host(c"omp_get_mapped_ptr", call)
}

/// GCC 16's libgomp looks for a mapping even on a device that shares memory, where it makes none, and
/// `dispatch` then passes null pointers. The host's answer is the right one for such a device.
fn ask_of_the_host(routine: &'static CStr, call: &mut Call) -> usize {
    const DEVICE: usize = 1;
    let route = Route::of(routine, call);
    if route.shares_memory(call.arguments[DEVICE] as c_int, ROUTINE_DEFAULT_DEVICE) {
        call.arguments[DEVICE] = route.host_number as usize;
    }
    route.next
}

/// On a device that shares memory, libgomp skips OpenACC's data directives and still maps a
/// region's own data. With a count of zero it maps nothing, and passes the host's addresses on.
extern "C" fn openacc_region(call: &mut Call) -> usize {
    const MAP_COUNT: usize = 2;
    let route = Route::of(c"GOACC_parallel_keyed", call);
    let has_sharing_devices = ATTACHMENT.get().is_some_and(|it| it.sharing[1] > 0);
    if route.is_attached
        && has_sharing_devices
        && route.openacc_device_type.map(|query| query()) == Some(HOST_CODE_TYPE)
    {
        call.arguments[MAP_COUNT] = 0;
    }
    route.next
}

/// gcc makes this call before the other destructors of the image's file, which may still run regions.
/// So the image stays, unless its library is being unloaded.
extern "C" fn unregister_image(call: &mut Call) -> usize {
    const HOST_TABLE: usize = 1;
    extern "C" fn do_nothing() {}
    let table = call.arguments[HOST_TABLE];
    if exit::has_reached_libraries() || lookup::is_in_file(table, <[u8]>::is_empty) {
        return do_nothing as *const () as usize;
    }
    required_definition(c"GOMP_offload_unregister_ver", table)
}

/// Where one call in the program leads. A process may have several copies of libgomp.
#[derive(Clone, Copy)]
struct Route {
    next: usize,
    /// Whether Gantry is that libgomp's plugin.
    is_attached: bool,
    host_number: c_int,
    openacc_device_type: Option<Query>,
}

impl Route {
    fn of(name: &'static CStr, call: &Call) -> Self {
        type Routes = BTreeMap<(usize, &'static CStr), Route>;
        static KNOWN: Mutex<(u64, Routes)> = Mutex::new((0, BTreeMap::new()));
        let (key, unloads) = ((call.return_address, name), lookup::unload_count());
        let known = || try_lock(&KNOWN);
        if let Some(known) = known().filter(|known| known.0 == unloads)
            && let Some(route) = known.1.get(&key)
        {
            return *route;
        }
        let route = Self::find(name, call.return_address);
        if let Some(mut known) = known() {
            if known.0 != unloads {
                *known = (unloads, Routes::new());
            }
            known.1.insert(key, route);
        }
        route
    }

    fn find(name: &CStr, caller: usize) -> Self {
        let next = required_definition(name, caller);
        // A tool may stand between this library and libgomp.
        let own_function = lookup::hidden_definition(c"GOMP_PLUGIN_fatal", caller).unwrap_or(next);
        let libgomp = Library::holding(own_function);
        let query = |name: &CStr| {
            // SAFETY: each routine that is asked for has this type.
            Some(unsafe { std::mem::transmute::<usize, Query>(libgomp?.symbol(name)?) })
        };
        // This makes libgomp load its plugins, as the directive is about to.
        let host_number = query(c"omp_get_num_devices").map_or(0, |count| count());
        let attached = ATTACHMENT.get().map(|it| it.default_device as usize);
        let is_attached = attached.is_some()
            && attached == query(c"omp_get_default_device").map(|it| it as usize);
        if !is_attached {
            report_bypass(own_function, "that libgomp has not loaded Gantry's plugin");
        }
        // Clang's runtime has routines of the same names, and may come first.
        let is_routine = name.to_bytes().starts_with(b"omp_");
        let own = libgomp
            .filter(|_| is_routine)
            .and_then(|it| it.symbol(name));
        Self {
            next: own.unwrap_or(next),
            is_attached,
            host_number,
            openacc_device_type: query(c"acc_get_device_type"),
        }
    }

    /// Whether `device` shares the host's memory. The number `default` stands for the default device.
    fn shares_memory(&self, device: c_int, default: c_int) -> bool {
        let attachment = ATTACHMENT.get().filter(|_| self.is_attached);
        attachment.is_some_and(|attachment| {
            let [first, count] = attachment.sharing;
            let device = if device == default {
                (attachment.default_device)()
            } else {
                device
            };
            (first..first + count).contains(&device)
        })
    }
}

/// Ends the process as the dynamic loader would, if there is none.
fn required_definition(name: &CStr, caller: usize) -> usize {
    lookup::hidden_definition(name, caller).unwrap_or_else(|| {
        let (name, caller) = (name.to_string_lossy(), lookup::describe(caller));
        say(&format!(
            "{caller} calls {name}, which no library that it is linked with defines"
        ));
        std::process::exit(127)
    })
}

fn is_offload_disabled() -> bool {
    let setting = std::env::var("OMP_TARGET_OFFLOAD").unwrap_or_default();
    setting.trim().eq_ignore_ascii_case("disabled")
}

/// Says once that the runtime at this address offloads in Gantry's place.
fn report_bypass(runtime: usize, cause: &str) {
    static REPORTED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let runtime = lookup::describe(runtime);
    if !is_offload_disabled()
        && REPORTED
            .try_lock()
            .is_ok_and(|mut it| it.insert(runtime.clone()))
    {
        say(&format!(
            "this program offloads through {runtime}, not through Gantry: {cause}"
        ));
    }
}
