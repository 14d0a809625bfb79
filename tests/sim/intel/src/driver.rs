//! The kernel driver's ioctls, apart from submission.

use std::collections::{HashMap, VecDeque};
use std::fs::File;
use std::os::fd::IntoRawFd;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use libc::{EAGAIN, EINTR, EINVAL, ENODEV, ENOENT, ENOMEM};

use crate::batch::Engine;
use crate::memory::{Object, PAGE, memory_file};
use crate::mmio::{TIMESTAMP_HERTZ, timestamp};
use crate::profile::{self, Fault, FaultKind, Profile};
use crate::query;
use crate::submit::Submission;
use crate::uapi::{Answer, Argument, context_parameter, ioctl, parameter};
use crate::watchdog::Clock;

/// Room for every object that a test will ever make; the file is sparse.
const FILE_BYTES: u64 = 1 << 44;
const MAP_WRITE_BACK: u64 = 2;
const SCHEDULER_WITH_PREEMPTION: u32 = 7;

#[derive(Default)]
pub struct Context {
    pub engine: Mutex<Engine>,
    pub is_unrecoverable: AtomicBool,
    /// It is not persistent.
    pub ends_with_client: AtomicBool,
    pub is_banned: AtomicBool,
    pub guilty_resets: AtomicU32,
    pub innocent_resets: AtomicU32,
}

/// What the driver keeps for one open file.
pub struct Client {
    pub profile: &'static Profile,
    pub fault: Option<Fault>,
    file: Arc<File>,
    file_used: u64,
    next_name: u32,
    objects: HashMap<u32, Arc<Object>>,
    contexts: HashMap<u32, Arc<Context>>,
    /// The batches that have not ended, of which those up to the serial number `released` may run.
    pub pending: VecDeque<Arc<Submission>>,
    pub released: u64,
    pub submissions: u64,
    /// Those that a fault can strike.
    pub launches: u64,
    /// Nothing, until the GPU has started.
    pub gpu_clock: Option<Clock>,
}

impl Client {
    pub fn new(profile: &'static Profile) -> Self {
        let file = memory_file();
        file.set_len(FILE_BYTES).unwrap();
        Self {
            profile,
            fault: profile::fault(),
            file: Arc::new(file),
            file_used: PAGE,
            next_name: 0,
            objects: HashMap::new(),
            contexts: HashMap::from([(0, Arc::default())]),
            pending: VecDeque::new(),
            released: 0,
            submissions: 0,
            launches: 0,
            gpu_clock: None,
        }
    }

    /// The client maps objects through this, as it would through the real node.
    pub fn new_descriptor(&self) -> i32 {
        self.file.try_clone().unwrap().into_raw_fd()
    }

    pub fn has_fault(&self, kind: FaultKind) -> bool {
        self.fault.is_some_and(|fault| fault.kind == kind)
    }

    fn new_name(&mut self) -> u32 {
        self.next_name += 1;
        self.next_name
    }

    pub fn object(&self, handle: u32) -> Answer<Arc<Object>> {
        self.objects.get(&handle).cloned().ok_or(ENOENT)
    }

    pub fn context(&self, id: u32) -> Answer<Arc<Context>> {
        self.contexts.get(&id).cloned().ok_or(ENOENT)
    }

    /// The serial number of the last unfinished batch that lists the object.
    pub fn last_use(&self, object: &Arc<Object>) -> Option<u64> {
        let last = self
            .pending
            .iter()
            .rfind(|submission| submission.uses(object));
        last.map(|submission| submission.serial)
    }

    /// Under that fault, only every third call of a thread gets through.
    pub fn interrupt(&self) -> Answer {
        thread_local!(static ATTEMPTS: std::cell::Cell<u64> = const { std::cell::Cell::new(0) });
        if !self.has_fault(FaultKind::Interruptions) {
            return Ok(());
        }
        match ATTEMPTS.replace(ATTEMPTS.get() + 1) % 3 {
            0 => Err(EINTR),
            1 => Err(EAGAIN),
            _ => Ok(()),
        }
    }

    /// Answers a request that neither submits nor waits.
    pub fn answer(&mut self, number: u8, argument: &Argument) -> Answer {
        match number {
            ioctl::VERSION => self.version(argument),
            ioctl::GEM_CLOSE => drop(self.objects.remove(&argument.get(0)).ok_or(EINVAL)?),
            _ if self.profile.driver != "i915" => return Err(EINVAL),
            ioctl::GETPARAM => argument
                .element(8, 0, 4)
                .set(0, self.parameter(argument.get(0))?),
            ioctl::GEM_BUSY => {
                let is_busy = self.last_use(&self.object(argument.get(0))?).is_some();
                argument.set(4, u32::from(is_busy));
            }
            ioctl::GEM_CREATE => self.create(argument)?,
            ioctl::GEM_USERPTR => self.adopt_user_memory(argument)?,
            ioctl::GEM_MMAP => self.map_for_old_clients(argument)?,
            ioctl::GEM_MMAP_OFFSET => self.map_offset(argument)?,
            ioctl::GEM_GET_APERTURE => argument.set(0, [4_u64 << 30; 2]),
            ioctl::GEM_CONTEXT_CREATE => {
                let id = self.new_name();
                self.contexts.insert(id, Arc::default());
                argument.set(0, id);
            }
            ioctl::GEM_CONTEXT_DESTROY => {
                drop(self.contexts.remove(&argument.get(0)).ok_or(ENOENT)?)
            }
            ioctl::GEM_CONTEXT_GETPARAM => {
                argument.set(16, self.context_parameter(argument.get(8))?)
            }
            ioctl::GEM_CONTEXT_SETPARAM => self.set_context_parameter(argument)?,
            ioctl::GET_RESET_STATS => {
                let context = self.context(argument.get(0))?;
                argument.set(
                    8,
                    [
                        0,
                        context.guilty_resets.load(SeqCst),
                        context.innocent_resets.load(SeqCst),
                    ],
                );
            }
            // The only register that may be read is a clock.
            ioctl::REG_READ => argument.set(8, timestamp()),
            ioctl::QUERY => query::answer(self.profile, argument),
            ioctl::GEM_VM_CREATE => argument.set(12, self.new_name()),
            ioctl::GEM_VM_DESTROY | ioctl::GEM_SW_FINISH | ioctl::GEM_MADVISE => {}
            _ => return Err(EINVAL),
        }
        Ok(())
    }

    fn version(&self, argument: &Argument) {
        let name = self.profile.driver.as_bytes();
        let room = argument.get::<u64>(16) as usize;
        for (index, byte) in name.iter().take(room).enumerate() {
            argument.element(24, index, 1).set(0, *byte);
        }
        argument.set(0, [1_i32, 6, 0]);
        argument.set(16, name.len() as u64);
        argument.set(32, 0_u64);
        argument.set(48, 0_u64);
    }

    fn parameter(&self, number: u32) -> Answer<u32> {
        let profile = self.profile;
        Ok(match number {
            parameter::CHIPSET_ID => profile.pci_id,
            // The kernel reports softpin on every GPU.
            parameter::HAS_EXECBUF2 | parameter::HAS_WAIT_TIMEOUT | parameter::HAS_EXEC_SOFTPIN => {
                1
            }
            parameter::HAS_LLC => profile.has_shared_cache.into(),
            parameter::HAS_ALIASING_PPGTT => 1 + u32::from(profile.has_full_address_space()),
            parameter::REVISION => profile.revision,
            parameter::SLICE_MASK => 1,
            parameter::SUBSLICE_TOTAL => profile.enabled_subslices().count() as u32,
            parameter::EU_TOTAL => profile.subslices.iter().sum(),
            parameter::MMAP_GTT_VERSION => 4,
            parameter::HAS_SCHEDULER => SCHEDULER_WITH_PREEMPTION,
            parameter::CS_TIMESTAMP_FREQUENCY => TIMESTAMP_HERTZ,
            _ => return Err(EINVAL),
        })
    }

    fn context_parameter(&self, number: u64) -> Answer<u64> {
        match number {
            context_parameter::GTT_SIZE => Ok(1 << self.profile.address_bits),
            context_parameter::VM | context_parameter::PERSISTENCE => Ok(1),
            _ => Err(EINVAL),
        }
    }

    fn set_context_parameter(&self, argument: &Argument) -> Answer {
        let (context, value) = (self.context(argument.get(0))?, argument.get::<u64>(16));
        match argument.get(8) {
            context_parameter::RECOVERABLE => context.is_unrecoverable.store(value == 0, SeqCst),
            context_parameter::PERSISTENCE
                if value == 0 && self.has_fault(FaultKind::NoEngineReset) =>
            {
                return Err(ENODEV);
            }
            context_parameter::PERSISTENCE => context.ends_with_client.store(value == 0, SeqCst),
            ..=context_parameter::LAST => {}
            _ => return Err(EINVAL),
        }
        Ok(())
    }

    fn add(&mut self, object: Object) -> u32 {
        let handle = self.new_name();
        self.objects.insert(handle, Arc::new(object));
        handle
    }

    fn create(&mut self, argument: &Argument) -> Answer {
        let size = argument
            .get::<u64>(0)
            .checked_next_multiple_of(PAGE)
            .filter(|&size| size > 0)
            .ok_or(EINVAL)?;
        let object = Object::in_file(&self.file, self.file_used, size).ok_or(ENOMEM)?;
        self.file_used += size + PAGE;
        argument.set(0, size);
        argument.set(8, self.add(object));
        Ok(())
    }

    fn adopt_user_memory(&mut self, argument: &Argument) -> Answer {
        let (address, size): (u64, u64) = (argument.get(0), argument.get(8));
        if !(address | size).is_multiple_of(PAGE) {
            return Err(EINVAL);
        }
        argument.set(20, self.add(Object::in_user_memory(address, size)));
        Ok(())
    }

    fn map_offset(&self, argument: &Argument) -> Answer {
        if argument.get::<u64>(16) == MAP_WRITE_BACK && !self.profile.has_shared_cache {
            fatal!("a cached mapping is not coherent with a GPU that does not share the cache");
        }
        let object = self.object(argument.get(0))?;
        argument.set(8, object.backing.as_ref().ok_or(ENODEV)?.1);
        Ok(())
    }

    fn map_for_old_clients(&self, argument: &Argument) -> Answer {
        let (file, start) = self
            .object(argument.get(0))?
            .backing
            .clone()
            .ok_or(libc::ENXIO)?;
        let mapping = Object::in_file(&file, start + argument.get::<u64>(8), argument.get(16))
            .ok_or(ENOMEM)?;
        argument.set(24, mapping.host_address());
        // The client unmaps it.
        std::mem::forget(mapping);
        Ok(())
    }
}
