//! When batches run: on a thread of their own, and only once the client waits for them. So a
//! missing wait shows as a wrong result.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, Once};
use std::time::Duration;

use crate::driver::Client;
use crate::memory::Object;
use crate::uapi::{Answer, Argument, ioctl};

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
            ioctl::GEM_SET_DOMAIN => (client.object(argument.get(0))?, Duration::MAX),
            ioctl::GEM_EXECBUFFER2 => {
                let batch = client.submit(argument)?;
                // Intel's driver keeps its batches in its own memory, and watches that instead of waiting.
                if batch.backing.is_some() {
                    return Ok(());
                }
                (batch, Duration::MAX)
            }
            _ => return client.answer(number, argument),
        };
        self.wait(client, &object, timeout)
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
        client.released = client.released.max(awaited);
        self.gpu_thread
            .call_once(|| drop(std::thread::spawn(|| self.run_batches())));
        self.changed.notify_all();
        let is_running = |client: &mut Client| {
            client
                .pending
                .front()
                .is_some_and(|next| next.serial <= awaited)
        };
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
        loop {
            let is_idle = |client: &mut Client| {
                client
                    .pending
                    .front()
                    .is_none_or(|next| next.serial > client.released)
            };
            let client = self
                .changed
                .wait_while(self.client.lock().unwrap(), is_idle)
                .unwrap();
            let (submission, profile) = (Arc::clone(&client.pending[0]), client.profile);
            drop(client);
            // Otherwise only this thread would end, and the client would wait for ever.
            if catch_unwind(AssertUnwindSafe(|| submission.run(profile))).is_err() {
                fatal!("the command streamer panicked");
            }
            self.client.lock().unwrap().pending.pop_front();
            self.changed.notify_all();
        }
    }
}
