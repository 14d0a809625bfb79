//! Refuses a region that would reach the host's data through a pointer that nobody has attached.
//!
//! Before GCC 14, gcc attaches no row of an array of pointers. The device then shares memory, unless
//! the program associates memory, which libgomp refuses there. For such a program, this notes the
//! arrays of host addresses in what is copied to the device. While one of those leads to mapped data,
//! no region runs that indexes such an array. A constant index looks like a struct's member, so
//! members count too until the program attaches one.

use std::cell::{LazyCell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::c_int;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use gantry_core::Result;
use gantry_os::fork::HoldOff;

use super::misdescribed;
use super::pointer_arrays::Follower;
use crate::failure::refusal;
use crate::map_list::{Item, kind};
use crate::target::Target;
use crate::{libgomp, lock};

const WORD_BYTES: u64 = 8;
/// libgomp gathers items up to this size in a buffer, whose gaps may hold old pointers.
const GATHERED_BYTES: usize = 32 << 10;
/// A section such as `rows[i][1:n]` starts at one of these distances from its pointer, or covers one.
const HALO_BYTES: [u64; 6] = [0, 8, 16, 32, 64, 128];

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

/// Few numbers of other kinds lie where Linux puts data: below the heap's end in a program with fixed
/// addresses, and else at the top.
fn possible_addresses() -> [Range<u64>; 2] {
    const HIGH: Range<u64> = 1 << 46..1 << 47;
    // SAFETY: this only asks.
    let heap_end = unsafe { libc::sbrk(0) } as u64;
    [
        HIGH,
        1 << 22..if heap_end < HIGH.start { heap_end } else { 0 },
    ]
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
    /// The distance to the next row, where this one has ended.
    row_bytes: u64,
    /// Where it was copied from, unless it is known to be the program's data.
    doubted_source: Option<u64>,
}

impl Pointer {
    fn leads_to_mapped_data(self, target: &Target) -> bool {
        let mut distances = HALO_BYTES.into_iter().filter(|it| *it < self.row_bytes);
        distances.any(|it| is_mapped(target, self.value + it))
            && self.doubted_source.is_none_or(|it| is_mapped(target, it))
    }
}

#[derive(Default)]
pub(crate) struct HostPointers {
    /// By their place in the device's memory.
    uploaded: Mutex<BTreeMap<u64, Pointer>>,
    has_attached: AtomicBool,
    /// The regions whose own clauses gcc has got wrong, and the kind of clause.
    misdescribed: Mutex<BTreeMap<u64, &'static str>>,
}

impl HostPointers {
    /// Takes the map of this thread's next construct. libgomp's lock must be free.
    pub(crate) fn expect(&self, target: &Target, region: u64, items: &[Item]) {
        let small = (items.iter()).filter(|it| it.is_copied_in() && it.size <= GATHERED_BYTES);
        let _ = GATHERED.try_with(|it| it.replace(small.map(|it| [it.address, it.size]).collect()));
        // gcc also asks to attach pointers that are not mapped.
        let is_on_device = |address: usize| {
            (items.iter()).any(|it| it.is_data() && it.bytes().contains(&address))
                || is_mapped(target, address as u64)
        };
        if (items.iter()).any(|it| it.kind() == kind::ATTACH && is_on_device(it.address)) {
            self.has_attached.store(true, Ordering::Relaxed);
        }
        let Some(follower) = follower(region) else {
            return;
        };
        let clause = if follower.has_bias && misdescribed::has_row_as_section(items) {
            "map(rows[i][0:n])"
        } else if misdescribed::lacks_member(items, is_on_device) {
            "map(s->values[0:n])"
        } else {
            return;
        };
        let _no_fork = HoldOff::begin();
        lock(&self.misdescribed).insert(region, clause);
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
        let (addresses, gathered) = (possible_addresses(), LazyCell::new(gathered_words));
        let places = to.next_multiple_of(WORD_BYTES)..(to + size).saturating_sub(WORD_BYTES - 1);
        let source_of = |place: u64| from + (place - to);
        let address_at = |place: u64| {
            // SAFETY: the caller's promise.
            let read = || unsafe { (source_of(place) as *const u64).read_unaligned() };
            let word = places.contains(&place).then(read);
            word.filter(|word| addresses.iter().any(|it| it.contains(word)))
        };
        // That is all that `acc_attach` shows.
        let uses_openacc = || !(libgomp::get().openacc_thread)().is_null();
        if size == WORD_BYTES
            && uses_openacc()
            && address_at(to).is_some_and(|it| target.has_allocated(it))
        {
            self.has_attached.store(true, Ordering::Relaxed);
        }
        let mut found = Vec::new();
        for place in places.clone().step_by(WORD_BYTES as usize) {
            let Some(value) = address_at(place) else {
                continue;
            };
            let (previous, next) = (
                address_at(place - WORD_BYTES),
                address_at(place + WORD_BYTES),
            );
            if previous.or(next).is_none() || target.has_allocated(value) {
                continue;
            }
            let pointer = Pointer {
                value,
                row_bytes: next
                    .filter(|it| *it > value)
                    .map_or(u64::MAX, |it| it - value),
                doubted_source: (!gathered.contains(&value)).then(|| source_of(place)),
            };
            found.push((place, pointer));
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
        let Some(follower) = follower(region) else {
            return Ok(());
        };
        let no_fork = HoldOff::begin();
        if let Some(clause) = lock(&self.misdescribed).get(&region) {
            return Err(refusal(format_args!(
                "the pointer in a clause like {clause} was not attached, as gcc before 14 does not; \
                 map its data through a variable of its own, or build with GCC 14 or later"
            )));
        }
        if !follower.indexes_rows && self.has_attached.load(Ordering::Relaxed) {
            return Ok(());
        }
        let pointers = lock(&self.uploaded).clone();
        drop(no_fork);
        for (place, pointer) in pointers {
            if !pointer.leads_to_mapped_data(target) {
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
            self.forget(place..place + WORD_BYTES);
        }
        Ok(())
    }
}
