//! Decides whether two accesses race.
//!
//! Barriers order the accesses of one group, and nothing else orders those of two groups, apart from
//! atomics. Those are followed loosely, so that a correct lock is never reported: two accesses count as
//! ordered if the first party has since released anything, and the second has acquired anything.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use bytemuck::Zeroable;

use super::shadow::Zeroed;

/// Who has made an access, and when. Zeros stand for none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Zeroable)]
#[repr(C)]
pub(super) struct Stamp {
    /// The linear id plus one.
    pub group: u32,
    /// The barriers passed.
    pub epoch: u32,
    /// How often the group had released anything.
    pub time: u32,
    pub item: u16,
    pub site: u16,
}

/// The latest plain write to a few bytes.
#[derive(Clone, Copy, Default, Zeroable)]
#[repr(C)]
pub(super) struct LastWrite {
    pub stamp: Stamp,
    /// A hash.
    pub value: u32,
}

/// Two of the reads and atomics since. If any read races with a later write, one of these does.
pub(super) type LastReads = [Stamp; 2];

impl Stamp {
    pub fn exists(self) -> bool {
        self.group != 0
    }

    /// Whether program order or a barrier puts this access before `later`.
    pub fn precedes(self, later: Self) -> bool {
        !self.exists()
            || self.group == later.group && (self.item == later.item || self.epoch != later.epoch)
    }
}

pub(super) fn add_read(reads: &mut LastReads, now: Stamp) {
    let [first, second] = *reads;
    if first.precedes(now) {
        reads[0] = now;
    } else if second.precedes(now) || first.group == second.group && first.group != now.group {
        reads[1] = now;
    }
}

/// What one group or one work-item has done with atomics.
#[derive(Zeroable)]
struct Party {
    /// The group's count of releases, just after this party's latest.
    released: AtomicU32,
    has_acquired: AtomicU32,
}

/// That, for all of a launch.
pub(super) struct Signals {
    groups: Zeroed<Party>,
    items: Zeroed<Party>,
    group_size: usize,
}

impl Signals {
    pub fn new(groups: u64, group_size: u64) -> Option<Self> {
        Some(Self {
            groups: Zeroed::new(groups)?,
            items: Zeroed::new(groups.checked_mul(group_size)?)?,
            group_size: group_size as usize,
        })
    }

    fn group(&self, stamp: Stamp) -> &Party {
        &self.groups[stamp.group as usize - 1]
    }

    fn item(&self, stamp: Stamp) -> &Party {
        &self.items[(stamp.group as usize - 1) * self.group_size + usize::from(stamp.item)]
    }

    pub fn time_of(&self, stamp: Stamp) -> u32 {
        self.group(stamp).released.load(Relaxed)
    }

    /// One thread runs a whole group, so its count needs no atomic update.
    pub fn release(&self, now: Stamp) {
        for party in [self.group(now), self.item(now)] {
            party.released.store(now.time.saturating_add(1), Relaxed);
        }
    }

    pub fn acquire(&self, now: Stamp) {
        for party in [self.group(now), self.item(now)] {
            party.has_acquired.store(1, Relaxed);
        }
    }

    /// A barrier passes on what one work-item has learnt, so between groups the groups count.
    pub fn may_order(&self, earlier: Stamp, now: Stamp) -> bool {
        let party = |stamp| {
            if earlier.group == now.group {
                self.item(stamp)
            } else {
                self.group(stamp)
            }
        };
        party(now).has_acquired.load(Relaxed) != 0
            && party(earlier).released.load(Relaxed) > earlier.time
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), cases: 2000, ..Config::default() })]

        #[test]
        fn two_reads_stand_for_all(steps in prop::collection::vec((1..4u32, 0..3u16, prop::bool::weighted(0.2)), 1..9)) {
            let mut epochs = [0; 4];
            let mut stamps = Vec::new();
            for (group, item, passes_barrier) in steps {
                epochs[group as usize] += u32::from(passes_barrier);
                stamps.push(Stamp { group, item, epoch: epochs[group as usize], ..Stamp::default() });
            }
            let (write, reads) = stamps.split_last().unwrap();
            let mut kept = LastReads::default();
            reads.iter().for_each(|read| add_read(&mut kept, *read));
            let races = |reads: &[Stamp]| reads.iter().any(|read| !read.precedes(*write));
            prop_assert_eq!(races(&kept), races(reads));
        }
    }
}
