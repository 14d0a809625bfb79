//! What `gantry run` preloads, in front of the program's OpenMP runtime. It loads nothing else.
//!
//! It does what no plugin can: it says when a program offloads without Gantry, answers a region's
//! questions about its device, and completes libgomp's support for devices that share host memory.

mod directives;
mod lookup;
mod routines;

use std::io::Write;
use std::sync::OnceLock;

include!("../../src/attachment.rs");

static ATTACHMENT: OnceLock<Attachment> = OnceLock::new();

#[unsafe(no_mangle)]
extern "C" fn gantry_gomp_attach(attachment: Attachment) {
    let _ = ATTACHMENT.set(attachment);
}

fn say(message: &str) {
    let _ = std::io::stderr().write_all(format!("gantry: {message}\n").as_bytes());
}
