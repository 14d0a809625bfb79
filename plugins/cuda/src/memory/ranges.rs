//! The ranges of host memory that the driver knows. They are the same for every GPU.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;

use gantry_sdk::lock;

/// What lies in a range of the host's addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum HostMemory {
    /// An allocation of pinned memory.
    Shared,
    /// The host's pages of a mirrored allocation.
    Mirror,
    /// Memory that the host has had pinned, for this many devices.
    Registered { pins: u32 },
    /// The driver is about to pin or unpin it. The pages that it knows may not be there any more.
    Changing,
}

/// The answer to a request to pin a range.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Claim {
    /// The range is now [`HostMemory::Changing`], and the caller is to register it.
    First,
    /// It is pinned already.
    Joined,
    Refused,
}

/// The end and the kind of each range, by its start. None overlap.
static RANGES: Mutex<BTreeMap<u64, (u64, HostMemory)>> = Mutex::new(BTreeMap::new());

pub(super) fn insert(range: Range<u64>, memory: HostMemory) {
    lock(&RANGES).insert(range.start, (range.end, memory));
}

pub(super) fn remove(start: u64) {
    lock(&RANGES).remove(&start);
}

/// What `range` overlaps, or `None` for ordinary memory.
pub(crate) fn find(range: Range<u64>) -> Option<HostMemory> {
    let ranges = lock(&RANGES);
    let (&start, &(end, memory)) = ranges.range(..range.end).next_back()?;
    let is_inside = start <= range.start && range.end <= end;
    // The driver refuses a copy that is partly in memory that it knows, so that is no better.
    (range.start < end).then_some(if is_inside {
        memory
    } else {
        HostMemory::Changing
    })
}

pub(super) fn claim(range: Range<u64>) -> Claim {
    let mut ranges = lock(&RANGES);
    let last = ranges.range_mut(..range.end).next_back();
    let Some((&start, (end, memory))) = last.filter(|(_, (end, _))| range.start < *end) else {
        ranges.insert(range.start, (range.end, HostMemory::Changing));
        return Claim::First;
    };
    match memory {
        HostMemory::Shared if start <= range.start && range.end <= *end => Claim::Joined,
        HostMemory::Registered { pins } if range == (start..*end) => {
            *pins += 1;
            Claim::Joined
        }
        _ => Claim::Refused,
    }
}

/// Undoes one [`claim`]. Returns true if the caller is to unregister the range, and then remove it.
pub(super) fn leave(start: u64) -> bool {
    let mut ranges = lock(&RANGES);
    let Some((_, memory)) = ranges.get_mut(&start) else {
        return false;
    };
    *memory = match *memory {
        HostMemory::Registered { pins: 1 } => HostMemory::Changing,
        HostMemory::Registered { pins } => HostMemory::Registered { pins: pins - 1 },
        other => other,
    };
    *memory == HostMemory::Changing
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_stays_known_until_its_last_pin_is_undone_and_it_is_unregistered() {
        assert_eq!(claim(100..200), Claim::First);
        assert_eq!(claim(100..200), Claim::Refused);
        insert(100..200, HostMemory::Registered { pins: 1 });
        assert_eq!(claim(100..200), Claim::Joined);
        assert_eq!(claim(150..250), Claim::Refused);

        assert_eq!(find(100..200), Some(HostMemory::Registered { pins: 2 }));
        assert_eq!([find(0..100), find(200..300)], [None, None]);
        for partly in [50..101, 199..250, 50..250] {
            assert_eq!(find(partly), Some(HostMemory::Changing));
        }

        assert_eq!([leave(100), leave(100)], [false, true]);
        assert_eq!(claim(100..200), Claim::Refused);
        remove(100);
        assert_eq!(find(100..200), None);
    }
}
