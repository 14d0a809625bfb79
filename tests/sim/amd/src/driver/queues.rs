//! The queues of all engines. A thread serves each, and sees memory as its GPU does.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::c_int;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Duration;

use super::{MAX_GPUS, events};
use crate::isa::Halt;

const MAX_QUEUES: u32 = 128;

type Worker = (Arc<AtomicBool>, JoinHandle<()>);
static WORKERS: Mutex<BTreeMap<u32, Worker>> = Mutex::new(BTreeMap::new());
/// After a page fault, the driver takes all of the process's queues off that GPU for good.
static IS_EVICTED: [AtomicBool; MAX_GPUS] = [const { AtomicBool::new(false) }; MAX_GPUS];

thread_local! {
    static GPU: Cell<usize> = const { Cell::new(0) };
}

/// The GPU whose queue this thread serves.
pub fn current_gpu() -> usize {
    GPU.get()
}

/// What the thread of a queue knows of the driver.
pub struct Life {
    pub is_destroyed: Arc<AtomicBool>,
}

impl Life {
    pub fn wait_until(&self, condition: impl Fn() -> bool) -> Result<(), Halt> {
        let mut pause = Duration::from_micros(10);
        while IS_EVICTED[current_gpu()].load(Relaxed) || !condition() {
            if self.is_destroyed.load(Relaxed) {
                return Err(Halt::Destroyed);
            }
            std::thread::sleep(pause);
            pause = (pause + pause / 8).min(Duration::from_millis(5));
        }
        Ok(())
    }
}

pub fn page_fault(address: u64) {
    IS_EVICTED[current_gpu()].store(true, Relaxed);
    events::raise_page_fault(current_gpu(), address);
}

pub fn create(gpu: usize, serve: impl FnOnce(Life) + Send + 'static) -> Result<u32, c_int> {
    let mut workers = WORKERS.lock().unwrap();
    let id = (0..MAX_QUEUES)
        .find(|id| !workers.contains_key(id))
        .ok_or(libc::ENOMEM)?;
    let is_destroyed = Arc::new(AtomicBool::new(false));
    let life = Life {
        is_destroyed: Arc::clone(&is_destroyed),
    };
    let run = move || {
        GPU.set(gpu);
        if std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| serve(life))).is_err() {
            stop!("a queue's thread panicked");
        }
    };
    workers.insert(id, (is_destroyed, std::thread::spawn(run)));
    Ok(id)
}

pub fn destroy(id: u32) -> Result<(), c_int> {
    let mut workers = WORKERS.lock().unwrap();
    let (is_destroyed, thread) = workers.remove(&id).ok_or(libc::EINVAL)?;
    is_destroyed.store(true, Relaxed);
    thread.join().map_err(|_| libc::EIO)
}
