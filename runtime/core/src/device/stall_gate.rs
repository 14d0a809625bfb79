//! Keeps hooks that stall a device apart from kernels that may wait for the host.
//!
//! With `GANTRY_CAN_STALL`, a load or a free holds up every call until the running kernels have
//! ended. If one of those waits for the host in turn, nothing would ever move.

use crate::sync::{Condvar, Mutex, MutexGuard};

type Chore = Box<dyn FnOnce() + Send>;

#[derive(Default)]
pub(crate) struct StallGate {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// Unfinished launches that may wait for the host.
    launches: usize,
    waiting_stalls: usize,
    stalls: usize,
    put_off: Vec<Chore>,
}

/// Keeps stalls out until it is dropped.
pub(crate) struct LaunchPass(&'static StallGate);

struct StallPass<'a>(&'a StallGate);

impl StallGate {
    /// A stall that waits goes first only if no launch is unfinished, since one might wait for this.
    pub(crate) fn admit_launch(&'static self) -> LaunchPass {
        let mut state = self.state.lock();
        while state.stalls > 0 || (state.waiting_stalls > 0 && state.launches == 0) {
            state = self.changed.wait(state);
        }
        state.launches += 1;
        LaunchPass(self)
    }

    /// Runs `stall` once no such launch is unfinished, which may be never.
    pub(crate) fn wait_and_run<T>(&self, stall: impl FnOnce() -> T) -> T {
        let mut state = self.state.lock();
        state.waiting_stalls += 1;
        while state.launches > 0 {
            state = self.changed.wait(state);
        }
        state.waiting_stalls -= 1;
        let _pass = self.admit_stall(state);
        stall()
    }

    /// Runs `chore` now, or leaves it to the thread that sees the last such launch end.
    pub(crate) fn run_or_put_off(&self, chore: impl FnOnce() + Send + 'static) {
        let mut state = self.state.lock();
        if state.launches > 0 {
            return state.put_off.push(Box::new(chore));
        }
        let _pass = self.admit_stall(state);
        chore();
    }

    /// Runs what has been put off, whatever is running. Returns whether there was anything.
    pub(crate) fn catch_up(&self) -> bool {
        self.run_put_off(self.state.lock())
    }

    fn run_put_off(&self, mut state: MutexGuard<'_, State>) -> bool {
        let chores = std::mem::take(&mut state.put_off);
        if chores.is_empty() {
            return false;
        }
        let _pass = self.admit_stall(state);
        chores.into_iter().for_each(|chore| chore());
        true
    }

    fn admit_stall(&self, mut state: MutexGuard<'_, State>) -> StallPass<'_> {
        state.stalls += 1;
        StallPass(self)
    }
}

impl Drop for StallPass<'_> {
    fn drop(&mut self) {
        self.0.state.lock().stalls -= 1;
        self.0.changed.notify_all();
    }
}

impl Drop for LaunchPass {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        state.launches -= 1;
        if state.launches == 0 {
            if state.waiting_stalls > 0 {
                self.0.changed.notify_all();
            }
            self.0.run_put_off(state);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc::channel;

    use super::*;

    #[test]
    fn a_stall_waits_for_every_launch_and_holds_none_of_those_up() {
        let gate: &StallGate = Box::leak(Box::default());
        let (note, notes) = channel();
        let first = gate.admit_launch();
        let in_load = note.clone();
        let loader =
            std::thread::spawn(move || gate.wait_and_run(|| in_load.send("load").unwrap()));
        while gate.state.lock().waiting_stalls == 0 {
            std::thread::yield_now();
        }
        let second = gate.admit_launch();
        drop(first);
        note.send("second launch ends").unwrap();
        drop(second);
        let _third = gate.admit_launch();
        note.send("third launch").unwrap();
        loader.join().unwrap();
        let order = Vec::from_iter(notes.try_iter());
        assert_eq!(order, ["second launch ends", "load", "third launch"]);
    }

    #[test]
    fn a_chore_is_put_off_until_the_last_launch_ends_or_it_is_needed() {
        let gate: &StallGate = Box::leak(Box::default());
        let (note, notes) = channel();
        let free = || {
            let note = note.clone();
            gate.run_or_put_off(move || note.send(()).unwrap());
        };
        let freed = || notes.try_iter().count();
        free();
        assert_eq!(freed(), 1);

        let launch = gate.admit_launch();
        free();
        assert_eq!((freed(), gate.catch_up(), freed()), (0, true, 1));
        free();
        drop(launch);
        assert_eq!((freed(), gate.catch_up()), (1, false));
    }
}
