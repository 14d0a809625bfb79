//! A hardware queue: the ring of AQL packets that the GPU reads.

use std::collections::VecDeque;
use std::ffi::c_void;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use gantry_sdk::{Result, lock};
use hsa_sys::*;

use crate::context::Context;
use crate::memory::scratch;
use crate::probe::agent_number;
use crate::signal::Signal;

const PACKETS: u32 = 4096;
/// A barrier, and a dispatch for each corner of a grid with partial groups.
const OPERATION_PACKETS: u64 = 9;
const PACKET_WORDS: usize = 16;
const FULL_RING_PAUSE: Duration = Duration::from_micros(100);

/// A GPU runs only a few rings at once, and each has scratch memory of its own. AMD's OpenCL and
/// HIP use as many.
const MOST_RINGS: usize = 4;
/// A kernel that waits holds up all that follows in its ring, so such kernels have further ones.
const MOST_WAITING_RINGS: usize = 12;

pub(crate) type SharedRing = Arc<Mutex<Ring>>;

/// A device's rings, which last as long as it does: the ordinary ones, then those for work that waits.
#[derive(Default)]
pub(crate) struct Rings(Mutex<[Vec<SharedRing>; 2]>);

impl Rings {
    /// An idle ring while there are few, and otherwise the one with the fewest unfinished operations.
    /// A barrier cannot deadlock a ring, since it waits only for work that was submitted before it.
    pub(crate) fn take(&self, context: &'static Context, may_wait: bool) -> Result<SharedRing> {
        let mut all = lock(&self.0);
        let rings = &mut all[usize::from(may_wait)];
        let most = if may_wait {
            MOST_WAITING_RINGS
        } else {
            MOST_RINGS
        };
        let has_idle = rings.iter().any(|ring| Arc::strong_count(ring) == 1);
        let mut failure = None;
        if !has_idle && rings.len() < most {
            match Ring::new(context) {
                Ok(ring) => rings.push(Arc::new(Mutex::new(ring))),
                Err(error) => failure = Some(error),
            }
        }
        let least_used = |may_wait: bool| {
            (all[usize::from(may_wait)].iter()).min_by_key(|ring| Arc::strong_count(ring))
        };
        let ring = least_used(may_wait).or_else(|| least_used(!may_wait));
        ring.cloned()
            .ok_or_else(|| failure.expect("a first ring was tried"))
    }
}

pub(crate) struct Ring {
    context: &'static Context,
    queue: *mut hsa_queue_t,
    pub(crate) scratch: scratch::Kept,
    /// The handle of the last packet's signal.
    last_signal: u64,
    /// The signals of the barriers from [`Self::interrupt_after`], and those that they follow.
    interrupts: VecDeque<(Arc<Signal>, u64)>,
}

// SAFETY: the runtime's queue may be used from any thread.
unsafe impl Send for Ring {}

impl Ring {
    pub(crate) fn new(context: &'static Context) -> Result<Self> {
        let (driver, gpu) = (context.driver, context.gpu.agent);
        let size = PACKETS.min(agent_number(driver, gpu, HSA_AGENT_INFO_QUEUE_MAX_SIZE)?);
        let data = std::ptr::from_ref(context).cast_mut().cast();
        let mut queue = std::ptr::null_mut();
        // SAFETY: the output is a valid place, and the context outlives the queue.
        driver.call(|hsa| unsafe {
            let unknown = u32::MAX;
            hsa.hsa_queue_create(
                gpu,
                size,
                HSA_QUEUE_TYPE_MULTI,
                Some(on_error),
                data,
                unknown,
                unknown,
                &mut queue,
            )
        })?;
        let ring = Self {
            context,
            queue,
            scratch: scratch::Kept::default(),
            last_signal: 0,
            interrupts: VecDeque::new(),
        };
        // Timed queues share rings with the others.
        // SAFETY: the queue is live.
        driver.call(|hsa| unsafe { hsa.hsa_amd_profiling_set_profiler_enabled(queue, 1) })?;
        Ok(ring)
    }

    /// Whether the packets of one more operation fit, unless its grid has to be cut very finely.
    pub(crate) fn has_room(&self) -> bool {
        self.free_slots() >= OPERATION_PACKETS
    }

    fn free_slots(&self) -> u64 {
        let hsa = &self.context.driver.hsa;
        // SAFETY: the queue is live.
        unsafe {
            let unread = hsa.hsa_queue_load_write_index_scacquire(self.queue)
                - hsa.hsa_queue_load_read_index_scacquire(self.queue);
            // A running kernel still reads its packet, though the read index has passed it.
            (u64::from((*self.queue).size) / 2).saturating_sub(unread)
        }
    }

    /// `packet.header` is filled in here.
    ///
    /// # Safety
    ///
    /// All that the packet refers to stays valid until it has completed.
    pub(crate) unsafe fn dispatch(
        &mut self,
        mut packet: hsa_kernel_dispatch_packet_t,
    ) -> Result<()> {
        packet.header = header(HSA_PACKET_TYPE_KERNEL_DISPATCH);
        self.last_signal = packet.completion_signal.handle;
        // SAFETY: the packet is 64 bytes with no padding; the rest is the caller's promise.
        unsafe {
            self.publish(std::mem::transmute::<
                hsa_kernel_dispatch_packet_t,
                [u32; PACKET_WORDS],
            >(packet))
        }
    }

    /// Holds back later packets until `dependency` has dropped.
    ///
    /// # Safety
    ///
    /// Both signals are kept until the packet has completed.
    pub(crate) unsafe fn barrier(
        &mut self,
        dependency: Option<&Signal>,
        completion: Option<&Signal>,
    ) -> Result<()> {
        let handle =
            |signal: Option<&Signal>| signal.map(|signal| signal.handle).unwrap_or_default();
        let mut packet = hsa_barrier_and_packet_t {
            header: header(HSA_PACKET_TYPE_BARRIER_AND),
            completion_signal: handle(completion),
            ..Default::default()
        };
        packet.dep_signal[0] = handle(dependency);
        self.last_signal = packet.completion_signal.handle;
        // SAFETY: the packet is 64 bytes with no padding; the rest is the caller's promise.
        unsafe {
            self.publish(std::mem::transmute::<
                hsa_barrier_and_packet_t,
                [u32; PACKET_WORDS],
            >(packet))
        }
    }

    /// A signal that drops right after `signal`, with an interrupt. There is none if other packets
    /// follow, since it would have to wait for those too.
    pub(crate) fn interrupt_after(&mut self, signal: &Signal) -> Option<Arc<Signal>> {
        while self
            .interrupts
            .pop_front_if(|(each, _)| each.is_done())
            .is_some()
        {}
        if let Some((interrupt, earlier)) = self.interrupts.back()
            && (*earlier, interrupt.handle.handle) == (signal.handle.handle, self.last_signal)
        {
            return Some(Arc::clone(interrupt));
        }
        if self.last_signal != signal.handle.handle || !self.has_room() {
            return None;
        }
        let interrupt = Arc::new(Signal::interrupting(self.context).ok()?);
        self.interrupts
            .push_back((Arc::clone(&interrupt), signal.handle.handle));
        // SAFETY: the ring keeps the signal until it has dropped.
        unsafe { self.barrier(None, Some(&interrupt)) }.ok()?;
        Some(interrupt)
    }

    /// Fails only if the device is lost.
    unsafe fn publish(&mut self, packet: [u32; PACKET_WORDS]) -> Result<()> {
        let hsa = &self.context.driver.hsa;
        // SAFETY: the queue is live, and `&mut self` makes this its only writer. The GPU has
        // finished with the slot, and ignores it until its first word says that it is valid.
        unsafe {
            let size = u64::from((*self.queue).size);
            let index = hsa.hsa_queue_load_write_index_scacquire(self.queue);
            while self.free_slots() == 0 {
                self.context.check()?;
                std::thread::sleep(FULL_RING_PAUSE);
            }
            hsa.hsa_queue_add_write_index_relaxed(self.queue, 1);
            let slot = (*self.queue)
                .base_address
                .cast::<u32>()
                .add((index % size) as usize * PACKET_WORDS);
            slot.add(1)
                .copy_from_nonoverlapping(packet[1..].as_ptr(), PACKET_WORDS - 1);
            AtomicU32::from_ptr(slot).store(packet[0], Ordering::Release);
            hsa.hsa_signal_store_screlease((*self.queue).doorbell_signal, index as i64);
        }
        Ok(())
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        // SAFETY: the queue is live and idle. If this fails, it only leaks.
        unsafe { self.context.driver.hsa.hsa_queue_destroy(self.queue) };
    }
}

/// Each packet waits for those before it, and sees and publishes memory for the whole system.
fn header(kind: hsa_packet_type_t) -> u16 {
    let fences = HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE
        | HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE;
    (kind | 1 << HSA_PACKET_HEADER_BARRIER | fences) as u16
}

unsafe extern "C" fn on_error(status: hsa_status_t, _: *mut hsa_queue_t, context: *mut c_void) {
    // SAFETY: `Ring::new` passed a context, which is never freed.
    let context = unsafe { &*context.cast::<Context>() };
    context.lose(format!(
        "the GPU's queue failed: {}",
        context.driver.explain(status)
    ));
}
