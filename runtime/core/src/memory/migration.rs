//! Plans the transfers that bring a buffer's bytes to a device.
//!
//! A copy counts as valid as soon as its transfer has been queued. The transfer stays on a list until
//! it has ended, so that every command which uses those bytes waits for it. If it fails, the copy
//! stops counting as valid, and the next command tries again.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use super::runs::Runs;
use crate::{Allocation, Device, Error, ErrorKind, Result};

/// A set of a buffer's copies, one bit each. Empty means that the bytes were never written.
type Copies = u128;

/// The bit of the host's copy, which devices that use host memory share. Replica `n` has bit `n + 1`.
const HOST: Copies = 1;

/// What a command needs of one buffer.
pub(crate) struct Need {
    pub(crate) range: Range<u64>,
    /// False if the command overwrites the range without reading it.
    pub(crate) is_read: bool,
}

/// A copy of consecutive bytes from one of a buffer's copies to another.
pub(crate) struct Transfer {
    /// The device that performs it.
    pub(crate) device: Device,
    pub(crate) source: Endpoint,
    pub(crate) destination: Endpoint,
    pub(crate) size: u64,
}

#[derive(Clone, Copy)]
pub(crate) struct Endpoint {
    pub(crate) address: u64,
    pub(crate) is_host: bool,
}

/// A transfer that has been queued.
pub(crate) trait Progress: Any + Send + Sync {
    /// Whether it has succeeded, or `None` until it has ended.
    fn has_succeeded(&self) -> Option<bool>;
}

/// Queues transfers. It is called under the buffer's lock, so it must not call a hook.
pub(crate) trait Carrier {
    /// Queues a transfer that runs once those in `after` have succeeded.
    fn queue(
        &mut self,
        transfer: Transfer,
        after: Vec<Arc<dyn Progress>>,
    ) -> Result<Arc<dyn Progress>>;
}

/// The copies of one buffer, and what each of them holds.
pub(super) struct Replicas {
    host_address: u64,
    on_devices: Vec<Allocation>,
    /// The copies that hold each byte.
    valid: Runs<Copies>,
    arrivals: Vec<Arrival>,
}

/// A transfer into one copy, which has not been seen to end.
struct Arrival {
    copy: Copies,
    range: Range<u64>,
    progress: Arc<dyn Progress>,
}

/// The transfers among `arrivals` that write part of `range` in one of `copies`.
fn awaited<'a>(
    arrivals: impl IntoIterator<Item = &'a Arrival>,
    copies: Copies,
    range: &Range<u64>,
) -> impl Iterator<Item = &'a Arc<dyn Progress>> {
    let overlaps = move |it: &&Arrival| {
        it.copy & copies != 0 && it.range.start < range.end && range.start < it.range.end
    };
    arrivals.into_iter().filter(overlaps).map(|it| &it.progress)
}

impl Replicas {
    pub(super) fn new(host: Range<u64>, is_initialised: bool) -> Self {
        Self {
            host_address: host.start,
            on_devices: Vec::new(),
            valid: Runs::new(host.end - host.start, if is_initialised { HOST } else { 0 }),
            arrivals: Vec::new(),
        }
    }

    pub(super) fn devices(&self) -> impl Iterator<Item = Device> {
        self.on_devices.iter().map(Allocation::device)
    }

    pub(super) fn address_on(&self, device: Device) -> Option<u64> {
        self.replica(self.copy_for(device)).map(Allocation::address)
    }

    /// Makes `allocation` the copy on its device, unless there is one. Returns that copy's address.
    pub(super) fn add(&mut self, allocation: &Allocation) -> Result<u64> {
        if let Some(address) = self.address_on(allocation.device()) {
            return Ok(address);
        }
        if self.on_devices.len() + 1 >= Copies::BITS as usize {
            let message = "a buffer can be used by at most 127 devices";
            return Err(Error::new(ErrorKind::OverLimit, message));
        }
        self.on_devices.push(allocation.clone());
        Ok(allocation.address())
    }

    pub(super) fn mark_written(&mut self, device: Device, range: Range<u64>) {
        let copy = self.copy_for(device);
        self.valid.update(range, |_| copy);
    }

    pub(super) fn is_ready(&mut self, device: Device, need: &Need) -> bool {
        self.forget_ended_arrivals();
        let copy = self.copy_for(device);
        awaited(&self.arrivals, copy, &need.range).next().is_none()
            && self.first_missing(copy, need, need.range.start).is_none()
    }

    pub(super) fn migrate(
        &mut self,
        device: Device,
        need: &Need,
        carrier: &mut impl Carrier,
    ) -> Result<Vec<Arc<dyn Progress>>> {
        self.forget_ended_arrivals();
        let copy = self.copy_for(device);
        let (earlier_count, mut start) = (self.arrivals.len(), need.range.start);
        while let Some((range, valid)) = self.first_missing(copy, need, start) {
            start = range.start;
            let (from, to, performer) = self.next_hop(device, valid)?;
            let transfer = Transfer {
                device: performer,
                source: self.endpoint(from, range.start),
                destination: self.endpoint(to, range.start),
                size: range.end - range.start,
            };
            // The plan moves forwards, so only its latest transfer can have touched this range.
            let (earlier, planned) = self.arrivals.split_at(earlier_count);
            let candidates = earlier.iter().chain(planned.last());
            let after = awaited(candidates, from | to, &range).cloned().collect();
            let progress = carrier.queue(transfer, after)?;
            self.valid.update(range.clone(), |copies| copies | to);
            self.arrivals.push(Arrival {
                copy: to,
                range,
                progress,
            });
        }
        Ok(awaited(&self.arrivals, copy, &need.range)
            .cloned()
            .collect())
    }

    /// The next step for bytes that `device` lacks: from which copy, to which, and on which device.
    fn next_hop(&self, device: Device, valid: Copies) -> Result<(Copies, Copies, Device)> {
        let copy = self.copy_for(device);
        let holders = || self.devices().filter(|it| self.copy_for(*it) & valid != 0);
        let usable = || holders().filter(|holder| !holder.is_lost());
        if valid & HOST != 0 {
            Ok((HOST, copy, device))
        } else if let Some(peer) = usable().find(|it| copy != HOST && device.is_connected_to(*it)) {
            Ok((self.copy_for(peer), copy, device))
        } else if let Some(holder) = usable().next() {
            Ok((self.copy_for(holder), HOST, holder))
        } else {
            let lost = holders().next().unwrap_or(device);
            let message = format!("the buffer's contents were lost with {lost}");
            Err(Error::new(ErrorKind::Failed, message))
        }
    }

    /// The first needed part from `start` on that has been written and that `copy` lacks.
    fn first_missing(&self, copy: Copies, need: &Need, start: u64) -> Option<(Range<u64>, Copies)> {
        let mut parts = self.valid.parts(start..need.range.end);
        let first = || parts.find(|(_, valid)| *valid != 0 && valid & copy == 0);
        need.is_read.then(first).flatten()
    }

    fn forget_ended_arrivals(&mut self) {
        self.arrivals.retain(|arrival| {
            let has_succeeded = arrival.progress.has_succeeded();
            if has_succeeded == Some(false) {
                // If it is the only valid copy, a command has written to it since.
                let without = |copies| {
                    if copies == arrival.copy {
                        copies
                    } else {
                        copies & !arrival.copy
                    }
                };
                self.valid.update(arrival.range.clone(), without);
            }
            has_succeeded.is_none()
        });
    }

    fn copy_for(&self, device: Device) -> Copies {
        let index = self.devices().position(|owner| owner == device);
        index.map_or(HOST, |index| 2 << index)
    }

    fn replica(&self, copy: Copies) -> Option<&Allocation> {
        (copy != HOST).then(|| &self.on_devices[copy.trailing_zeros() as usize - 1])
    }

    fn endpoint(&self, copy: Copies, offset: u64) -> Endpoint {
        let start = self
            .replica(copy)
            .map_or(self.host_address, Allocation::address);
        Endpoint {
            address: start + offset,
            is_host: copy == HOST,
        }
    }
}
