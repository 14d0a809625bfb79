//! A simulated Intel GPU behind `/dev/dri/renderD128`, for `LD_PRELOAD`. `docs/i915.md` says what
//! it proves and what it cannot.
//!
//! It is strict: whatever it does not know, or real hardware would not survive, aborts the process.

/// Reports what the client did wrong, or what is not simulated, and aborts.
macro_rules! fatal {
    ($($message:tt)*) => {{
        eprintln!("simulated i915: {}", format_args!($($message)*));
        std::process::abort()
    }};
}

mod batch;
mod command;
mod driver;
mod eu;
mod interpose;
mod memory;
mod mmio;
mod profile;
mod query;
mod schedule;
mod submit;
mod trace;
mod uapi;
mod walker;
mod watchdog;
