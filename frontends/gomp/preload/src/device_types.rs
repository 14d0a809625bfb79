//! OpenACC's type of the cpu device.
//!
//! gcc compiles `acc_on_device` in host code to the host's answers, so the type must be
//! `acc_device_host` too. libgomp keeps that for a device of its own. So once a program has been told
//! that type, it stands for the cpu device in the routines here.

use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::route::{Route, intercept_routines};
use crate::trampoline::Call;
use crate::{ATTACHMENT, HOST_CODE_TYPE};

const ACC_DEVICE_HOST: c_int = 2;

static HAS_TOLD: AtomicBool = AtomicBool::new(false);

intercept_routines! {
    "acc_get_device_type" @ "OACC_2.0" as gantry_acc_get_device_type => device_type,
    "acc_init" @ "OACC_2.0" as gantry_acc_init => with_type_at::<0>,
    "acc_shutdown" @ "OACC_2.0" as gantry_acc_shutdown => with_type_at::<0>,
    "acc_get_num_devices" @ "OACC_2.0" as gantry_acc_get_num_devices => with_type_at::<0>,
    "acc_set_device_type" @ "OACC_2.0" as gantry_acc_set_device_type => set_device_type,
    "acc_get_device_num" @ "OACC_2.0" as gantry_acc_get_device_num => with_type_at::<0>,
    "acc_set_device_num" @ "OACC_2.0" as gantry_acc_set_device_num => with_type_at::<1>,
    "acc_get_property" @ "OACC_2.6" as gantry_acc_get_property => with_type_at::<1>,
    "acc_get_property_string" @ "OACC_2.6" as gantry_acc_get_property_string => with_type_at::<1>,
}

fn device_type(route: Route, _call: &mut Call) -> usize {
    extern "C" fn host() -> c_int {
        HAS_TOLD.store(true, Ordering::Relaxed);
        ACC_DEVICE_HOST
    }
    if route.runs_openacc_on_cpu() {
        return host as *const () as usize;
    }
    route.next
}

/// The program may ask for the host, or name the type that it was told. The host gives right results
/// for both, unless it would leave data behind.
fn set_device_type(route: Route, call: &mut Call) -> usize {
    if ATTACHMENT.get().is_some_and(|it| (it.holds_data)()) {
        return with_type_at::<0>(route, call);
    }
    route.next
}

fn with_type_at<const INDEX: usize>(route: Route, call: &mut Call) -> usize {
    let is_host = call.arguments[INDEX] as c_int == ACC_DEVICE_HOST;
    if is_host && route.is_attached && HAS_TOLD.load(Ordering::Relaxed) {
        call.arguments[INDEX] = HOST_CODE_TYPE as usize;
    }
    route.next
}
