//! The packet processor: one thread for each AQL queue.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicI64, AtomicU16, AtomicU32, AtomicU64};

use crate::counters;
use crate::dispatch::{self, DispatchPacket, Scratch};
use crate::driver::events;
use crate::driver::memory::shared;
use crate::driver::queues::{self, Life};
use crate::isa::{Decoder, Halt};
use crate::settings::{FAULT, Fault, RUNS_CODE};

/// A doorbell that has not rung.
const SILENT: i64 = -1;

const VENDOR_PACKET: u8 = 0;
const INVALID_PACKET: u8 = 1;
const DISPATCH_PACKET: u8 = 2;
const BARRIER_AND_PACKET: u8 = 3;

const PROFILING: u32 = 1 << 3;
const USE_SCRATCH_ONCE: u32 = 1 << 4;

/// What the processor tells the runtime through a queue's inactive signal.
pub mod report {
    pub const NEEDS_SCRATCH: i64 = 1;
    pub const BAD_DIMENSIONS: i64 = 2;
    pub const BAD_LOCAL_SIZE: i64 = 4;
    pub const BAD_CODE: i64 = 8;
    pub const BAD_PACKET: i64 = 32;
    pub const GROUP_TOO_LARGE: i64 = 64;
    pub const RETURN_SCRATCH: i64 = 512;
    pub const ILLEGAL_INSTRUCTION: i64 = 0x4000_0000;
    pub const TRAP: i64 = 0x8000_0000;
}

/// `amd_queue_t`.
#[repr(C)]
struct Queue {
    kind_and_features: u64,
    ring: AtomicU64,
    doorbell_signal: AtomicU64,
    size: AtomicU32,
    unused: [u32; 25],
    read_index: AtomicU64,
    read_index_offset: u32,
    /// Bits 0 to 11 count the waves that have scratch memory, and 12 to 24 each one's KiB.
    scratch_ring: AtomicU32,
    scratch_descriptor: [AtomicU32; 4],
    scratch_address: AtomicU64,
    scratch_bytes: u64,
    scratch_lane_bytes: AtomicU32,
    properties: AtomicU32,
    reserved: u64,
    inactive_signal: AtomicU64,
}

/// `amd_signal_t`. A doorbell's value is the address of its register.
#[repr(C)]
struct Signal {
    kind: u64,
    value: AtomicI64,
    mailbox: u64,
    event: u32,
    start: AtomicU64,
    end: AtomicU64,
}

impl Signal {
    fn at(handle: u64) -> Option<&'static Self> {
        (handle != 0).then(|| shared(handle, "a signal"))
    }

    fn update(&self, change: impl FnOnce(&AtomicI64)) {
        // Its owner may reuse it as soon as the value changes.
        let event = (self.mailbox != 0).then_some(self.event);
        change(&self.value);
        event.into_iter().for_each(events::interrupt);
    }
}

pub fn serve(read_pointer: u64, life: Life) {
    let address = read_pointer - std::mem::offset_of!(Queue, read_index) as u64;
    let processor = Processor {
        queue: shared(address, "a queue"),
        address,
        life,
    };
    processor.run();
}

struct Processor {
    queue: &'static Queue,
    address: u64,
    life: Life,
}

impl Processor {
    fn run(&self) {
        let mut decoder = Decoder::default();
        let halt = loop {
            if let Err(halt) = self.process_packet(&mut decoder) {
                break halt;
            }
        };
        match halt {
            Halt::Destroyed => {}
            Halt::Report(code) => self.report(code),
            Halt::PageFault(address) => queues::page_fault(address),
            Halt::Invalid(reason) => stop!("{reason}"),
        }
        // A queue that has failed stays dead, and the next one gets a silent doorbell.
        let _ = self.life.wait_until(|| false);
        self.doorbell()
            .inspect(|doorbell| doorbell.store(SILENT, Relaxed));
    }

    /// The runtime sets this up after the driver has made the queue.
    fn doorbell(&self) -> Option<&'static AtomicI64> {
        let signal = self.queue.doorbell_signal.load(Acquire) as *const Signal;
        // SAFETY: both are null or the runtime's own, for as long as the queue lives.
        unsafe { (signal.as_ref()?.value.load(Acquire) as *const AtomicI64).as_ref() }
    }

    fn slot(&self, index: u64) -> u64 {
        let queue = self.queue;
        queue.ring.load(Relaxed) + 64 * (index % u64::from(queue.size.load(Relaxed)))
    }

    /// The runtime's threads may ring out of order, and polling sees only the last value. So any
    /// ring wakes the processor, which then stays awake for as long as it finds packets.
    fn wait_for_doorbell(&self, index: u64) -> Result<(), Halt> {
        let rung = || self.doorbell().map_or(SILENT, |bell| bell.load(Acquire));
        let before = rung();
        let is_written = || {
            shared::<AtomicU16>(self.slot(index), "a packet").load(Acquire) as u8 != INVALID_PACKET
        };
        if before >= index as i64 || (index > 0 && is_written()) {
            return Ok(());
        }
        self.life.wait_until(|| rung() != before)
    }

    fn process_packet(&self, decoder: &mut Decoder) -> Result<(), Halt> {
        let queue = self.queue;
        let index = queue.read_index.load(Relaxed);
        self.wait_for_doorbell(index)?;
        let address = self.slot(index);
        let header: &AtomicU16 = shared(address, "a packet");
        self.life
            .wait_until(|| header.load(Acquire) as u8 != INVALID_PACKET)?;

        let (words, start): ([u64; 8], _) = (*shared(address, "a packet"), crate::now());
        match header.load(Relaxed) as u8 {
            DISPATCH_PACKET if !*RUNS_CODE => {
                shared::<DispatchPacket>(address, "a packet").check()?
            }
            DISPATCH_PACKET => self.dispatch(address, index, decoder)?,
            BARRIER_AND_PACKET => {
                for signal in words[1..6].iter().filter_map(|&handle| Signal::at(handle)) {
                    self.life.wait_until(|| signal.value.load(Acquire) == 0)?;
                }
            }
            // The runtime flushes caches this way, and there are none.
            VENDOR_PACKET => {}
            _ => return Err(Halt::Report(report::BAD_PACKET)),
        }

        header.store(INVALID_PACKET.into(), Relaxed);
        queue.read_index.store(index + 1, Release);
        if let Some(signal) = Signal::at(words[7]) {
            if queue.properties.load(Relaxed) & PROFILING != 0 {
                signal.start.store(start, Relaxed);
                signal.end.store(crate::now(), Relaxed);
            }
            signal.update(|value| _ = value.fetch_sub(1, SeqCst));
        }
        Ok(())
    }

    fn dispatch(&self, address: u64, index: u64, decoder: &mut Decoder) -> Result<(), Halt> {
        let (queue, packet): (_, DispatchPacket) = (self.queue, *shared(address, "a packet"));
        match *FAULT {
            Fault::QueueError(items) if items == packet.grid[0].into() => {
                return Err(Halt::Report(report::ILLEGAL_INSTRUCTION));
            }
            Fault::UnmappedPage(items) if items == packet.grid[0].into() => {
                return Err(Halt::PageFault(0x1000));
            }
            Fault::FailedSignal(items) if items == packet.grid[0].into() => {
                let words: &[u64; 8] = shared(address, "a packet");
                Signal::at(words[7]).inspect(|signal| signal.value.store(-1, SeqCst));
                return Ok(());
            }
            _ => packet.check()?,
        }
        counters::SCRATCH_DISPATCHES.add((packet.private_bytes > 0).into());
        if packet.private_bytes > queue.scratch_lane_bytes.load(Acquire) {
            self.ask(report::NEEDS_SCRATCH)?;
        }
        let ring = queue.scratch_ring.load(Acquire);
        let launch = dispatch::Launch {
            packet,
            packet_address: address,
            queue_address: self.address,
            index,
            scratch: Scratch {
                descriptor: queue
                    .scratch_descriptor
                    .each_ref()
                    .map(|word| word.load(Relaxed)),
                address: queue.scratch_address.load(Relaxed),
                waves: ring & 0xfff,
                wave_bytes: (ring >> 12 & 0x1fff) << 10,
            },
        };
        launch.run(decoder, &self.life.is_destroyed)?;
        if queue.properties.load(Acquire) & USE_SCRATCH_ONCE != 0 {
            self.ask(report::RETURN_SCRATCH)?;
            self.life
                .wait_until(|| queue.properties.load(Acquire) & USE_SCRATCH_ONCE == 0)?;
        }
        Ok(())
    }

    fn inactive_signal(&self) -> &'static Signal {
        shared(
            self.queue.inactive_signal.load(Acquire),
            "a queue's inactive signal",
        )
    }

    fn report(&self, code: i64) {
        self.inactive_signal()
            .update(|value| value.store(code, SeqCst));
    }

    /// Reports a need, and waits until the runtime has met it.
    fn ask(&self, code: i64) -> Result<(), Halt> {
        self.report(code);
        let signal = self.inactive_signal();
        self.life.wait_until(|| signal.value.load(Acquire) == 0)
    }
}
