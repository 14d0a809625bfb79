//! Finds the fastest of a kernel's versions by timing the application's own launches.

use std::collections::VecDeque;

/// The order of a duel's launches. Each side gets an odd and an even one, since programs often
/// alternate between two kinds of launch; and work that grows or shrinks favours the champion.
const ROUND: [Side; 4] = [
    Side::Champion,
    Side::Challenger,
    Side::Challenger,
    Side::Champion,
];
/// For each round, the ratios of the best costs within which the challenger has neither won nor lost.
const UNDECIDED: [(f64, f64); 2] = [(0.85, 1.1), (0.98, 0.98)];

/// A challenger that takes this many times as long loses without finishing its round.
const HOPELESS: f64 = 2.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Side {
    Champion,
    Challenger,
}

pub(super) struct Contest<Version> {
    champion: Version,
    challengers: VecDeque<Version>,
    duel: Duel,
}

#[derive(Default)]
struct Duel {
    launched: usize,
    costs: Vec<(Side, f64)>,
}

impl<Version> Contest<Version> {
    pub(super) fn new(champion: Version) -> Self {
        Self {
            champion,
            challengers: VecDeque::new(),
            duel: Duel::default(),
        }
    }

    pub(super) fn champion(&self) -> &Version {
        &self.champion
    }

    pub(super) fn enter(&mut self, challenger: Version) {
        self.challengers.push_back(challenger);
    }

    /// The version for the next launch, and its side if that launch is to be timed.
    pub(super) fn peek(&self) -> (&Version, Option<Side>) {
        let round = self.duel.costs.len() / ROUND.len();
        let side = ROUND.get(self.duel.launched - round * ROUND.len());
        match (self.challengers.front(), side) {
            (Some(challenger), Some(Side::Challenger)) => (challenger, side.copied()),
            (Some(_), _) => (&self.champion, side.copied()),
            (None, _) => (&self.champion, None),
        }
    }

    /// Notes that the timed launch which [`Self::peek`] asked for takes place.
    pub(super) fn note_launch(&mut self) {
        self.duel.launched += 1;
    }

    /// Notes the cost of a timed launch. If that ends a duel, returns the loser, and the winner's
    /// cost over the loser's.
    pub(super) fn record(&mut self, side: Side, cost: f64) -> Option<(Version, f64)> {
        let costs = &mut self.duel.costs;
        costs.push((side, cost));
        let best = |wanted: Side| {
            let own = costs.iter().filter(|(side, _)| *side == wanted);
            own.map(|(_, cost)| *cost).fold(f64::INFINITY, f64::min)
        };
        let ratio = best(Side::Challenger) / best(Side::Champion);
        let (low, high) = match costs.len() {
            count if count < self.duel.launched => return None,
            count if count.is_multiple_of(ROUND.len()) => UNDECIDED[count / ROUND.len() - 1],
            1 => return None,
            _ => (0.0, HOPELESS),
        };
        if (low..high).contains(&ratio) {
            return None;
        }
        self.duel = Duel::default();
        let challenger = self.challengers.pop_front()?;
        Some(match ratio < low {
            true => (std::mem::replace(&mut self.champion, challenger), ratio),
            false => (challenger, ratio.recip()),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The winner among versions that are their own speed factors, and the launches that were timed.
    /// Results arrive in bursts, as when a program waits only now and then.
    fn hold(versions: &[f64], work: impl Fn(usize) -> f64) -> (f64, usize) {
        let mut contest = Contest::new(1.0);
        versions.iter().for_each(|&version| contest.enter(version));
        let (mut pending, mut timed) = (Vec::new(), 0);
        for launch in 0..200 {
            if let (&version, Some(side)) = contest.peek() {
                contest.note_launch();
                pending.push((side, version * work(launch)));
                timed += 1;
            }
            for (side, cost) in pending.extract_if(.., |_| launch % 7 == 6) {
                contest.record(side, cost);
            }
        }
        (*contest.champion(), timed)
    }

    #[test]
    fn the_fastest_version_wins_and_timing_ends() {
        assert_eq!(hold(&[1.5, 0.5, 0.46, 0.7], |_| 1.0), (0.46, 20));
        assert_eq!(hold(&[0.99], |_| 1.0), (1.0, 8));
    }

    #[test]
    fn a_hopeless_version_runs_once() {
        let mut contest = Contest::new("good");
        contest.enter("bad");
        let losers = [1.0, 9.0].map(|cost| {
            let side = contest.peek().1.unwrap();
            contest.note_launch();
            contest.record(side, cost).map(|(loser, _)| loser)
        });
        assert_eq!(
            (losers, contest.peek()),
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
            assert_eq!(hold(&[1.05, 1.5], work).0, 1.0);
        }
    }
}
