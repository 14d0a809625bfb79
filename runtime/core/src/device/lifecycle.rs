//! A device's states, and the count of its running hooks.
//!
//! Both share one word, so exit can close a device and see whether a hook is still inside without
//! a lock that the hook's thread might hold. The loom models compile this very file.

use std::sync::atomic::Ordering;

use crate::error::{Error, ErrorKind, Result};
use crate::sync::{AtomicUsize, Condvar, Mutex};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    Uninitialised,
    Starting,
    Ready,
    /// Its init failed.
    Absent,
    Lost,
    Finalised,
}

const PHASE_MASK: usize = 7;
const ONE_HOOK: usize = 8;

fn phase_of(word: usize) -> Phase {
    use Phase::*;
    [Uninitialised, Starting, Ready, Absent, Lost, Finalised][word & PHASE_MASK]
}

pub(crate) struct Lifecycle {
    word: AtomicUsize,
    /// Why the device is absent or lost. Its lock is held for every change of phase.
    cause: Mutex<Option<Error>>,
    changed: Condvar,
}

/// Counts as a running hook until dropped.
pub(crate) struct InHook<'a>(&'a Lifecycle);

impl Drop for InHook<'_> {
    fn drop(&mut self) {
        self.0.leave();
    }
}

impl Lifecycle {
    pub(crate) fn new() -> Self {
        Self {
            word: AtomicUsize::new(Phase::Uninitialised as usize),
            cause: Mutex::new(None),
            changed: Condvar::new(),
        }
    }

    pub(crate) fn phase(&self) -> Phase {
        phase_of(self.word.load(Ordering::Acquire))
    }

    /// Whether no hook is running.
    pub(crate) fn is_idle(&self) -> bool {
        self.word.load(Ordering::Acquire) < ONE_HOOK
    }

    /// Runs `init` on the first caller's thread, with no lock held. Later callers wait for it.
    pub(crate) fn start(&self, init: impl FnOnce() -> Result<()>) -> Result<()> {
        if self.phase() == Phase::Ready {
            return Ok(());
        }
        let mut cause = self.cause.lock();
        if self.phase() == Phase::Uninitialised {
            let in_hook = self.count_hook().0;
            self.set_phase(Phase::Starting);
            drop(cause);
            let outcome = init();
            drop(in_hook);
            cause = self.cause.lock();
            if self.phase() == Phase::Starting {
                *cause = outcome.err();
                let started = cause.is_none();
                self.set_phase(if started { Phase::Ready } else { Phase::Absent });
            }
        }
        while self.phase() == Phase::Starting {
            cause = self.changed.wait(cause);
        }
        drop(cause);
        self.check()
    }

    /// Why the device cannot be used, if that is so.
    pub(crate) fn check(&self) -> Result<()> {
        match self.phase() {
            Phase::Uninitialised | Phase::Starting | Phase::Ready => Ok(()),
            Phase::Absent | Phase::Lost | Phase::Finalised => Err(self.refusal()),
        }
    }

    /// Admits one hook, if the device is ready.
    pub(crate) fn enter(&self) -> Result<InHook<'_>> {
        if self.phase() == Phase::Ready
            && let (in_hook, Phase::Ready) = self.count_hook()
        {
            return Ok(in_hook);
        }
        Err(self.refusal())
    }

    /// Ends a hook whose [`InHook`] has been dropped or forgotten.
    pub(crate) fn leave(&self) {
        self.word.fetch_sub(ONE_HOOK, Ordering::Release);
    }

    /// Marks the device lost. Only the first report returns true.
    pub(crate) fn lose(&self, error: Error) -> bool {
        let mut cause = self.cause.lock();
        let is_news = matches!(self.phase(), Phase::Starting | Phase::Ready);
        if is_news {
            *cause = Some(error);
            self.set_phase(Phase::Lost);
        }
        is_news
    }

    /// Admits no further hooks. Returns true, once, if the device was ready and so needs its fini.
    pub(crate) fn close(&self) -> bool {
        let _cause = self.cause.lock();
        let phase = self.phase();
        if !matches!(phase, Phase::Absent | Phase::Lost) {
            self.set_phase(Phase::Finalised);
        }
        phase == Phase::Ready
    }

    /// Counts the fini hook of a closed device, so that the plugin's fini cannot overtake it.
    pub(crate) fn enter_fini(&self) -> InHook<'_> {
        self.count_hook().0
    }

    fn count_hook(&self) -> (InHook<'_>, Phase) {
        let word = self.word.fetch_add(ONE_HOOK, Ordering::AcqRel);
        (InHook(self), phase_of(word))
    }

    fn set_phase(&self, phase: Phase) {
        let difference = self.phase() as usize ^ phase as usize;
        self.word.fetch_xor(difference, Ordering::AcqRel);
        self.changed.notify_all();
    }

    fn refusal(&self) -> Error {
        let cause = self.cause.lock().clone();
        cause.unwrap_or_else(|| Error::new(ErrorKind::ShutDown, "the process is exiting"))
    }
}
