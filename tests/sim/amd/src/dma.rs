//! The DMA engine (SDMA), which makes the runtime's copies to and from the host.

use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicU64};

use crate::counters;
use crate::driver::events;
use crate::driver::memory::{View, shared};
use crate::driver::queues::{self, Life};
use crate::isa::Halt;
use crate::settings::{FAULT, Fault};

/// The low half of a packet's first word.
const NOP: u32 = 0;
const LINEAR_COPY: u32 = 1;
const FENCE: u32 = 5;
const TRAP: u32 = 6;
const POLL: u32 = 8;
const ATOMIC: u32 = 10;
const TIMESTAMP: u32 = 13 | 2 << 8;
const CACHE_CONTROL: u32 = 17 | 1 << 8;

const POLLS_MEMORY_FOR_EQUALITY: u32 = 0b1011;
const ADD_64: u32 = 47;

/// Both pointers count the bytes since the queue was made.
pub struct Engine {
    pub ring: u64,
    pub ring_bytes: u64,
    pub read_pointer: u64,
    pub write_pointer: u64,
}

impl Engine {
    pub fn serve(&self, life: &Life) {
        let (read, written): (&AtomicU64, &AtomicU64) = (
            shared(self.read_pointer, "a DMA queue's read pointer"),
            shared(self.write_pointer, "a DMA queue's write pointer"),
        );
        let step = || {
            let position = read.load(Acquire);
            life.wait_until(|| written.load(Acquire) > position)?;
            let words = self.execute(position, life)?;
            read.store(position + 4 * words, Release);
            Ok(())
        };
        match std::iter::repeat_with(step).find_map(Result::err) {
            Some(Halt::PageFault(address)) => queues::page_fault(address),
            Some(Halt::Invalid(reason)) => stop!("{reason}"),
            _ => {}
        }
    }

    /// Returns the packet's length in words.
    fn execute(&self, position: u64, life: &Life) -> Result<u64, Halt> {
        let word = |index: u64| -> u32 {
            let offset = (position + 4 * index) % self.ring_bytes;
            *shared(self.ring + offset, "a DMA packet")
        };
        let pair = |index: u64| u64::from(word(index)) | u64::from(word(index + 1)) << 32;
        let header = word(0);
        Ok(match header & 0xffff {
            NOP => 1 + u64::from(header >> 16),
            LINEAR_COPY => {
                copy(pair(5), pair(3), word(1) as usize + 1)?;
                7
            }
            FENCE => {
                shared::<AtomicU32>(pair(1), "a fence").store(word(3), SeqCst);
                4
            }
            TRAP => {
                events::interrupt(word(1));
                2
            }
            POLL if header >> 28 == POLLS_MEMORY_FOR_EQUALITY => {
                let place: &AtomicU32 = shared(pair(1), "a signal");
                let (wanted, mask) = (word(3), word(4));
                life.wait_until(|| place.load(Acquire) & mask == wanted)?;
                6
            }
            // A poll of a register flushes the host's data path, and there are no caches.
            POLL if header >> 31 == 0 => 6,
            CACHE_CONTROL => 5,
            ATOMIC if header >> 25 == ADD_64 => {
                shared::<AtomicU64>(pair(1), "a signal").fetch_add(pair(3), SeqCst);
                8
            }
            TIMESTAMP => {
                shared::<AtomicU64>(pair(1), "a timestamp").store(crate::now(), SeqCst);
                3
            }
            _ => return Err(Halt::Invalid(format!("unknown DMA packet {header:#010x}"))),
        })
    }
}

fn copy(to: u64, from: u64, size: usize) -> Result<(), Halt> {
    if *FAULT == Fault::UnmappedCopy(size as u64) {
        return Err(Halt::PageFault(0x1000));
    }
    let view = View::new();
    let source = (view.translate(from, size, false)).ok_or(Halt::PageFault(from))?;
    let destination = view.translate(to, size, true).ok_or(Halt::PageFault(to))?;
    // SAFETY: the view keeps both ranges mapped.
    unsafe { destination.copy_from(source, size) };
    counters::DMA_BYTES.add(size as u64);
    if view.is_locked(from) || view.is_locked(to) {
        counters::LOCKED_BYTES.add(size as u64);
    }
    Ok(())
}
