//! What `gantry run` preloads, in front of the program's OpenMP runtime. It loads nothing else.
//!
//! It does what no plugin can: it says when a program offloads without Gantry, answers a region's
//! questions about its device, and completes libgomp's support for devices that run host code.

mod directives;
mod exit;
mod lookup;
mod routines;

use std::io::Write;
use std::sync::OnceLock;

include!("../../src/attachment.rs");

static ATTACHMENT: OnceLock<Attachment> = OnceLock::new();

#[unsafe(no_mangle)]
extern "C" fn gantry_gomp_attach(attachment: Attachment) {
    if attachment.runs_only_host_code {
        exit::leave_out_handler_of(attachment.default_device as usize);
    }
    let _ = ATTACHMENT.set(attachment);
}

fn say(message: &str) {
    let _ = std::io::stderr().write_all(format!("gantry: {message}\n").as_bytes());
}
