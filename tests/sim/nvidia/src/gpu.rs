//! A GPU with its primary context, and the stalls in which it waits to be idle.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Condvar, LazyLock, Mutex, OnceLock};

use crate::counters;
use crate::settings::SETTINGS;
use crate::status::{Result, Status};

pub const MAX_BLOCK_THREADS: u32 = 1024;
pub const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
pub const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65535, 65535];
pub const SHARED_BYTES: u64 = 48 << 10;
pub const MAX_STACK_BYTES: u64 = 512 << 10;
pub const WARP_SIZE: u32 = 32;
const FIRST_STACK_BYTES: u64 = 1024;

pub static GPUS: LazyLock<Vec<Gpu>> =
    LazyLock::new(|| (0..SETTINGS.devices).map(Gpu::new).collect());

pub struct Gpu {
    pub index: usize,
    pub is_retained: AtomicBool,
    pub allocated_bytes: AtomicU64,
    /// The stack that the context has set aside for each thread.
    pub stack_bytes: AtomicU64,
    /// For each GPU, whether this one may use its memory.
    peers: Vec<AtomicBool>,
    /// After a kernel's fault, every call in the context gives this.
    fault: OnceLock<Status>,
    load: Mutex<Load>,
    changed: Condvar,
}

#[derive(Default)]
struct Load {
    /// Operations in all of the GPU's streams.
    unfinished: u64,
    is_stalled: bool,
}

impl PartialEq for Gpu {
    fn eq(&self, other: &Self) -> bool {
        self.index == other.index
    }
}

impl Gpu {
    fn new(index: usize) -> Self {
        Self {
            index,
            is_retained: AtomicBool::new(false),
            allocated_bytes: AtomicU64::new(0),
            stack_bytes: AtomicU64::new(FIRST_STACK_BYTES),
            peers: (0..SETTINGS.devices).map(|_| false.into()).collect(),
            fault: OnceLock::new(),
            load: Mutex::default(),
            changed: Condvar::new(),
        }
    }

    pub fn health(&self) -> Result {
        self.fault.get().map_or(Ok(()), |&status| Err(status))
    }

    pub fn fail(&self, status: Status) {
        self.fault.get_or_init(|| status);
    }

    /// Begins a call, which waits while another thread is in a stall.
    pub fn enter(&self) -> Result {
        let load = self.load.lock().unwrap();
        counters::HELD_UP_CALLS.add(load.is_stalled.into());
        drop(self.changed.wait_while(load, |load| load.is_stalled));
        self.health()
    }

    /// Waits until the GPU is idle, and holds up other threads' calls meanwhile.
    pub fn stall(&self) -> Result {
        let load = self.load.lock().unwrap();
        let mut load = self.changed.wait_while(load, |it| it.is_stalled).unwrap();
        load.is_stalled = true;
        counters::STALLS.add(1);
        counters::STALLS_BEHIND_WORK.add((load.unfinished > 0).into());
        let idle = self.changed.wait_while(load, |it| it.unfinished > 0);
        idle.unwrap().is_stalled = false;
        self.changed.notify_all();
        self.health()
    }

    pub fn add_work(&self) {
        self.load.lock().unwrap().unfinished += 1;
    }

    pub fn end_work(&self) {
        let mut load = self.load.lock().unwrap();
        load.unfinished -= 1;
        if load.is_stalled {
            self.changed.notify_all();
        }
    }

    pub fn can_reach(&self, peer: &Self) -> bool {
        SETTINGS.has_peers && self != peer
    }

    pub fn enable_peer(&self, peer: &Self) -> Result {
        if !self.can_reach(peer) {
            return Err(Status::PEER_ACCESS_UNSUPPORTED);
        }
        if self.peers[peer.index].swap(true, Ordering::Relaxed) {
            return Err(Status::PEER_ACCESS_ALREADY_ENABLED);
        }
        Ok(())
    }

    pub fn require_access_to(&self, owner: &Self) {
        if self != owner && !self.peers[owner.index].load(Ordering::Relaxed) {
            let (user, owner) = (self.index, owner.index);
            stop!("GPU {user} uses memory of GPU {owner}, but peer access was not enabled");
        }
    }

    /// Stops unless `what`, which belongs to `owner`, is of this context.
    pub fn require_own(&self, what: &str, owner: &Self) {
        if self != owner {
            let (current, owner) = (self.index, owner.index);
            stop!("the {what} is of another context: GPU {owner}'s, not GPU {current}'s");
        }
    }
}
