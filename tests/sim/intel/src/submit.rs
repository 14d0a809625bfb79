//! `EXECBUFFER2`: checking a submission, placing its objects, and later running it.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use libc::{EFAULT, EINVAL, EIO, ENOENT};

use crate::batch::Stop;
use crate::command::Cursor;
use crate::driver::{Client, Context};
use crate::memory::{ADDRESS_MASK, AddressSpace, Object, PAGE};
use crate::profile::{FaultKind, Profile};
use crate::uapi::{Answer, Argument};
use crate::watchdog::{Clock, Ending, REQUEST_LIMIT, Watchdog, preemption_limit};

const ENTRY_BYTES: usize = 56;
const RELOCATION_BYTES: usize = 32;
// The flags of an entry.
const IS_WRITTEN: u64 = 1 << 2;
const MAY_BE_HIGH: u64 = 1 << 3;
const IS_PINNED: u64 = 1 << 4;
// The flags of a request.
const ENGINE_BITS: u64 = 0x3f;
const RENDER_ENGINE: u64 = 1;
const TARGETS_ARE_INDICES: u64 = 1 << 12;
const BATCH_IS_FIRST: u64 = 1 << 18;

/// An object of the request's list.
struct Entry {
    fields: Argument,
    handle: u32,
    flags: u64,
    object: Arc<Object>,
    address: u64,
}

/// An address that a relocation writes just before the batch runs.
struct Patch {
    place: u64,
    address: u64,
}

pub struct Submission {
    pub serial: u64,
    context: Arc<Context>,
    space: AddressSpace,
    patches: Vec<Patch>,
    start: u64,
    fault: Option<FaultKind>,
    /// In the GPU's time.
    submitted_at: Duration,
    /// Another program wants the GPU.
    has_rival: bool,
}

impl Submission {
    pub fn uses(&self, object: &Arc<Object>) -> bool {
        self.space.holds(object)
    }

    pub fn shares_context(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.context, &other.context)
    }

    pub fn run(&self, profile: &Profile, clock: Clock) -> Stop {
        let width = if profile.generation >= 8 { 8 } else { 4 };
        for patch in &self.patches {
            self.space
                .write(patch.place, &patch.address.to_le_bytes()[..width]);
        }
        let watchdog = Watchdog {
            clock,
            deadline: self.submitted_at + *REQUEST_LIMIT,
            preemption_limit: self.has_rival.then(|| preemption_limit(profile.generation)),
        };
        let context = &self.context;
        let stop = match self.fault {
            Some(FaultKind::Hang) => Stop::Early(Ending::Reset),
            Some(FaultKind::Skip) => Stop::Early(Ending::Cancelled),
            _ if context.is_banned.load(SeqCst) => Stop::Early(Ending::Cancelled),
            _ => context
                .engine
                .lock()
                .unwrap()
                .run(profile, &self.space, self.start, watchdog),
        };
        if stop == Stop::Early(Ending::Reset) {
            context.guilty_resets.fetch_add(1, SeqCst);
            context
                .is_banned
                .store(context.is_unrecoverable.load(SeqCst), SeqCst);
        } else if self.fault == Some(FaultKind::Bystander) {
            context.innocent_resets.fetch_add(1, SeqCst);
        }
        stop
    }
}

fn canonical(address: u64) -> u64 {
    (((address << 16) as i64) >> 16) as u64
}

fn has_walker(space: &AddressSpace, start: u64, profile: &Profile) -> bool {
    let mut cursor = Cursor::at(start);
    std::iter::from_fn(|| cursor.read(space, profile.generation))
        .any(|(name, _)| name == "GPGPU_WALKER")
}

impl Client {
    /// Returns the object that holds the batch.
    pub fn submit(&mut self, request: &Argument) -> Answer<Arc<Object>> {
        let count = request.get::<u32>(8) as usize;
        let (start, length, flags): (u32, u32, u64) =
            (request.get(12), request.get(16), request.get(40));
        if count == 0 || !(start | length).is_multiple_of(8) || flags & ENGINE_BITS > RENDER_ENGINE
        {
            return Err(EINVAL);
        }
        let context = self.context(request.get(48))?;
        self.submissions += 1;
        let entries = self.place(request, count)?;
        let batch = &entries[if flags & BATCH_IS_FIRST != 0 {
            0
        } else {
            count - 1
        }];
        if batch.flags & IS_WRITTEN != 0 || u64::from(start) + u64::from(length) > batch.object.size
        {
            return Err(EINVAL);
        }
        let placed = entries
            .iter()
            .map(|entry| (entry.address, Arc::clone(&entry.object)));
        let space = AddressSpace::new(placed.collect()).ok_or(EINVAL)?;
        let start = batch.address + u64::from(start);
        let is_launch = has_walker(&space, start, self.profile);
        if is_launch
            && !context.ends_with_client.load(SeqCst)
            && !self.has_fault(FaultKind::NoEngineReset)
        {
            fatal!(
                "a kernel is in a persistent context, and so would outlive a program that is killed"
            );
        }
        let fault = self.due_fault(is_launch, batch.flags & IS_PINNED != 0);
        context
            .is_banned
            .fetch_or(fault == Some(FaultKind::Ban), SeqCst);
        match fault {
            _ if context.is_banned.load(SeqCst) => return Err(EIO),
            Some(FaultKind::Refusal(error)) => return Err(error),
            _ => {}
        }
        let submission = Submission {
            serial: self.submissions,
            context,
            space,
            patches: self.relocate(&entries, flags)?,
            start,
            fault,
            submitted_at: self.gpu_clock.map_or(Duration::ZERO, Clock::now),
            has_rival: self.has_fault(FaultKind::Desktop),
        };
        self.pending.push_back(Arc::new(submission));
        for entry in &entries {
            entry.fields.set(24, canonical(entry.address));
        }
        Ok(Arc::clone(&batch.object))
    }

    fn due_fault(&mut self, is_launch: bool, is_pinned: bool) -> Option<FaultKind> {
        if self.has_fault(FaultKind::IgnoredPinning) {
            return is_pinned.then_some(FaultKind::Skip);
        }
        self.launches += u64::from(is_launch);
        let due = self
            .fault
            .filter(|fault| is_launch && fault.at == self.launches);
        due.map(|fault| fault.kind)
    }

    /// An object that is not pinned gets a new address every time. Every other time the first gets
    /// address 0, as it does from the kernel in a new context.
    fn place(&self, request: &Argument, count: usize) -> Answer<Vec<Entry>> {
        let shift = (self.submissions % 251 + 1) * 37 * PAGE;
        let (mut low, mut high) = (
            shift,
            (0x1234 << 32) % (1 << self.profile.address_bits) + shift,
        );
        let mut entries = Vec::new();
        for fields in (0..count).map(|index| request.element(0, index, ENTRY_BYTES)) {
            let (handle, wanted, flags): (u32, u64, u64) =
                (fields.get(0), fields.get(24), fields.get(32));
            let object = self.object(handle)?;
            if object.lacks_pages {
                return Err(EFAULT);
            }
            let may_be_high = flags & MAY_BE_HIGH != 0 && self.profile.has_full_address_space();
            let address = if flags & IS_PINNED != 0 {
                let address = wanted & ADDRESS_MASK;
                let bits = if may_be_high {
                    self.profile.address_bits
                } else {
                    32
                };
                let is_too_high = address + object.size > 1 << bits;
                if wanted != canonical(address) || !address.is_multiple_of(PAGE) || is_too_high {
                    return Err(EINVAL);
                }
                self.profile.pinning_error.map_or(Ok(address), Err)?
            } else if entries.is_empty() && self.submissions.is_multiple_of(2) {
                low += object.size;
                0
            } else {
                let next = if may_be_high { &mut high } else { &mut low };
                std::mem::replace(next, *next + object.size + PAGE)
            };
            entries.push(Entry {
                fields,
                handle,
                flags,
                object,
                address,
            });
        }
        Ok(entries)
    }

    fn relocate(&self, entries: &[Entry], flags: u64) -> Answer<Vec<Patch>> {
        let name = |(index, entry): (u32, &Entry)| match flags & TARGETS_ARE_INDICES {
            0 => (entry.handle, entry.address),
            _ => (index, entry.address),
        };
        let addresses: HashMap<u32, u64> = (0..).zip(entries).map(name).collect();
        let mut patches = Vec::new();
        for holder in entries {
            for index in 0..holder.fields.get::<u32>(4) as usize {
                let relocation = holder.fields.element(8, index, RELOCATION_BYTES);
                let (target, delta, offset): (u32, i32, u64) =
                    (relocation.get(0), relocation.get(4), relocation.get(8));
                let address = *addresses.get(&target).ok_or(ENOENT)?;
                if !self.profile.has_relocations
                    || !offset.is_multiple_of(4)
                    || offset + 8 > holder.object.size
                {
                    return Err(EINVAL);
                }
                // Where the client presumes the right address, it has written that itself.
                if relocation.get::<u64>(16) != canonical(address) {
                    relocation.set(16, canonical(address));
                    patches.push(Patch {
                        place: holder.address + offset,
                        address: canonical(address.wrapping_add_signed(delta.into())),
                    });
                }
            }
        }
        Ok(patches)
    }
}
