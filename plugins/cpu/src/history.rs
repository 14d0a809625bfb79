//! What a kernel's launches have shown: what it costs, and which of its two entries is faster.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use gantry_sdk::lock;

/// The launches of a trial. Scalar ones fall on an odd and an even number, since programs often
/// alternate between two kinds of launch.
const TRIAL: [Entry; 6] = [
    Entry::Vector,
    Entry::Scalar,
    Entry::Vector,
    Entry::Vector,
    Entry::Scalar,
    Entry::Vector,
];
/// The first launches pay for page faults and cold caches.
const FIRST_PAUSE: u64 = 3;
const PAUSE_GROWTH: u64 = 6;
const LONGEST_PAUSE: u64 = 1024;
/// Scalar code wins if each of its launches takes less than this share of each vector one's time.
const WINNING_PERCENT: u64 = 90;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Entry {
    #[default]
    Vector,
    Scalar,
}

#[derive(Default)]
pub(crate) struct History {
    /// The last launch's time for each work-item, in picoseconds. Zero if there was none.
    cost: AtomicU64,
    contest: Mutex<Contest>,
}

impl History {
    /// How long one thread would take over this many work-items, in nanoseconds.
    pub(crate) fn estimate(&self, items: u64) -> Option<u64> {
        let cost = self.cost.load(Ordering::Relaxed);
        (cost != 0).then(|| cost.saturating_mul(items) / 1000)
    }

    /// Which of two rival entries the next launch should take.
    pub(crate) fn choose(&self) -> Entry {
        lock(&self.contest).next()
    }

    /// Notes the time that all threads spent on a launch, and its entry if that was chosen here.
    pub(crate) fn record(&self, chosen: Option<Entry>, items: u64, nanoseconds: u64) {
        let cost = (nanoseconds.saturating_mul(1000) / items).max(1);
        self.cost.store(cost, Ordering::Relaxed);
        if let Some(entry) = chosen {
            lock(&self.contest).record(entry, cost);
        }
    }
}

/// Trials of both entries, with ever longer pauses in which the winner runs.
struct Contest {
    winner: Entry,
    pause: u64,
    left_of_pause: u64,
    /// The costs of the launches of this trial so far.
    costs: Vec<u64>,
}

impl Default for Contest {
    fn default() -> Self {
        Self {
            winner: Entry::Vector,
            pause: FIRST_PAUSE,
            left_of_pause: FIRST_PAUSE,
            costs: Vec::new(),
        }
    }
}

impl Contest {
    fn next(&self) -> Entry {
        match self.left_of_pause {
            0 => TRIAL[self.costs.len()],
            _ => self.winner,
        }
    }

    fn record(&mut self, entry: Entry, cost: u64) {
        // Launches from several queues may overlap.
        if entry != self.next() {
            return;
        }
        if self.left_of_pause > 0 {
            self.left_of_pause -= 1;
            return;
        }
        self.costs.push(cost);
        if !self.may_scalar_win() {
            self.conclude(Entry::Vector);
        } else if self.costs.len() == TRIAL.len() {
            self.conclude(Entry::Scalar);
        }
    }

    fn may_scalar_win(&self) -> bool {
        let costs_of = |wanted: Entry| {
            let launches = TRIAL.iter().zip(&self.costs);
            launches.filter_map(move |(entry, cost)| (*entry == wanted).then_some(*cost))
        };
        let slowest_scalar = costs_of(Entry::Scalar).max().unwrap_or(0);
        costs_of(Entry::Vector)
            .all(|cost| slowest_scalar.saturating_mul(100) / cost < WINNING_PERCENT)
    }

    fn conclude(&mut self, winner: Entry) {
        // A change of winner may be noise, so it is checked again soon.
        self.pause = if winner == self.winner {
            (self.pause * PAUSE_GROWTH).min(LONGEST_PAUSE)
        } else {
            FIRST_PAUSE * PAUSE_GROWTH
        };
        (self.winner, self.left_of_pause) = (winner, self.pause);
        self.costs.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::{Entry, History};

    /// How many of 5000 launches take the scalar entry.
    fn scalar_launches(time: impl Fn(u64, Entry) -> u64) -> usize {
        let history = History::default();
        let launch = |number: &u64| {
            let entry = history.choose();
            history.record(Some(entry), 1000, time(*number, entry));
            entry == Entry::Scalar
        };
        (0..5000).filter(launch).count()
    }

    #[test]
    fn the_faster_entry_gets_nearly_every_launch() {
        let with_scalar = |time| move |_, entry| if entry == Entry::Scalar { time } else { 100 };
        assert!(scalar_launches(with_scalar(50)) > 4950);
        assert!(scalar_launches(with_scalar(95)) < 10);
        assert!(scalar_launches(with_scalar(400)) < 10);
    }

    #[test]
    fn launches_that_alternate_or_shrink_do_not_favour_slower_scalar_code() {
        let factor = |entry| if entry == Entry::Scalar { 2 } else { 1 };
        for phase in 0..2 {
            let alternating =
                |number: u64, entry| [10, 1000][(number + phase) as usize % 2] * factor(entry);
            assert!(scalar_launches(alternating) < 20);
        }
        assert!(
            scalar_launches(|number, entry| 1_000_000_000 / (number + 1).pow(2) * factor(entry))
                < 20
        );
    }

    #[test]
    fn the_choice_follows_the_data() {
        let time = |number, entry| {
            if (entry == Entry::Scalar) == (number < 1000) {
                50
            } else {
                100
            }
        };
        assert!((950..2100).contains(&scalar_launches(time)));
    }
}
