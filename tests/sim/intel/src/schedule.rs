//! When batches run: on a thread of their own, and only once the client waits for them. So a
//! missing wait shows as a wrong result.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, Once};
use std::time::Duration;

use crate::batch::Stop;
use crate::driver::Client;
use crate::memory::Object;
use crate::submit::Submission;
use crate::uapi::{Answer, Argument, ioctl};
use crate::watchdog::Clock;

/// How soon a semaphore is read again.
const POLL: Duration = Duration::from_micros(200);

/// One open file of the render node, and the GPU behind it.
pub struct Node {
    client: Mutex<Client>,
    changed: Condvar,
    gpu_thread: Once,
}

impl Node {
    pub fn new(client: Client) -> &'static Self {
        Box::leak(Box::new(Self {
            client: Mutex::new(client),
            changed: Condvar::new(),
            gpu_thread: Once::new(),
        }))
    }

    pub fn ioctl(&'static self, number: u8, argument: &Argument) -> Answer {
        let mut client = self.client.lock().unwrap();
        // The kernel answers this one without sleeping, so no signal can interrupt it.
        if number != ioctl::VERSION {
            client.interrupt()?;
        }
        let (object, timeout) = match number {
            ioctl::GEM_WAIT => {
                let timeout = argument.get::<i64>(8).try_into();
                (
                    client.object(argument.get(0))?,
                    timeout.map_or(Duration::MAX, Duration::from_nanos),
                )
            }
            ioctl::GEM_SET_DOMAIN if client.object(argument.get(0))?.lacks_pages => {
                return Err(libc::EFAULT);
            }
            ioctl::GEM_SET_DOMAIN => (client.object(argument.get(0))?, Duration::MAX),
            ioctl::GEM_EXECBUFFER2 => {
                let batch = client.submit(argument)?;
                // Intel's driver keeps its batches in its own memory, and watches that instead of waiting.
                if batch.backing.is_none() {
                    let serial = client.submissions;
                    self.release(&mut client, serial);
                }
                return Ok(());
            }
            _ => return client.answer(number, argument),
        };
        self.wait(client, &object, timeout)
    }

    /// Lets the batches up to `serial` run.
    fn release(&'static self, client: &mut Client, serial: u64) {
        client.released = client.released.max(serial);
        self.gpu_thread
            .call_once(|| drop(std::thread::spawn(|| self.run_batches())));
        self.changed.notify_all();
    }

    /// Like the real one, this never reports a hang.
    fn wait(
        &'static self,
        mut client: MutexGuard<'_, Client>,
        object: &Arc<Object>,
        timeout: Duration,
    ) -> Answer {
        let Some(awaited) = client.last_use(object) else {
            return Ok(());
        };
        self.release(&mut client, awaited);
        let is_running =
            |client: &mut Client| client.pending.iter().any(|batch| batch.serial == awaited);
        let (_client, outcome) = self
            .changed
            .wait_timeout_while(client, timeout, is_running)
            .unwrap();
        if outcome.timed_out() {
            Err(libc::ETIME)
        } else {
            Ok(())
        }
    }

    fn run_batches(&self) {
        let clock = Clock::of_this_thread();
        self.client.lock().unwrap().gpu_clock = Some(clock);
        loop {
            let is_idle = |client: &mut Client| client.runnable().is_empty();
            let client = self
                .changed
                .wait_while(self.client.lock().unwrap(), is_idle)
                .unwrap();
            let (runnable, profile) = (client.runnable(), client.profile);
            drop(client);
            // A batch that waits at a semaphore gives way to those of other contexts.
            let ended = runnable.into_iter().find(|submission| {
                // Otherwise only this thread would end, and the client would wait for ever.
                let stop = catch_unwind(AssertUnwindSafe(|| submission.run(profile, clock)));
                stop.unwrap_or_else(|_| fatal!("the command streamer panicked"))
                    != Stop::AtSemaphore
            });
            let Some(ended) = ended else {
                std::thread::sleep(POLL);
                continue;
            };
            let mut client = self.client.lock().unwrap();
            client.pending.retain(|batch| batch.serial != ended.serial);
            self.changed.notify_all();
        }
    }
}

impl Client {
    /// The oldest batch of each context, if it has been released.
    fn runnable(&self) -> Vec<Arc<Submission>> {
        let mut oldest: Vec<Arc<Submission>> = Vec::new();
        for batch in self
            .pending
            .iter()
            .take_while(|batch| batch.serial <= self.released)
        {
            if !oldest.iter().any(|earlier| earlier.shares_context(batch)) {
                oldest.push(Arc::clone(batch));
            }
        }
        oldest
    }
}
