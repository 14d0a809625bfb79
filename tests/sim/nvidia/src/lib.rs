//! A stand-in for NVIDIA's driver, `libcuda.so.1`, with simulated GPUs that interpret PTX.
//!
//! `api` holds the C functions. Behind them, each stream is a thread, and calls block or stall
//! where they do on an H100. It is stricter than the real driver: the host cannot touch device
//! memory, every access is checked against its allocation, fresh memory and registers hold poison,
//! and misuse or anything that is not simulated ends the process with a message.

/// Ends the process, for what no correct program does and for what is not simulated.
macro_rules! stop {
    ($($message:tt)*) => {{
        eprintln!("simulated GPU: {}: {}", crate::ACTIVITY.get(), format_args!($($message)*));
        std::process::abort()
    }};
}

mod api;
mod counters;
mod gpu;
mod memory;
mod module;
mod ptx;
mod settings;
mod status;
mod stream;
mod texture;
mod transfer;

/// What memory and registers hold before they are written.
const POISON: u64 = 0xdbdb_dbdb_dbdb_dbdb;

thread_local! {
    /// The call that this thread is in, for messages.
    static ACTIVITY: std::cell::Cell<&'static str> = const { std::cell::Cell::new("a kernel") };
}
