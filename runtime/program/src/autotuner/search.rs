//! Finds the fastest of a kernel's versions by timing the application's own launches.

use std::collections::VecDeque;

/// The order of a trial's launches. Each side gets an odd and an even one, since programs often
/// alternate between two kinds of launch; and work that grows or shrinks favours the best so far.
const ROUND: [Side; 4] = [Side::Best, Side::Candidate, Side::Candidate, Side::Best];
/// For each round, the ratios of the lowest costs within which the candidate has neither won nor lost.
const UNDECIDED: [(f64, f64); 2] = [(0.85, 1.1), (0.98, 0.98)];

/// A candidate that takes this many times as long loses without finishing its round.
const HOPELESS: f64 = 2.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Side {
    Best,
    Candidate,
}

pub(super) struct Search<Version> {
    best: Version,
    candidates: VecDeque<Version>,
    trial: Trial,
}

#[derive(Default)]
struct Trial {
    launched: usize,
    costs: Vec<(Side, f64)>,
}

impl<Version> Search<Version> {
    pub(super) fn new(best: Version) -> Self {
        Self {
            best,
            candidates: VecDeque::new(),
            trial: Trial::default(),
        }
    }

    pub(super) fn best(&self) -> &Version {
        &self.best
    }

    /// Whether every candidate has had its trial.
    pub(super) fn is_idle(&self) -> bool {
        self.candidates.is_empty()
    }

    pub(super) fn enter(&mut self, candidate: Version) {
        self.candidates.push_back(candidate);
    }

    /// The version for the next launch, and its side if that launch is to be timed.
    pub(super) fn peek(&self) -> (&Version, Option<Side>) {
        let round = self.trial.costs.len() / ROUND.len();
        let side = ROUND.get(self.trial.launched - round * ROUND.len());
        match (self.candidates.front(), side) {
            (Some(candidate), Some(Side::Candidate)) => (candidate, side.copied()),
            (Some(_), _) => (&self.best, side.copied()),
            (None, _) => (&self.best, None),
        }
    }

    /// Notes that the timed launch which [`Self::peek`] asked for takes place.
    pub(super) fn note_launch(&mut self) {
        self.trial.launched += 1;
    }

    /// Notes the cost of a timed launch. If that ends a trial, returns the loser, and the winner's
    /// cost over the loser's.
    pub(super) fn record(&mut self, side: Side, cost: f64) -> Option<(Version, f64)> {
        let costs = &mut self.trial.costs;
        costs.push((side, cost));
        let lowest = |wanted: Side| {
            let own = costs.iter().filter(|(side, _)| *side == wanted);
            own.map(|(_, cost)| *cost).fold(f64::INFINITY, f64::min)
        };
        let ratio = lowest(Side::Candidate) / lowest(Side::Best);
        let (low, high) = match costs.len() {
            count if count < self.trial.launched => return None,
            count if count.is_multiple_of(ROUND.len()) => UNDECIDED[count / ROUND.len() - 1],
            1 => return None,
            _ => (0.0, HOPELESS),
        };
        if (low..high).contains(&ratio) {
            return None;
        }
        self.trial = Trial::default();
        let candidate = self.candidates.pop_front()?;
        Some(if ratio < low {
            (std::mem::replace(&mut self.best, candidate), ratio)
        } else {
            (candidate, ratio.recip())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The winner among versions that are their own speed factors, and the launches that were timed.
    /// Results arrive in bursts, as when a program waits only now and then.
    fn search(versions: &[f64], work: impl Fn(usize) -> f64) -> (f64, usize) {
        let mut search = Search::new(1.0);
        versions.iter().for_each(|&version| search.enter(version));
        let (mut pending, mut timed) = (Vec::new(), 0);
        for launch in 0..200 {
            if let (&version, Some(side)) = search.peek() {
                search.note_launch();
                pending.push((side, version * work(launch)));
                timed += 1;
            }
            for (side, cost) in pending.extract_if(.., |_| launch % 7 == 6) {
                search.record(side, cost);
            }
        }
        (*search.best(), timed)
    }

    #[test]
    fn the_fastest_version_wins_and_timing_ends() {
        assert_eq!(search(&[1.5, 0.5, 0.46, 0.7], |_| 1.0), (0.46, 20));
        assert_eq!(search(&[0.99], |_| 1.0), (1.0, 8));
    }

    #[test]
    fn a_hopeless_version_runs_once() {
        let mut search = Search::new("good");
        search.enter("bad");
        let losers = [1.0, 9.0].map(|cost| {
            let side = search.peek().1.unwrap();
            search.note_launch();
            search.record(side, cost).map(|(loser, _)| loser)
        });
        assert_eq!(
            (losers, search.peek()),
            ([None, Some("bad")], (&"good", None))
        );
    }

    #[test]
    fn launches_that_alternate_grow_or_shrink_do_not_favour_a_slower_version() {
        let patterns: [fn(usize) -> f64; 4] = [
            |launch| [1.0, 100.0][launch % 2],
            |launch| [100.0, 1.0][launch % 2],
            |launch| (launch + 1).pow(2) as f64,
            |launch| 1.0 / (launch + 1).pow(2) as f64,
        ];
        for work in patterns {
            assert_eq!(search(&[1.05, 1.5], work).0, 1.0);
        }
    }
}
