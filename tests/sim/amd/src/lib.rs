//! A simulated AMD GPU: a stand-in for the kernel driver, a packet processor, a DMA engine and a
//! GFX9 interpreter.
//!
//! It is preloaded, and AMD's unmodified HSA runtime runs on top. It is strict: the host cannot
//! touch device memory, every access is checked against what is mapped, fresh registers and memory
//! hold poison, and anything that it does not know ends the process with a message.

/// Ends the process, for what no correct program does and for what is not simulated.
macro_rules! stop {
    ($($message:tt)*) => {{
        eprintln!("simulated GPU: {}", format_args!($($message)*));
        std::process::abort()
    }};
}

mod counters;
mod dispatch;
mod dma;
mod driver;
mod isa;
mod packets;
mod settings;

/// What memory and registers hold before they are written. As a float it is a NaN.
const POISON: u32 = 0x7fba_dbad;

/// The clock of the GPU, in nanoseconds.
fn now() -> u64 {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: `time` is a valid place.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}
