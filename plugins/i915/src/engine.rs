//! Submitting batches, and finding out whether they ran.
//!
//! All queues share one context. The GPU has one engine for kernels anyway, and so batches end in
//! the order of their serial numbers, and can share their scratch memory.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use gantry_sdk::{Error, Result, lock};

use crate::batch::{Batch, Reference, Target};
use crate::driver::{Context, Handle, failure};
use crate::memory::{Allocator, Object, PAGE_BYTES};
use crate::uapi::{self, ListedObject, Relocation};

/// Enough for most launches, so that a spare object fits.
const BATCH_BYTES: u64 = 16 << 10;
/// The command streamer reads ahead of the last command.
const PREFETCH_BYTES: u64 = 512;
/// The driver cancels a batch 20 s after its submission, even if it has only waited behind others. One
/// that waits keeps the GPU busy, and more would shorten the time that each may take.
const MAX_RUNNING_BATCHES: u64 = 2;

/// How objects get their addresses on the GPU.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Addressing {
    /// Softpin: each is at the address of its mapping.
    Pinned,
    /// The driver places them anew for each batch, and fills in the references.
    Relocated,
}

struct Running {
    object: Arc<Object>,
    /// A pinned object that is gone must not give its address to another yet.
    _reached: Vec<Arc<Object>>,
}

#[derive(Default)]
struct Progress {
    /// The serial number of the last batch that is known to have succeeded.
    succeeded: u64,
    running: VecDeque<Running>,
    spare: Vec<Object>,
}

pub(crate) struct Engine {
    allocator: &'static Allocator,
    context: Context,
    addressing: Addressing,
    /// With relocations, the driver gives address 0 to the first object that it places. A buffer
    /// there would be `NULL` to kernels, so this page heads every list.
    null_page: Option<Object>,
    /// The serial number of the last batch. The driver may sleep while this is held.
    submitted: Mutex<u64>,
    progress: Mutex<Progress>,
}

/// The right to submit the next batch.
pub(crate) struct Slot<'a> {
    engine: &'a Engine,
    submitted: MutexGuard<'a, u64>,
}

impl Slot<'_> {
    /// Returns the batch's serial number. They count from 1.
    pub(crate) fn submit(mut self, batch: Batch) -> Result<u64> {
        let serial = *self.submitted + 1;
        self.engine.submit(batch, serial)?;
        *self.submitted = serial;
        Ok(serial)
    }
}

impl Engine {
    pub(crate) fn new(allocator: &'static Allocator, addressing: Addressing) -> Result<Self> {
        let context = Context::new(&allocator.node);
        let null_page = (addressing == Addressing::Relocated).then(|| allocator.create(PAGE_BYTES));
        Ok(Self {
            allocator,
            context: context.map_err(|error| failure("creating a context", &error))?,
            addressing,
            null_page: null_page.transpose()?,
            submitted: Mutex::default(),
            progress: Mutex::default(),
        })
    }

    /// Waits until the GPU has room for another batch, or the time is up.
    pub(crate) fn reserve(&self, timeout: Duration) -> Result<Option<Slot<'_>>> {
        let must_end = |submitted: u64| (submitted + 1).saturating_sub(MAX_RUNNING_BATCHES);
        let awaited = must_end(*lock(&self.submitted));
        let succeeded = self.wait(awaited, timeout)?;
        // Another queue may have taken the room meanwhile.
        let submitted = lock(&self.submitted);
        Ok((succeeded >= must_end(*submitted)).then_some(Slot {
            engine: self,
            submitted,
        }))
    }

    fn submit(&self, mut batch: Batch, serial: u64) -> Result<()> {
        let mut object = self.object_for(&batch)?;
        batch.overwrite(batch.tag_value_offset, &serial.to_le_bytes());
        if self.addressing == Addressing::Pinned {
            fill_in_references(&mut batch, &object);
        }
        object.write(0, &batch.bytes);
        self.execute(&batch, &object)?;

        lock(&self.progress).running.push_back(Running {
            object: Arc::new(object),
            _reached: batch
                .listed
                .into_values()
                .map(|listed| listed.object)
                .collect(),
        });
        Ok(())
    }

    fn object_for(&self, batch: &Batch) -> Result<Object> {
        let bytes = batch.bytes.len() as u64 + PREFETCH_BYTES;
        let spare = lock(&self.progress)
            .spare
            .pop_if(|spare| spare.size >= bytes);
        spare.map_or_else(|| self.allocator.create(bytes.max(BATCH_BYTES)), Ok)
    }

    fn execute(&self, batch: &Batch, object: &Object) -> Result<()> {
        let others = batch.listed.values();
        let others = others.map(|listed| (&*listed.object, listed.is_heap, &listed.references));
        let mut relocations = Vec::new();
        let mut list = Vec::with_capacity(batch.listed.len() + 2);
        list.extend(self.null_page.iter().map(|page| self.entry(page, false)));
        for (object, is_heap, references) in others.chain([(object, true, &batch.references)]) {
            let mut entry = self.entry(object, is_heap);
            if !references.is_empty() {
                let relocate = |reference| relocation(reference, object.handle);
                let own: &mut Vec<_> =
                    relocations.push_mut(references.iter().map(relocate).collect());
                (entry.relocs_ptr, entry.relocation_count) =
                    (own.as_mut_ptr() as u64, own.len() as u32);
            }
            list.push(entry);
        }
        let commands = batch.commands_offset as u32..batch.bytes.len() as u32;
        // SAFETY: each list of relocations stays where it is until `relocations` is dropped.
        unsafe { self.context.execute(&mut list, commands) }
            .map_err(|error| failure("submitting a batch", &error))
    }

    fn entry(&self, object: &Object, is_heap: bool) -> ListedObject {
        let (offset, flags) = match self.addressing {
            Addressing::Pinned => (
                object.address,
                uapi::OBJECT_IS_PINNED | uapi::OBJECT_MAY_BE_HIGH,
            ),
            // A heap spans 4 GiB, which must not reach past the end of the address space.
            Addressing::Relocated if is_heap => (0, 0),
            Addressing::Relocated => (0, uapi::OBJECT_MAY_BE_HIGH),
        };
        ListedObject {
            handle: object.handle,
            offset,
            flags,
            ..ListedObject::default()
        }
    }

    /// Waits until the batch `serial` has succeeded or the time is up, and returns the serial
    /// number of the last that has. An error loses the device.
    pub(crate) fn wait(&self, serial: u64, timeout: Duration) -> Result<u64> {
        let start = Instant::now();
        loop {
            let progress = lock(&self.progress);
            let succeeded = progress.succeeded;
            let Some(next) = progress.running.front().filter(|_| succeeded < serial) else {
                return Ok(succeeded);
            };
            let object = Arc::clone(&next.object);
            drop(progress);

            let time_left = timeout.saturating_sub(start.elapsed());
            let has_ended = self.allocator.node.wait(object.handle, time_left);
            if !has_ended.map_err(|error| Error::hung(failure("waiting for a batch", &error)))? {
                return Ok(succeeded);
            }
            self.verify(&object, succeeded + 1)?;
            drop(object);
            self.retire(succeeded + 1);
        }
    }

    /// The driver's wait returns as usual after it has reset the GPU and dropped the batch.
    fn verify(&self, object: &Object, serial: u64) -> Result<()> {
        let resets = self.context.reset_counts();
        let resets = resets.map_err(|error| Error::lost(failure("counting resets", &error)))?;
        if resets.batch_active != 0 {
            Err(Error::lost(
                "a kernel hung or ran too long, and the driver reset the GPU: it can interrupt a \
                 launch only between work-groups, and waits for that 640 ms, or 7.5 s on Gen12",
            ))
        } else if resets.batch_pending != 0 {
            Err(Error::lost(
                "the driver reset the GPU for another program while a kernel was queued",
            ))
        } else if object.first_qword() != serial {
            Err(Error::lost(
                "a batch ended without writing its end tag, as one does that is still unfinished \
                 20 s after its submission",
            ))
        } else {
            Ok(())
        }
    }

    /// Does nothing if another thread has been first.
    fn retire(&self, serial: u64) {
        let mut progress = lock(&self.progress);
        if progress.succeeded + 1 != serial {
            return;
        }
        progress.succeeded = serial;
        let Some(ended) = progress.running.pop_front() else {
            return;
        };
        // While another thread still looks at the object, it cannot be used again.
        if let Some(object) = Arc::into_inner(ended.object)
            && progress.spare.len() <= MAX_RUNNING_BATCHES as usize
        {
            progress.spare.push(object);
        }
        // Dropping what the batch has reached may call the host.
        drop(progress);
    }
}

fn fill_in_references(batch: &mut Batch, own: &Object) {
    for reference in std::mem::take(&mut batch.references) {
        let base = match reference.target {
            Target::Own => own.address,
            Target::Listed(handle) => batch.listed[&handle].object.address,
        };
        batch.overwrite(
            reference.offset as usize,
            &(base + reference.delta).to_le_bytes(),
        );
    }
}

fn relocation(reference: &Reference, holder: Handle) -> Relocation {
    Relocation {
        target_handle: match reference.target {
            Target::Own => holder,
            Target::Listed(handle) => handle,
        },
        delta: reference.delta as u32,
        offset: reference.offset,
        // No object is there, so the driver never skips it.
        presumed_offset: u64::MAX,
        read_domains: uapi::DOMAIN_RENDER,
        write_domain: 0,
    }
}
