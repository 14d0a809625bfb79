//! A complete Gantry plugin on the SDK.
//!
//! Its device has memory of its own, and each queue is a thread that runs host code. It serves
//! OpenCL, and OpenMP and OpenACC programs built by clang or gcc.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Condvar, Mutex, PoisonError};

use gantry_sdk::abi::*;
use gantry_sdk::host::LossReporter;
use gantry_sdk::native::{self, Code, Function, GroupLaunch};
use gantry_sdk::{
    Device, DeviceInfo, Error, Global, Image, KernelInfo, Launch, Plugin, Queue, Result, Wait,
    lock, os,
};

gantry_sdk::export_plugin!(WorkerPlugin);

struct WorkerPlugin;

impl Plugin for WorkerPlugin {
    type Device = WorkerDevice;

    /// A real plugin opens its driver here, and says what is missing if it cannot.
    fn init() -> Result<Self> {
        Ok(Self)
    }

    fn device_count(&self) -> u32 {
        1
    }

    fn describe(&self, _index: u32) -> Result<DeviceInfo> {
        let mut info = DeviceInfo::default();
        info.name = "Worker example".into();
        info.vendor = "Gantry".into();
        info.architecture = gantry_sdk::native::ARCHITECTURE.into();
        info.kind = GANTRY_DEVICE_ACCELERATOR;
        info.capabilities =
            GANTRY_CAN_KEEP_ADDRESSES | GANTRY_CAN_RUN_PARTIAL_GROUPS | GANTRY_CAN_FP64;
        info.image_kinds =
            gantry_sdk::native::OBJECT | GANTRY_IMAGE_SHARED_OBJECT | GANTRY_IMAGE_HOST_FUNCTION;
        info.memory_bytes = 1 << 30;
        info.local_memory_bytes = 64 << 10;
        info.max_group_size = 1024;
        Ok(info)
    }

    fn start_device(&'static self, _index: u32, loss: LossReporter) -> Result<WorkerDevice> {
        let is_stopped = AtomicBool::new(false);
        Ok(WorkerDevice { loss, is_stopped })
    }
}

struct WorkerDevice {
    loss: LossReporter,
    is_stopped: AtomicBool,
}

impl Device for WorkerDevice {
    type Module = Code;
    type Kernel = Function;
    type Queue = WorkerQueue;

    fn allocate(&self, _kind: GantryMemoryKind, size: u64) -> Result<u64> {
        let memory = os::allocate(size as usize);
        let memory = memory.ok_or_else(|| Error::out_of_memory("the host is out of memory"))?;
        Ok(memory.as_ptr() as u64)
    }

    unsafe fn free(&self, _kind: GantryMemoryKind, _size: u64, address: u64) -> Result<()> {
        // SAFETY: the address came from `allocate`.
        unsafe { os::free(address as *mut u8) };
        Ok(())
    }

    fn load_image(&self, image: &Image<'_>) -> Result<Code> {
        Code::load(image)
    }

    fn find_kernel(&self, module: &Code, name: &str) -> Result<(Function, KernelInfo)> {
        let function = module.function(name)?;
        let info = match &function {
            Function::Compiled(description) => native::kernel_info(description),
            Function::Foreign { .. } => KernelInfo::default(),
        };
        Ok((function, info))
    }

    fn find_global(&self, module: &Code, name: &str) -> Result<Global> {
        module.symbol(name)
    }

    fn create_queue(&'static self, _timed: bool) -> Result<WorkerQueue> {
        let (operations, incoming) = channel();
        let progress = Arc::new(Progress::default());
        let shared = Arc::clone(&progress);
        os::spawn("worker", move || self.serve(incoming, &shared)).map_err(Error::failed)?;
        Ok(WorkerQueue {
            operations,
            progress,
        })
    }

    fn abandon(&self) -> Result<()> {
        self.is_stopped.store(true, Ordering::Relaxed);
        Ok(())
    }

    fn fini(&self) -> Result<()> {
        self.abandon()
    }
}

impl WorkerDevice {
    /// A queue's thread. It ends when the queue is dropped.
    fn serve(&self, operations: Receiver<Operation>, progress: &Progress) {
        for operation in operations {
            if self.is_stopped.load(Ordering::Relaxed) {
                return;
            }
            if let Err(error) = operation() {
                // Its hook has long returned, so all that is left is to lose the device.
                self.is_stopped.store(true, Ordering::Relaxed);
                return self.loss.report(error);
            }
            *lock(&progress.completed) += 1;
            progress.advanced.notify_all();
        }
    }
}

type Operation = Box<dyn FnOnce() -> Result<()> + Send>;

#[derive(Default)]
struct Progress {
    completed: Mutex<u64>,
    advanced: Condvar,
}

struct WorkerQueue {
    operations: Sender<Operation>,
    progress: Arc<Progress>,
}

impl WorkerQueue {
    fn add(&self, operation: impl FnOnce() -> Result<()> + Send + 'static) -> Result<()> {
        let sent = self.operations.send(Box::new(operation));
        sent.map_err(|_| Error::lost("its thread has ended"))
    }
}

impl Queue for WorkerQueue {
    type Kernel = Function;

    unsafe fn run(&self, kernel: &Function, launch: &Launch<'_>) -> Result<()> {
        match *kernel {
            Function::Compiled(description) => {
                let groups = GroupLaunch::new(&description, launch)?;
                // SAFETY: the host keeps the kernel and its memory until this has completed.
                self.add(move || unsafe { groups.run(0..groups.groups()) })
            }
            Function::Foreign { address, .. } => {
                let words = native::words(launch);
                self.add(move || {
                    // SAFETY: as above.
                    unsafe { native::call_with_words(address, &words) };
                    Ok(())
                })
            }
        }
    }

    unsafe fn copy(&self, copy: &GantryCopy) -> Result<()> {
        let copy = *copy;
        self.add(move || {
            // SAFETY: the host keeps both sides until this has completed.
            unsafe { native::copy_rows(&copy, 0..copy.row_bytes) };
            Ok(())
        })
    }

    fn wait(&self, wait: Wait) -> Result<u64> {
        let Progress {
            completed,
            advanced,
        } = &*self.progress;
        let is_early = |completed: &mut u64| *completed < wait.target;
        let waited = advanced.wait_timeout_while(lock(completed), wait.timeout, is_early);
        Ok(*waited.unwrap_or_else(PoisonError::into_inner).0)
    }
}
