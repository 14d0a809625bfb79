//! Migration: the commands that bring buffers to the device of another command.
//!
//! Each device has a transfer queue for them. In the command's own queue, a transfer would lie behind
//! its kernels, and hold up every other queue that needs the same bytes.

use std::sync::{Arc, OnceLock};

use super::Scheduler;
use super::dependency::Relation;
use crate::device::PerDevice;
use crate::memory::Owner;
use crate::memory::migration::{Carrier, Endpoint, Need, Progress, Transfer};
use crate::{
    Buffer, Command, Device, Error, ErrorKind, Event, Extent, Operation, Place, QueueOptions,
    Result,
};
use gantry_os::fork::PerProcess;

fn transfer_queue(device: Device) -> &'static OnceLock<Arc<Scheduler>> {
    static QUEUES: PerProcess<PerDevice<OnceLock<Arc<Scheduler>>>> = PerProcess::new();
    QUEUES.of(device, OnceLock::new)
}

fn create_transfer_queue(device: Device) -> Result<()> {
    let slot = transfer_queue(device);
    if slot.get().is_none() {
        let options = QueueOptions {
            out_of_order: true,
            ..QueueOptions::default()
        };
        // If another thread has been quicker, this queue is dropped.
        let _ = slot.set(Scheduler::new(device, options)?);
    }
    Ok(())
}

/// Starts the transfers that prepared operations need, and returns all that they must wait for.
pub(super) fn start(device: Device, operations: &[Operation]) -> Result<Vec<Event>> {
    let (mut transfers, mut outcome) = (Vec::new(), Ok(()));
    for operation in operations {
        operation.for_each_need(|buffer, need| {
            if outcome.is_ok() && !buffer.is_ready(device, &need) {
                outcome = migrate(buffer, device, &need).map(|events| transfers.extend(events));
            }
        });
    }
    outcome.map(|()| transfers)
}

#[cold]
fn migrate(buffer: &Buffer, device: Device, need: &Need) -> Result<Vec<Event>> {
    // These call hooks, so they come before the plan, which is made under the buffer's lock.
    for holder in buffer.devices() {
        device.connect_to(holder);
        // The plan avoids a lost device.
        if let Err(error) = create_transfer_queue(holder)
            && !holder.is_lost()
        {
            return Err(error);
        }
    }
    let mut carrier = BufferCarrier {
        buffer,
        used: Vec::new(),
    };
    let outcome = buffer.migrate(device, need, &mut carrier);
    carrier.used.iter().for_each(|queue| queue.work());
    let events: Vec<Event> = outcome?.into_iter().map(Event::from_progress).collect();
    if carrier.used.is_empty() {
        // Another command has started these, and they may have ended by now.
        events.iter().for_each(Event::poll);
    }
    Ok(events)
}

struct BufferCarrier<'a> {
    buffer: &'a Buffer,
    /// The queues that have been given a transfer.
    used: Vec<&'static Arc<Scheduler>>,
}

impl Carrier for BufferCarrier<'_> {
    fn queue(
        &mut self,
        transfer: Transfer,
        after: Vec<Arc<dyn Progress>>,
    ) -> Result<Arc<dyn Progress>> {
        let Some(queue) = transfer_queue(transfer.device).get() else {
            // That device has got its copy of the buffer, and overwritten it, since `migrate` began.
            let writer = transfer.device;
            let message = format!("a command on {writer} overwrote the buffer at the same time");
            return Err(Error::new(ErrorKind::Failed, message));
        };
        let place = |at: Endpoint| {
            let is_pinned = at.is_host && self.buffer.is_pinned_for(transfer.device);
            Place::owned(at, is_pinned, Owner::Buffer(self.buffer.clone()))
        };
        let mut command = Command::of(Operation::Copy {
            source: place(transfer.source),
            destination: place(transfer.destination),
            extent: Extent::bytes(transfer.size),
        });
        command.wait_for = after.into_iter().map(Event::from_progress).collect();
        let event = queue.accept(command, Relation::Includes)?;
        if !self.used.iter().any(|used| Arc::ptr_eq(used, queue)) {
            self.used.push(queue);
        }
        Ok(event.into_progress())
    }
}
