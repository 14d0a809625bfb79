//! The calls that compilers emit for offloading. Each goes on to the program's own runtime.

use std::ffi::{CStr, c_int};

use crate::lookup::{self, Library};
use crate::nowait::{self, Construct};
use crate::route::{Route, is_offload_disabled, report_bypass, required_definition};
use crate::trampoline::{Call, intercept};
use crate::{ATTACHMENT, HOST_FALLBACK, exit, say, stand_ins};

/// In a construct, this stands for the default device.
const DEFAULT_DEVICE: c_int = -1;
/// `omp_default_device`, which stands for it in a routine.
const ROUTINE_DEFAULT_DEVICE: c_int = -5;

intercept! {
    __tgt_register_lib => clang_library,
    GOMP_target_ext => target_region,
    GOMP_target_data_ext => target_data,
    GOMP_target_update_ext => target_update,
    GOMP_target_enter_exit_data => target_enter_or_exit,
    GOACC_parallel_keyed => openacc_region,
    GOACC_data_start => openacc_data,
    GOACC_enter_data => openacc_enter,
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

extern "C" fn do_nothing() {}

extern "C" fn target_region(call: &mut Call) -> usize {
    let [device, function, map @ ..] = call.arguments;
    let route = Route::of(c"GOMP_target_ext", call);
    let construct = Construct {
        next: route.next,
        caller: call.return_address,
        device,
        region: Some((function, call.ninth_argument as *const usize)),
        map,
        dependences: call.eighth_argument,
    };
    pass_on(route, &construct, &mut call.seventh_argument)
}

extern "C" fn target_update(call: &mut Call) -> usize {
    move_data(c"GOMP_target_update_ext", call)
}

extern "C" fn target_enter_or_exit(call: &mut Call) -> usize {
    move_data(c"GOMP_target_enter_exit_data", call)
}

fn move_data(name: &'static CStr, call: &mut Call) -> usize {
    const FLAGS: usize = 5;
    let [device, map @ .., _] = call.arguments;
    let route = Route::of(name, call);
    let construct = Construct {
        next: route.next,
        caller: call.return_address,
        device,
        region: None,
        map,
        dependences: call.seventh_argument,
    };
    pass_on(route, &construct, &mut call.arguments[FLAGS])
}

fn pass_on(route: Route, construct: &Construct, flags: &mut usize) -> usize {
    // Nothing would wait for it.
    if !route.has_tasks {
        *flags &= !nowait::NOWAIT;
    }
    announce(
        construct.region.map_or(0, |(function, _)| function),
        construct.map,
    );
    // SAFETY: both callers have read it from their call.
    if unsafe { nowait::keep_temporaries_alive(construct, flags) } {
        construct.next
    } else {
        do_nothing as *const () as usize
    }
}

/// Shows the runtime a construct's map, if it wants to know.
fn announce(region: usize, map: [usize; 4]) {
    if let Some(announce) = ATTACHMENT.get().and_then(|it| it.announce) {
        // SAFETY: every caller has read it from its call.
        unsafe { announce(region, &map) };
    }
}

/// For a data directive, whose map follows the device.
fn route_data(name: &'static CStr, call: &Call) -> Route {
    let (route, [_, map @ .., _]) = (Route::of(name, call), call.arguments);
    announce(0, map);
    route
}

extern "C" fn openacc_data(call: &mut Call) -> usize {
    route_data(c"GOACC_data_start", call).next
}

extern "C" fn openacc_enter(call: &mut Call) -> usize {
    route_data(c"GOACC_enter_data", call).next
}

/// libgomp has nothing to map for a device that shares memory. But it counts that as a fallback to
/// the host, which is fatal if offload is mandatory. It accepts being asked for the host.
extern "C" fn target_data(call: &mut Call) -> usize {
    let route = route_data(c"GOMP_target_data_ext", call);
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
    let [_, function, map @ ..] = call.arguments;
    announce(function, map);
    let has_sharing_devices = ATTACHMENT.get().is_some_and(|it| it.sharing[1] > 0);
    if has_sharing_devices && route.runs_openacc_on_cpu() {
        call.arguments[MAP_COUNT] = 0;
    }
    route.next
}

/// gcc makes this call before the other destructors of the image's file, which may still run regions.
/// So the image stays, unless its library is being unloaded.
extern "C" fn unregister_image(call: &mut Call) -> usize {
    const HOST_TABLE: usize = 1;
    let table = call.arguments[HOST_TABLE];
    if exit::has_reached_libraries() || lookup::is_in_file(table, <[u8]>::is_empty) {
        return do_nothing as *const () as usize;
    }
    required_definition(c"GOMP_offload_unregister_ver", table)
}
