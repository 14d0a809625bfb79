//! `gantry-compiler`: the process that holds Clang and LLVM.
//!
//! The runtime starts it with `--serve`. Run by hand, it compiles one file, for debugging.

mod backend;
mod command;
mod fatal;
mod job;
mod serve;

use std::process::ExitCode;

/// Clang recurses as deeply as the source nests. Untouched stack costs nothing, unless a limit
/// on address space counts it.
fn stack_bytes() -> usize {
    const AMPLE: u64 = 512 << 20;
    let limit = gantry_os::limits::address_space_bytes();
    limit.map_or(AMPLE, |bytes| AMPLE.min(bytes / 8)) as usize
}

fn main() -> ExitCode {
    tune_allocator();
    let serves = std::env::args_os()
        .nth(1)
        .is_some_and(|first| first == "--serve");
    let stack_bytes = stack_bytes();
    let work = move || {
        if !serves {
            return command::run();
        }
        fatal::report_causes(stack_bytes);
        serve::run()
    };
    let worker = match std::thread::Builder::new()
        .stack_size(stack_bytes)
        .spawn(work)
    {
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
