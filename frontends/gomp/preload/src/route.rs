//! Where an intercepted call leads, and whether Gantry serves the runtime there.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{CStr, c_int};
use std::sync::Mutex;

use crate::lookup::{self, Library};
use crate::trampoline::Call;
use crate::{ATTACHMENT, HOST_CODE_TYPE, say, try_lock};

type Query = extern "C" fn() -> c_int;

/// Where one call in the program leads. A process may have several copies of libgomp.
#[derive(Clone, Copy)]
pub(crate) struct Route {
    pub(crate) next: usize,
    /// Whether Gantry is that libgomp's plugin.
    pub(crate) is_attached: bool,
    /// Whether the caller's `taskwait` leads to that libgomp too, and not to LLVM's runtime.
    pub(crate) has_tasks: bool,
    pub(crate) host_number: c_int,
    openacc_device_type: Option<Query>,
}

impl Route {
    pub(crate) fn of(name: &'static CStr, call: &Call) -> Self {
        type Routes = BTreeMap<(usize, &'static CStr), Route>;
        static KNOWN: Mutex<(u64, Routes)> = Mutex::new((0, BTreeMap::new()));
        let (key, unloads) = ((call.return_address, name), gantry_os::unload_count());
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
            has_tasks: lookup::hidden_definition(c"GOMP_taskwait", caller)
                .and_then(lookup::path_of)
                == lookup::path_of(own_function),
            host_number,
            openacc_device_type: query(c"acc_get_device_type"),
        }
    }

    /// Whether the thread's OpenACC device is one of Gantry's that runs host code.
    pub(crate) fn runs_openacc_on_cpu(&self) -> bool {
        self.is_attached && self.openacc_device_type.map(|query| query()) == Some(HOST_CODE_TYPE)
    }

    /// Whether `device` shares the host's memory. The number `default` stands for the default device.
    pub(crate) fn shares_memory(&self, device: c_int, default: c_int) -> bool {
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
pub(crate) fn required_definition(name: &CStr, caller: usize) -> usize {
    lookup::hidden_definition(name, caller).unwrap_or_else(|| {
        let (name, caller) = (name.to_string_lossy(), lookup::describe(caller));
        say(&format!(
            "{caller} calls {name}, which no library that it is linked with defines"
        ));
        std::process::exit(127)
    })
}

pub(crate) fn is_offload_disabled() -> bool {
    let setting = std::env::var("OMP_TARGET_OFFLOAD").unwrap_or_default();
    setting.trim().eq_ignore_ascii_case("disabled")
}

/// Says once that the runtime at this address offloads in Gantry's place.
pub(crate) fn report_bypass(runtime: usize, cause: &str) {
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

/// Each name has libgomp's version and is hidden otherwise, so another vendor's routines pass it by.
macro_rules! intercept_routines {
    ($($name:literal @ $version:literal as $own:ident => $hook:expr,)*) => {$(
        const _: () = {
            use std::ffi::CStr;

            use $crate::trampoline::{Call, intercept};

            extern "C" fn hook(call: &mut Call) -> usize {
                const NAME: &CStr = match CStr::from_bytes_with_nul(concat!($name, "\0").as_bytes()) {
                    Ok(name) => name,
                    Err(_) => unreachable!(),
                };
                $hook(Route::of(NAME, call), call)
            }
            intercept! { $own => hook, }
        };
        #[cfg(not(test))]
        std::arch::global_asm!(concat!(".symver ", stringify!($own), ", ", $name, "@", $version));
    )*};
}

pub(crate) use intercept_routines;
