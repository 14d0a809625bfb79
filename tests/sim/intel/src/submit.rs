//! `EXECBUFFER2`: checking a submission, placing its objects, and later running it.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use libc::{EINVAL, EIO, ENOENT};

use crate::batch::Stop;
use crate::command::Cursor;
use crate::driver::{Client, Context};
use crate::memory::{ADDRESS_MASK, AddressSpace, Object, PAGE};
use crate::profile::{FaultKind, Profile};
use crate::uapi::{Answer, Argument};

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
}

impl Submission {
    pub fn uses(&self, object: &Arc<Object>) -> bool {
        self.space.holds(object)
    }

    pub fn shares_context(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.context, &other.context)
    }

    pub fn run(&self, profile: &Profile) -> Stop {
        let width = if profile.generation >= 8 { 8 } else { 4 };
        for patch in &self.patches {
            self.space
                .write(patch.place, &patch.address.to_le_bytes()[..width]);
        }
        let context = &self.context;
        match self.fault {
            Some(FaultKind::Hang) => {
                context.guilty_resets.fetch_add(1, SeqCst);
                context
                    .is_banned
                    .store(context.is_unrecoverable.load(SeqCst), SeqCst);
            }
            Some(FaultKind::Skip) => {}
            _ if context.is_banned.load(SeqCst) => {}
            fault => {
                let mut engine = context.engine.lock().unwrap();
                let stop = engine.run(profile, &self.space, self.start);
                if fault == Some(FaultKind::Bystander) {
                    context.innocent_resets.fetch_add(1, SeqCst);
                }
                return stop;
            }
        }
        Stop::Ended
    }
}

fn canonical(address: u64) -> u64 {
    (((address << 16) as i64) >> 16) as u64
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
        let fault = self.due_fault(&space, start, batch.flags & IS_PINNED != 0);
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
        };
        self.pending.push_back(Arc::new(submission));
        for entry in &entries {
            entry.fields.set(24, canonical(entry.address));
        }
        Ok(Arc::clone(&batch.object))
    }

    /// A launch is a batch with a walker.
    fn due_fault(
        &mut self,
        space: &AddressSpace,
        start: u64,
        is_pinned: bool,
    ) -> Option<FaultKind> {
        let fault = self.fault?;
        if fault.kind == FaultKind::IgnoredPinning {
            return is_pinned.then_some(FaultKind::Skip);
        }
        let mut cursor = Cursor::at(start);
        let mut commands = std::iter::from_fn(|| cursor.read(space, self.profile.generation));
        commands.find(|(name, _)| *name == "GPGPU_WALKER")?;
        self.launches += 1;
        (self.launches == fault.at).then_some(fault.kind)
    }

    /// An object that is not pinned gets a new address every time. Every other time the first gets
    /// address 0, as it does from the kernel in a new context.
    fn place(&self, request: &Argument, count: usize) -> Answer<Vec<Entry>> {
        let shift = (self.submissions % 251 + 1) * 37 * PAGE;
        let (mut low, mut high) = (shift, (0x1234 << 32) + shift);
        let mut entries = Vec::new();
        for fields in (0..count).map(|index| request.element(0, index, ENTRY_BYTES)) {
            let (handle, wanted, flags): (u32, u64, u64) =
                (fields.get(0), fields.get(24), fields.get(32));
            let object = self.object(handle)?;
            let may_be_high = flags & MAY_BE_HIGH != 0 && self.profile.has_full_address_space;
            let address = if flags & IS_PINNED != 0 {
                let address = wanted & ADDRESS_MASK;
                let is_too_high = !may_be_high && address + object.size > 1 << 32;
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
        let is_any_listed_twice = addresses.len() < entries.len();
        if is_any_listed_twice {
            return Err(EINVAL);
        }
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
