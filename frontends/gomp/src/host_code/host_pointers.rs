//! Refuses a region that would reach the host's data through a pointer that nobody has attached.
//!
//! Before GCC 14, gcc attaches no row of an array of pointers. The device then shares memory, unless
//! the program associates memory, which libgomp refuses there. For such a program, this notes the
//! host's addresses in what is copied to the device. While one of them leads to mapped data, no region
//! runs that follows pointers.

use std::cell::{LazyCell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::c_int;
use std::ops::Range;
use std::sync::Mutex;

use gantry_core::Result;
use gantry_os::fork::HoldOff;

use super::misdescribed;
use super::pointer_arrays::Follower;
use crate::failure::refusal;
use crate::map_list::Item;
use crate::target::Target;
use crate::{libgomp, lock};

const WORD_BYTES: u64 = 8;
/// libgomp gathers items up to this size in a buffer, whose gaps may hold old pointers.
const GATHERED_BYTES: usize = 32 << 10;
/// Few numbers of other kinds lie here.
const POSSIBLE_ADDRESSES: Range<u64> = 1 << 22..1 << 47;

/// By their regions.
static FOLLOWERS: Mutex<BTreeMap<u64, Follower>> = Mutex::new(BTreeMap::new());

thread_local! {
    /// The start and the size of the items that this thread's construct may gather.
    static GATHERED: RefCell<Vec<[usize; 2]>> = const { RefCell::new(Vec::new()) };
}

pub(super) fn add_followers(followers: Vec<Follower>) {
    lock(&FOLLOWERS).extend(followers.into_iter().map(|it| (it.region, it)));
}

fn follower(region: u64) -> Option<Follower> {
    let _no_fork = HoldOff::begin();
    lock(&FOLLOWERS).get(&region).copied()
}

fn is_mapped(target: &Target, address: u64) -> bool {
    (libgomp::get().is_present)(address, target.number as c_int) != 0
}

/// The size of the block from glibc's `malloc` that starts here. Unlike `malloc_usable_size`, this
/// takes any address.
fn heap_block_bytes(address: u64) -> Option<u64> {
    const ALIGNMENT: u64 = 16;
    const PREVIOUS_IN_USE: u64 = 1;
    const MAPPED_ALONE: u64 = 2;
    let header_of = |block: u64| {
        let mut header = 0u64;
        gantry_os::read_memory(
            (block - WORD_BYTES) as usize,
            bytemuck::bytes_of_mut(&mut header),
        );
        Some(header)
            .filter(|it| (2 * ALIGNMENT..POSSIBLE_ADDRESSES.end).contains(it) && it & 8 == 0)
    };
    let header = header_of(address).filter(|_| address.is_multiple_of(ALIGNMENT))?;
    let size = header & !(ALIGNMENT - 1);
    let is_whole = if header & MAPPED_ALONE == 0 {
        header_of(address + size)? & PREVIOUS_IN_USE != 0
    } else {
        (address - ALIGNMENT).is_multiple_of(4096) && size.is_multiple_of(4096)
    };
    is_whole.then_some(size - ALIGNMENT)
}

fn gathered_words() -> BTreeSet<u64> {
    let items = GATHERED
        .try_with(|it| it.borrow().clone())
        .unwrap_or_default();
    let words_of = |[start, size]: [usize; 2]| {
        let first = start.next_multiple_of(WORD_BYTES as usize);
        let mut words = vec![0u64; size.saturating_sub(first - start) / WORD_BYTES as usize];
        // An item that is present need not be readable.
        gantry_os::read_memory(first, bytemuck::cast_slice_mut(&mut words));
        words
    };
    items.into_iter().flat_map(words_of).collect()
}

#[derive(Clone, Copy)]
struct Pointer {
    value: u64,
    /// Where it was copied from, unless it is known to be the program's data.
    doubted_source: Option<u64>,
}

#[derive(Default)]
pub(crate) struct HostPointers {
    /// By their place in the device's memory.
    uploaded: Mutex<BTreeMap<u64, Pointer>>,
    /// Where the items of constructs start on the host. Some are no longer mapped.
    sections: Mutex<BTreeSet<u64>>,
    /// The regions whose own clauses gcc has got wrong, and the kind of clause.
    misdescribed: Mutex<BTreeMap<u64, &'static str>>,
}

impl HostPointers {
    /// Takes the map of this thread's next construct. libgomp's lock must be free.
    pub(crate) fn expect(&self, target: &Target, region: u64, items: &[Item]) {
        let small = (items.iter()).filter(|it| it.is_copied_in() && it.size <= GATHERED_BYTES);
        let _ = GATHERED.try_with(|it| it.replace(small.map(|it| [it.address, it.size]).collect()));
        self.note_sections(target, items);
        let Some(follower) = follower(region) else {
            return;
        };
        let clause = if follower.has_bias && misdescribed::has_row_as_section(items) {
            "map(rows[i][0:n])"
        } else if misdescribed::lacks_member(items, |it| is_mapped(target, it as u64)) {
            "map(s.length, s.values[0:n])"
        } else {
            return;
        };
        let _no_fork = HoldOff::begin();
        lock(&self.misdescribed).insert(region, clause);
    }

    fn note_sections(&self, target: &Target, items: &[Item]) {
        let _no_fork = HoldOff::begin();
        let mut sections = lock(&self.sections);
        if !target.holds_data() {
            sections.clear();
        }
        sections.extend(
            items
                .iter()
                .filter(|it| it.is_data())
                .map(|it| it.address as u64),
        );
    }

    /// A section such as `rows[i][1:n]` starts after the place that the pointer names.
    fn leads_to_mapped_data(&self, target: &Target, pointer: u64) -> bool {
        let no_fork = HoldOff::begin();
        let block = pointer..pointer + heap_block_bytes(pointer).unwrap_or(0);
        let later: Vec<u64> = lock(&self.sections).range(block).copied().collect();
        drop(no_fork);
        is_mapped(target, pointer) || later.into_iter().any(|it| is_mapped(target, it))
    }

    pub(crate) fn forget(&self, places: Range<u64>) {
        let _no_fork = HoldOff::begin();
        lock(&self.uploaded)
            .extract_if(places, |_, _| true)
            .for_each(drop);
    }

    /// # Safety
    ///
    /// `size` bytes can be read at `from`.
    pub(crate) unsafe fn note_upload(&self, target: &Target, from: u64, to: u64, size: u64) {
        self.forget(to..to + size);
        let mappings = LazyCell::new(gantry_os::mappings);
        let gathered = LazyCell::new(gathered_words);
        let is_address = |value: usize| {
            let candidate = mappings.get(mappings.partition_point(|(it, _)| it.end <= value));
            candidate.is_some_and(|(it, _)| it.contains(&value))
        };
        let mut found = Vec::new();
        let places = to.next_multiple_of(WORD_BYTES)..(to + size).saturating_sub(WORD_BYTES - 1);
        for place in places.step_by(WORD_BYTES as usize) {
            let source = from + (place - to);
            // SAFETY: the caller's promise.
            let value = unsafe { (source as *const u64).read_unaligned() };
            if POSSIBLE_ADDRESSES.contains(&value)
                && is_address(value as usize)
                && !target.has_allocated(value)
            {
                let doubted_source = (!gathered.contains(&value)).then_some(source);
                let pointer = Pointer {
                    value,
                    doubted_source,
                };
                found.push((place, pointer));
            }
        }
        let _no_fork = HoldOff::begin();
        lock(&self.uploaded).extend(found);
    }

    /// `settle` waits for the work that comes before the region. libgomp's lock must be free.
    pub(crate) fn check(
        &self,
        target: &Target,
        region: u64,
        settle: impl Fn() -> Result<()>,
    ) -> Result<()> {
        if follower(region).is_none() {
            return Ok(());
        }
        let no_fork = HoldOff::begin();
        if let Some(clause) = lock(&self.misdescribed).get(&region) {
            return Err(refusal(format_args!(
                "the pointer in a clause like {clause} was not attached, as gcc before 14 does not; \
                 map its data through a variable of its own, or build with GCC 14 or later"
            )));
        }
        let pointers = lock(&self.uploaded).clone();
        drop(no_fork);
        for (place, pointer) in pointers {
            let is_data = (pointer.doubted_source).is_none_or(|it| is_mapped(target, it));
            if !(is_data && self.leads_to_mapped_data(target, pointer.value)) {
                continue;
            }
            settle()?;
            // A region may have attached it since.
            let mut now = [0; WORD_BYTES as usize];
            gantry_os::read_memory(place as usize, &mut now);
            if u64::from_ne_bytes(now) == pointer.value {
                return Err(refusal(format_args!(
                    "the data at {:#x} is mapped, but a pointer to it in mapped data was not \
                     attached, as gcc before 14 does not for rows[i][0:n]; attach it, or build with \
                     GCC 14 or later",
                    pointer.value
                )));
            }
        }
        Ok(())
    }
}
