//! `gantry-compiler`: the process that holds Clang and LLVM.
//!
//! The runtime starts it with `--serve`. Run by hand, it compiles one file, for debugging.

mod command;
mod job;
mod serve;
mod target;

use std::process::ExitCode;

/// Clang recurses as deeply as the source nests. Untouched stack costs nothing.
const STACK_BYTES: usize = 512 << 20;

fn main() -> ExitCode {
    tune_allocator();
    let serves = std::env::args_os()
        .nth(1)
        .is_some_and(|first| first == "--serve");
    let worker = std::thread::Builder::new().stack_size(STACK_BYTES);
    let worker = match worker.spawn(if serves { serve::run } else { command::run }) {
        Ok(worker) => worker,
        Err(error) => {
            eprintln!("gantry-compiler: cannot start a thread: {error}");
            return ExitCode::FAILURE;
        }
    };
    if serves {
        serve::exit_with_client();
    }
    worker.join().unwrap_or(ExitCode::FAILURE)
}

/// One heap that grows in large steps: a thread's own arena needs a system call for each page.
fn tune_allocator() {
    // SAFETY: `mallopt` takes plain numbers, and no other thread exists yet.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
        libc::mallopt(libc::M_TOP_PAD, 16 << 20);
        libc::mallopt(libc::M_MMAP_THRESHOLD, 16 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 64 << 20);
    }
}
