//! Keeps background loads of code apart from kernels that may wait for the host.
//!
//! A driver may hold up every call while it waits for running kernels before a load. If one of
//! those waits for the host in turn, nothing would ever move.

use crate::sync::{Condvar, Mutex};

#[derive(Default)]
pub(crate) struct LoadGate {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// Unfinished launches that may wait for the host.
    launches: usize,
    waiting_loads: usize,
    loads: usize,
}

/// Keeps loads out until it is dropped.
pub(crate) struct LaunchPass(&'static LoadGate);

struct LoadPass<'a>(&'a LoadGate);

impl LoadGate {
    /// A load that waits goes first only if no launch is unfinished, since one might wait for this.
    pub(crate) fn admit_launch(&'static self) -> LaunchPass {
        let mut state = self.state.lock();
        while state.loads > 0 || (state.waiting_loads > 0 && state.launches == 0) {
            state = self.changed.wait(state);
        }
        state.launches += 1;
        LaunchPass(self)
    }

    /// Runs `load` once no such launch is unfinished, which may be never.
    pub(crate) fn load<T>(&self, load: impl FnOnce() -> T) -> T {
        let mut state = self.state.lock();
        state.waiting_loads += 1;
        while state.launches > 0 {
            state = self.changed.wait(state);
        }
        state.waiting_loads -= 1;
        state.loads += 1;
        drop(state);
        let _pass = LoadPass(self);
        load()
    }
}

impl Drop for LoadPass<'_> {
    fn drop(&mut self) {
        self.0.state.lock().loads -= 1;
        self.0.changed.notify_all();
    }
}

impl Drop for LaunchPass {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        state.launches -= 1;
        if state.launches == 0 && state.waiting_loads > 0 {
            self.0.changed.notify_all();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc::channel;

    use super::*;

    #[test]
    fn a_load_waits_for_every_launch_and_holds_none_of_those_up() {
        let gate: &LoadGate = Box::leak(Box::default());
        let (note, notes) = channel();
        let first = gate.admit_launch();
        let in_load = note.clone();
        let loader = std::thread::spawn(move || gate.load(|| in_load.send("load").unwrap()));
        while gate.state.lock().waiting_loads == 0 {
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
}
