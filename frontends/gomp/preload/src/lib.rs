//! What `gantry run` preloads, in front of the program's OpenMP runtime.
//!
//! It does what no plugin can: it leads the loader to Gantry or says that it cannot, answers a region's
//! questions about its device, keeps devices in use for exit handlers, and completes libgomp's support
//! for devices that run host code.

mod device_types;
mod directives;
mod exit;
mod fork;
mod hidden_helpers;
mod lookup;
#[path = "../../src/map_list.rs"]
mod map_list;
mod nowait;
mod route;
mod routines;
mod stand_ins;
mod team_settings;
mod trampoline;

use std::io::Write;
use std::sync::{Mutex, MutexGuard, OnceLock};

include!("../../src/attachment.rs");

static ATTACHMENT: OnceLock<Attachment> = OnceLock::new();

#[unsafe(no_mangle)]
extern "C" fn gantry_gomp_attach(attachment: Attachment) {
    exit::leave_out_handler_of(attachment.default_device as usize);
    let _ = ATTACHMENT.set(attachment);
}

/// Never waits for long, since a forked child may have the lock without the thread that holds it.
fn try_lock<T>(mutex: &Mutex<T>) -> Option<MutexGuard<'_, T>> {
    (0..1000).find_map(|_| mutex.try_lock().ok())
}

fn say(message: &str) {
    let _ = std::io::stderr().write_all(format!("gantry: {message}\n").as_bytes());
}
