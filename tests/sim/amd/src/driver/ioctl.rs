//! The requests of `/dev/kfd`, version 1.11 or 1.15. Each struct is the start of one in `kfd_ioctl.h`.

use std::ffi::{c_int, c_ulong, c_void};

use super::events::{self, Waited};
use super::{
    DOORBELL_OFFSET, FIRST_GPU_ID, LOCAL_APERTURE, PRIVATE_APERTURE, gpu_index, libdrm, memory,
    queues,
};
use crate::settings::{DRIVER_VERSION, FAULT, Fault, GPU_COUNT};
use crate::{counters, dma, packets};

/// Requests of the render node. Other vendors' plugins learn from the first whose it is.
const DRM_VERSION: u8 = 0x00;
const DRM_GEM_MMAP: u8 = 0x41;

const GET_VERSION: u8 = 0x01;
const CREATE_QUEUE: u8 = 0x02;
const DESTROY_QUEUE: u8 = 0x03;
const SET_MEMORY_POLICY: u8 = 0x04;
const GET_CLOCK_COUNTERS: u8 = 0x05;
const UPDATE_QUEUE: u8 = 0x07;
const CREATE_EVENT: u8 = 0x08;
const DESTROY_EVENT: u8 = 0x09;
const SET_EVENT: u8 = 0x0a;
const WAIT_EVENTS: u8 = 0x0c;
const SET_SCRATCH_BACKING_VA: u8 = 0x11;
const SET_TRAP_HANDLER: u8 = 0x13;
const GET_PROCESS_APERTURES: u8 = 0x14;
const ACQUIRE_VM: u8 = 0x15;
const ALLOCATE: u8 = 0x16;
const FREE: u8 = 0x17;
const MAP: u8 = 0x18;
const UNMAP: u8 = 0x19;
const SET_CU_MASK: u8 = 0x1a;
const SET_XNACK_MODE: u8 = 0x21;
const AVAILABLE_MEMORY: u8 = 0x23;
const EXPORT_DMABUF: u8 = 0x24;
/// Optional features: shared virtual memory, and the debugger's support.
const ABSENT: [u8; 3] = [0x20, 0x25, 0x82];

const DMA_QUEUE: u32 = 1;
const AQL_QUEUE: u32 = 2;

#[repr(C)]
struct DrmVersion {
    numbers: [c_int; 3],
    /// The name, the date and the description.
    texts: [DrmText; 3],
}

#[repr(C)]
struct DrmText {
    length: usize,
    start: *mut u8,
}

#[repr(C)]
struct CreateQueue {
    ring: u64,
    write_pointer: u64,
    read_pointer: u64,
    doorbell_offset: u64,
    ring_size: u32,
    gpu_id: u32,
    kind: u32,
    percentage: u32,
    priority: u32,
    id: u32,
}

#[repr(C)]
struct Apertures {
    /// Local, private and virtual memory: the first and the last address of each.
    ranges: [[u64; 2]; 3],
    gpu_id: u32,
}

#[repr(C)]
struct GetApertures {
    first: *mut Apertures,
    count: u32,
}

#[repr(C)]
struct CreateEvent {
    page_offset: u64,
    trigger_data: u32,
    kind: u32,
    auto_reset: u32,
    node: u32,
    id: u32,
    slot: u32,
}

#[repr(C)]
struct WaitEvents {
    events: *mut Waited,
    count: u32,
    wants_all: u32,
    timeout_ms: u32,
    timed_out: u32,
}

#[repr(C)]
struct AvailableMemory {
    bytes: u64,
    gpu_id: u32,
}

#[repr(C)]
struct Allocate {
    address: u64,
    size: u64,
    handle: u64,
    /// For user memory, its host address. Returned: the offset at which to map the allocation.
    offset: u64,
    gpu_id: u32,
    flags: u32,
}

#[repr(C)]
struct Map {
    handle: u64,
    gpu_ids: *const u32,
    count: u32,
    succeeded: u32,
}

#[repr(C)]
struct Export {
    handle: u64,
    flags: u32,
    descriptor: c_int,
}

/// # Safety
///
/// `arguments` points to the request's struct.
pub unsafe fn handle(request: c_ulong, arguments: *mut c_void) -> Result<(), c_int> {
    /// The arguments, as the type that the callee takes.
    macro_rules! arguments {
        () => {
            // SAFETY: the caller's promise.
            unsafe { &mut *arguments.cast() }
        };
    }
    let first_word: &mut u32 = arguments!();
    match request as u8 {
        DRM_VERSION => name_driver(arguments!()),
        GET_VERSION => answer::<[u32; 2]>(arguments!(), [1, *DRIVER_VERSION]),
        GET_CLOCK_COUNTERS => {
            let now = crate::now();
            answer::<[u64; 4]>(arguments!(), [now, now, now, 1_000_000_000]);
        }
        GET_PROCESS_APERTURES => get_apertures(arguments!()),
        ACQUIRE_VM if *FAULT == Fault::Start => return Err(libc::EBUSY),
        // XNACK stays off, whether it is asked about or asked for.
        SET_XNACK_MODE if *first_word == 1 => return Err(libc::EPERM),
        SET_XNACK_MODE => *first_word = 0,
        AVAILABLE_MEMORY => available_memory(arguments!())?,
        ALLOCATE => allocate(arguments!())?,
        FREE => free(arguments!())?,
        MAP => set_mapped(arguments!(), true)?,
        UNMAP => set_mapped(arguments!(), false)?,
        EXPORT_DMABUF => export(arguments!()),
        CREATE_QUEUE => create_queue(arguments!())?,
        DESTROY_QUEUE => queues::destroy(*first_word)?,
        CREATE_EVENT => create_event(arguments!())?,
        DESTROY_EVENT => events::destroy(*first_word),
        SET_EVENT => events::raise(*first_word),
        WAIT_EVENTS => wait_events(arguments!()),
        ACQUIRE_VM | SET_MEMORY_POLICY | SET_SCRATCH_BACKING_VA | SET_TRAP_HANDLER => {}
        UPDATE_QUEUE | SET_CU_MASK | DRM_GEM_MMAP => {}
        number if ABSENT.contains(&number) => return Err(libc::ENOTTY),
        number => stop!("unknown ioctl {number:#x}"),
    }
    Ok(())
}

fn answer<T>(place: &mut T, value: T) {
    *place = value;
}

fn name_driver(version: &mut DrmVersion) {
    version.numbers = [3, 57, 0];
    for (place, text) in version.texts.iter_mut().zip(["amdgpu", "0", "AMD GPU"]) {
        let length = place.length.min(text.len());
        if length > 0 {
            // SAFETY: the caller has room for as many bytes as it states.
            unsafe { place.start.copy_from(text.as_ptr(), length) };
        }
        place.length = text.len();
    }
}

fn get_apertures(arguments: &mut GetApertures) {
    let window = |base: u64| [base, base + u64::from(u32::MAX)];
    for index in 0..arguments.count.min(*GPU_COUNT as u32) {
        let apertures = Apertures {
            ranges: [
                window(LOCAL_APERTURE),
                window(PRIVATE_APERTURE),
                [0x10000, (1 << 47) - 1],
            ],
            gpu_id: FIRST_GPU_ID + index,
        };
        // SAFETY: the runtime passes an array of the length that it states.
        unsafe { arguments.first.add(index as usize).write(apertures) };
    }
    arguments.count = *GPU_COUNT as u32;
}

fn available_memory(arguments: &mut AvailableMemory) -> Result<(), c_int> {
    arguments.bytes = memory::free_bytes(gpu_index(arguments.gpu_id)?);
    Ok(())
}

fn allocate(arguments: &mut Allocate) -> Result<(), c_int> {
    arguments.handle = memory::allocate(
        gpu_index(arguments.gpu_id)?,
        arguments.address,
        arguments.size,
        arguments.flags,
        arguments.offset,
    )?;
    arguments.offset = arguments.handle;
    Ok(())
}

fn free(handle: &mut u64) -> Result<(), c_int> {
    memory::free(*handle)
}

fn set_mapped(arguments: &mut Map, is_mapped: bool) -> Result<(), c_int> {
    // SAFETY: the runtime passes an array of this length.
    let ids = unsafe { std::slice::from_raw_parts(arguments.gpu_ids, arguments.count as usize) };
    for &id in ids {
        memory::set_mapped(gpu_index(id)?, arguments.handle, is_mapped)?;
    }
    arguments.succeeded = arguments.count;
    Ok(())
}

fn export(arguments: &mut Export) {
    arguments.descriptor = libdrm::export(arguments.handle);
}

fn create_queue(arguments: &mut CreateQueue) -> Result<(), c_int> {
    let (gpu, read_pointer) = (gpu_index(arguments.gpu_id)?, arguments.read_pointer);
    arguments.id = match arguments.kind {
        AQL_QUEUE => {
            counters::QUEUES.add(1);
            queues::create(gpu, move |life| packets::serve(read_pointer, life))?
        }
        DMA_QUEUE => {
            let engine = dma::Engine {
                ring: arguments.ring,
                ring_bytes: arguments.ring_size.into(),
                read_pointer,
                write_pointer: arguments.write_pointer,
            };
            queues::create(gpu, move |life| engine.serve(&life))?
        }
        kind => stop!("unknown kind of queue {kind}"),
    };
    arguments.doorbell_offset = DOORBELL_OFFSET | (8 * u64::from(arguments.id));
    Ok(())
}

fn create_event(arguments: &mut CreateEvent) -> Result<(), c_int> {
    let id = events::create(arguments.kind, arguments.auto_reset != 0)?;
    (arguments.id, arguments.slot, arguments.trigger_data) = (id, id, id);
    arguments.page_offset = 2 << 62;
    Ok(())
}

fn wait_events(arguments: &mut WaitEvents) {
    // SAFETY: the runtime passes an array of this length.
    let waited =
        unsafe { std::slice::from_raw_parts_mut(arguments.events, arguments.count as usize) };
    arguments.timed_out =
        (!events::wait(waited, arguments.wants_all != 0, arguments.timeout_ms)).into();
}
