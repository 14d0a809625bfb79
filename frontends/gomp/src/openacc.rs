//! libgomp's hooks for OpenACC. Their safety rests on libgomp passing what its plugin interface
//! prescribes.

use std::cell::Cell;
use std::ffi::{CString, c_int, c_uint, c_void};
use std::sync::Mutex;

use gantry_core::abi::*;
use gantry_core::{Allocation, Command, Interop, MemoryKind, Operation, Result};

use crate::async_queue::AsyncQueue;
use crate::failure::{or_end_process, refusal, reporting};
use crate::offload_target::Prepared;
use crate::profiling::Launching;
use crate::target::Target;
use crate::{libgomp, lock, sanitizer, slot};

const PROPERTY_MEMORY: c_int = 1;
const PROPERTY_NAME: c_int = 0x10001;
const PROPERTY_VENDOR: c_int = 0x10002;
const PROPERTY_DRIVER: c_int = 0x10003;

thread_local! {
    /// The device that this thread has attached itself to. A synchronous launch does not say.
    static CURRENT_DEVICE: Cell<c_int> = const { Cell::new(0) };
}

pub(crate) fn find<const SLOT: usize>(name: &str) -> *const c_void {
    match name.trim_start_matches("openacc_") {
        "exec" => exec::<SLOT> as _,
        "create_thread_data" => create_thread_data::<SLOT> as _,
        "destroy_thread_data" => destroy_thread_data as _,
        "get_property" => get_property::<SLOT> as _,
        "async_construct" => construct::<SLOT> as _,
        "async_destruct" => destruct as _,
        "async_test" => test as _,
        "async_synchronize" => synchronize as _,
        "async_serialize" => serialize as _,
        "async_queue_callback" => queue_callback as _,
        "async_exec" => async_exec as _,
        "async_host2dev" => copy::<GANTRY_COPY_TO_DEVICE> as _,
        "async_dev2host" => copy::<GANTRY_COPY_TO_HOST> as _,
        "async_dev2dev" => copy::<GANTRY_COPY_ON_DEVICE> as _,
        _ => std::ptr::null(),
    }
}

pub(crate) fn current_device() -> c_int {
    CURRENT_DEVICE.get()
}

extern "C" fn create_thread_data<const SLOT: usize>(device: c_int) -> *mut c_void {
    CURRENT_DEVICE.set(device);
    reporting("choosing a device", || {
        let interop = slot::target(SLOT, device)?.device.interop();
        interop.map_or(Ok(()), Interop::make_current)
    });
    std::ptr::null_mut()
}

extern "C" fn destroy_thread_data(_data: *mut c_void) {}

/// A number or a C string, by property. Zero stands for one that is not known.
extern "C" fn get_property<const SLOT: usize>(device: c_int, property: c_int) -> usize {
    static STRINGS: Mutex<Vec<CString>> = Mutex::new(Vec::new());
    let Ok(info) = slot::target(SLOT, device).map(|target| target.device.info()) else {
        return 0;
    };
    let text = match property {
        PROPERTY_MEMORY => return info.memory_bytes as usize,
        PROPERTY_NAME => &info.name,
        PROPERTY_VENDOR => &info.vendor,
        PROPERTY_DRIVER => &info.driver_version,
        _ => return 0,
    };
    let (text, mut strings) = (
        CString::new(text.as_str()).unwrap_or_default(),
        lock(&STRINGS),
    );
    let index = strings
        .iter()
        .position(|known| *known == text)
        .unwrap_or_else(|| {
            strings.push(text);
            strings.len() - 1
        });
    strings[index].as_ptr() as usize
}

/// A region as libgomp describes it.
struct Region {
    function: u64,
    count: usize,
    host: *const u64,
    device: *const u64,
    shape: *const [c_uint; 3],
}

impl Region {
    /// The launch, and the table of addresses that it reads.
    unsafe fn prepare(&self, target: &Target) -> Result<(Prepared, Option<Allocation>)> {
        if target.shares_memory && self.count > 0 {
            return Err(refusal(format_args!(
                "{} shares the host's memory, for which the program must be started by `gantry \
                 run`, and its libraries be opened without RTLD_DEEPBIND",
                target.device
            )));
        }
        // SAFETY: see the module's comment.
        unsafe {
            // From GCC 13 on, libgomp has put the table on the device itself.
            let mut table = None;
            if libgomp::get().version == 1 && self.count > 0 {
                // A value that is passed as it is has no device address.
                let address = |index| match *self.device.add(index) {
                    0 => *self.host.add(index),
                    address => address,
                };
                let bytes: Vec<u8> = (0..self.count)
                    .flat_map(|it| address(it).to_ne_bytes())
                    .collect();
                let memory =
                    Allocation::new(target.device, MemoryKind::Device, bytes.len() as u64)?;
                target.device.write(memory.address(), &bytes)?;
                table = Some(memory);
            }
            let variables = match &table {
                _ if target.shares_memory => self.host as u64,
                Some(table) => table.address(),
                None => self.device as u64,
            };
            Ok((
                target
                    .offload_target
                    .openacc(target, self.function, variables, *self.shape)?,
                table,
            ))
        }
    }
}

unsafe extern "C" fn exec<const SLOT: usize>(
    function: u64,
    count: usize,
    host: *const u64,
    device: *const u64,
    shape: *const [c_uint; 3],
) {
    or_end_process("OpenACC region", || {
        let target = slot::target(SLOT, CURRENT_DEVICE.get())?;
        let region = Region {
            function,
            count,
            host,
            device,
            shape,
        };
        // SAFETY: see the module's comment.
        let (prepared, _table) = unsafe { region.prepare(target) }?;
        target.check_pointers(function, || Ok(()))?;
        let _launching = Launching::begin(&prepared.launch);
        target.run(prepared)
    });
}

unsafe extern "C" fn async_exec(
    function: u64,
    count: usize,
    host: *const u64,
    device: *const u64,
    shape: *const [c_uint; 3],
    _maps: *mut c_void,
    queue: &AsyncQueue,
) {
    or_end_process("OpenACC region", || {
        let region = Region {
            function,
            count,
            host,
            device,
            shape,
        };
        // SAFETY: see the module's comment.
        let (prepared, table) = unsafe { region.prepare(queue.target) }?;
        queue.target.check_pointers(function, || queue.finish())?;
        let _launching = Launching::begin(&prepared.launch);
        let mut command = Command::of(Operation::Launch(prepared.launch));
        command.keep_alive = Some(Box::new((table, prepared.scratch, prepared.listener)));
        // A region in shared memory reads its caller's frame, and libgomp skips the directives that
        // would wait. The sanitizer has to see the region's end.
        if !queue.target.shares_memory && !sanitizer::watches(queue.target) {
            return queue.enqueue(command).map(drop);
        }
        sanitizer::run(queue.target, || {
            queue.enqueue(command).and_then(|_| queue.finish())
        })
    });
}

extern "C" fn construct<const SLOT: usize>(device: c_int) -> Option<Box<AsyncQueue>> {
    let construct = || Ok(Box::new(AsyncQueue::new(slot::target(SLOT, device)?)));
    reporting("creating an async queue", construct)
}

extern "C" fn destruct(queue: Box<AsyncQueue>) -> bool {
    drop(queue);
    true
}

/// 1 if the queue is idle, 0 if not, -1 if it has failed.
extern "C" fn test(queue: &AsyncQueue) -> c_int {
    reporting("async queue", || queue.is_idle()).map_or(-1, c_int::from)
}

extern "C" fn synchronize(queue: &AsyncQueue) -> bool {
    // Some of libgomp's callers ignore the result, and none holds its lock.
    or_end_process("async queue", || queue.finish());
    true
}

/// Makes `later` wait for everything that is in `earlier` now.
extern "C" fn serialize(earlier: &AsyncQueue, later: &AsyncQueue) -> bool {
    reporting("async queue", || {
        later.wait_for(earlier.enqueue(Command::default())?)
    })
    .is_some()
}

extern "C" fn queue_callback(
    queue: &AsyncQueue,
    callback: unsafe extern "C" fn(usize),
    data: usize,
) {
    // SAFETY: see the module's comment.
    let task = move || unsafe { callback(data) };
    // The queue stays failed, so the program's next wait for it ends the process.
    reporting("async queue", || queue.enqueue_host_task(task));
}

unsafe extern "C" fn copy<const DIRECTION: GantryCopyDirection>(
    _device: c_int,
    to: u64,
    from: u64,
    size: u64,
    queue: &AsyncQueue,
) -> bool {
    // SAFETY: see the module's comment.
    reporting("copying data", || unsafe {
        queue.copy(DIRECTION, from, to, size)
    })
    .is_some()
}
