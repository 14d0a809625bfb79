//! The C table behind [`export_plugin!`](crate::export_plugin).
//!
//! Every function here relies on the host's side of the ABI: a handle is one that the matching
//! hook returned and that has not been given back, and a pointer is valid during the call.

use std::any::Any;
use std::borrow::Cow;
use std::ffi::{CStr, c_char, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use gantry_abi::*;

use crate::extension::Extension;
use crate::host::{self, LossReporter};
use crate::{Device, Error, Fill, Image, Launch, Plugin, Queue, Result, Wait, lock};

/// Exports a type that implements [`Plugin`](crate::Plugin) as this library's plugin.
#[macro_export]
macro_rules! export_plugin {
    ($plugin:ty) => {
        /// The entry point that Gantry looks for.
        #[unsafe(no_mangle)]
        pub extern "C" fn gantry_plugin_query(host_major: u32) -> *const $crate::abi::GantryPlugin {
            static TABLE: $crate::abi::GantryPlugin = $crate::export::table::<$plugin>();
            match host_major {
                $crate::abi::GANTRY_ABI_MAJOR => &TABLE,
                _ => ::std::ptr::null(),
            }
        }

        $crate::export_layout!();
    };
}

#[cfg(feature = "layout")]
#[doc(hidden)]
#[macro_export]
macro_rules! export_layout {
    () => {
        #[unsafe(export_name = "gantry_plugin_layout")]
        static GANTRY_PLUGIN_LAYOUT: $crate::abi::layout::LayoutNote =
            $crate::abi::layout::LayoutNote::CURRENT;
        #[unsafe(export_name = "gantry_plugin_source_digest")]
        static GANTRY_PLUGIN_SOURCE_DIGEST: u64 = $crate::abi::layout::SOURCE_DIGEST;
    };
}

#[cfg(not(feature = "layout"))]
#[doc(hidden)]
#[macro_export]
macro_rules! export_layout {
    () => {};
}

type QueueOf<P> = <<P as Plugin>::Device as Device>::Queue;

pub const fn table<P: Plugin>() -> GantryPlugin {
    GantryPlugin {
        struct_size: size_of::<GantryPlugin>(),
        abi_major: GANTRY_ABI_MAJOR,
        abi_minor: GANTRY_ABI_MINOR,
        init: Some(init::<P>),
        fini: Some(fini::<P>),
        device_describe: Some(device_describe::<P>),
        device_init: Some(device_init::<P>),
        device_fini: Some(device_fini::<P::Device>),
        device_abandon: Some(device_abandon::<P::Device>),
        allocate: Some(allocate::<P::Device>),
        free: Some(free::<P::Device>),
        load_image: Some(load_image::<P::Device>),
        unload_image: Some(unload_image::<P::Device>),
        find_kernel: Some(find_kernel::<P::Device>),
        find_global: Some(find_global::<P::Device>),
        queue_create: Some(queue_create::<P::Device>),
        queue_destroy: Some(queue_destroy::<P::Device>),
        run: Some(run::<QueueOf<P>>),
        copy: Some(copy::<QueueOf<P>>),
        wait: Some(wait::<QueueOf<P>>),
        fill: offered(QueueOf::<P>::CAN_FILL, fill::<QueueOf<P>>),
        queue_wait: offered(QueueOf::<P>::CAN_WAIT_FOR, queue_wait::<QueueOf<P>>),
        mark: offered(QueueOf::<P>::CAN_MARK, mark::<QueueOf<P>>),
        queue_limit: offered(QueueOf::<P>::CAN_LIMIT, queue_limit::<QueueOf<P>>),
        timing: offered(QueueOf::<P>::CAN_TIME, timing::<QueueOf<P>>),
        find_extension: Some(find_extension::<P>),
    }
}

const fn offered<Hook: Copy>(is_offered: bool, hook: Hook) -> Option<Hook> {
    if is_offered { Some(hook) } else { None }
}

/// A module, and the kernels whose handles point into it. The kernels are dropped first.
struct Loaded<D: Device> {
    kernels: Mutex<Vec<Arc<D::Kernel>>>,
    module: D::Module,
}

fn guard_with(on_panic: fn(String) -> Error, hook: impl FnOnce() -> Result<()>) -> GantryStatus {
    let outcome = catch_unwind(AssertUnwindSafe(hook))
        .unwrap_or_else(|payload| Err(on_panic(describe_panic(&*payload))));
    match outcome {
        Ok(()) => GANTRY_OK,
        Err(error) => {
            host::set_error(&error.to_string());
            error.status()
        }
    }
}

/// For a hook whose panic fails only that call.
pub(crate) fn guard(hook: impl FnOnce() -> Result<()>) -> GantryStatus {
    guard_with(Error::failed, hook)
}

/// For a queue's hook. After a panic there, nobody knows which operations are running.
pub(crate) fn guard_queue(hook: impl FnOnce() -> Result<()>) -> GantryStatus {
    guard_with(Error::hung, hook)
}

pub(crate) fn describe_panic(payload: &(dyn Any + Send)) -> String {
    let formatted = payload.downcast_ref::<String>().map(String::as_str);
    let text = formatted.or(payload.downcast_ref::<&str>().copied());
    format!("the plugin panicked: {}", text.unwrap_or("no message"))
}

pub(crate) fn into_handle<T>(value: T) -> *mut c_void {
    Box::into_raw(Box::new(value)).cast()
}

/// # Safety
///
/// `handle` points at a live `T`.
pub(crate) unsafe fn borrow<'a, T>(handle: *mut c_void) -> &'a T {
    // SAFETY: the caller's promise.
    unsafe { &*handle.cast() }
}

/// # Safety
///
/// `data` points at `count` values, or is null.
pub(crate) unsafe fn slice<'a, T>(data: *const T, count: usize) -> &'a [T] {
    // An empty slice keeps its address: that is all there is to the image of a host function.
    if data.is_null() {
        return &[];
    }
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts(data, count) }
}

/// # Safety
///
/// `text` ends in NUL, or is null.
unsafe fn text<'a>(text: *const c_char) -> Cow<'a, str> {
    if text.is_null() {
        return Cow::default();
    }
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(text) }.to_string_lossy()
}

unsafe extern "C" fn init<P: Plugin>(
    services: *const GantryHost,
    out_plugin: *mut *mut c_void,
    out_device_count: *mut u32,
) -> GantryStatus {
    // SAFETY: see the module's comment.
    guard(|| unsafe {
        let _ = host::HOST.set(GantryHost::read_any_version(services));
        // A plugin has its own copy of the standard library, so this leaves the host's hook alone.
        std::panic::set_hook(Box::new(|panic| host::log(GANTRY_LOG_ERROR, panic)));
        let plugin = P::init()?;
        out_device_count.write(plugin.device_count());
        out_plugin.write(into_handle(plugin));
        Ok(())
    })
}

unsafe extern "C" fn fini<P: Plugin>(plugin: *mut c_void) -> GantryStatus {
    // SAFETY: see the module's comment.
    guard(|| unsafe { borrow::<P>(plugin) }.fini())
}

unsafe extern "C" fn device_describe<P: Plugin>(
    plugin: *mut c_void,
    index: u32,
    out_info: *mut GantryDeviceInfo,
) -> GantryStatus {
    // SAFETY: see the module's comment.
    guard(|| unsafe {
        let info = borrow::<P>(plugin).describe(index)?;
        info.into_raw().write_any_version(out_info);
        Ok(())
    })
}

unsafe extern "C" fn find_extension<P: Plugin>(
    plugin: *mut c_void,
    index: u32,
    id: GantryExtensionId,
) -> *const c_void {
    // SAFETY: see the module's comment.
    let offered = catch_unwind(|| unsafe { borrow::<P>(plugin) }.extensions(index));
    let mut offered = offered.into_iter().flatten();
    let found = offered.find(|extension| extension.id() == id);
    found.map_or(std::ptr::null(), Extension::into_table)
}

unsafe extern "C" fn device_init<P: Plugin>(
    plugin: *mut c_void,
    index: u32,
    token: *const c_void,
    out_device: *mut *mut c_void,
) -> GantryStatus {
    let token = token as usize;
    // SAFETY: see the module's comment; a plugin is never freed.
    guard(|| unsafe {
        let device = borrow::<P>(plugin).start_device(index, LossReporter { token })?;
        out_device.write(into_handle(device));
        Ok(())
    })
}

unsafe extern "C" fn device_fini<D: Device>(device: *mut c_void) -> GantryStatus {
    // SAFETY: see the module's comment.
    guard(|| unsafe { borrow::<D>(device) }.fini())
}

unsafe extern "C" fn device_abandon<D: Device>(device: *mut c_void) -> GantryStatus {
    // SAFETY: see the module's comment.
    guard(|| unsafe { borrow::<D>(device) }.abandon())
}

unsafe extern "C" fn allocate<D: Device>(
    device: *mut c_void,
    kind: GantryMemoryKind,
    size: u64,
    out_address: *mut u64,
) -> GantryStatus {
    // SAFETY: see the module's comment.
    guard(|| unsafe {
        out_address.write(borrow::<D>(device).allocate(kind, size)?);
        Ok(())
    })
}

unsafe extern "C" fn free<D: Device>(
    device: *mut c_void,
    kind: GantryMemoryKind,
    size: u64,
    address: u64,
) -> GantryStatus {
    // SAFETY: see the module's comment.
    guard(|| unsafe { borrow::<D>(device).free(kind, size, address) })
}

unsafe extern "C" fn load_image<D: Device>(
    device: *mut c_void,
    image: *const GantryImage,
    out_module: *mut *mut c_void,
) -> GantryStatus {
    // SAFETY: see the module's comment; a device is never freed.
    guard(|| unsafe {
        let raw = GantryImage::read_any_version(image);
        let parts = slice(raw.parts, raw.part_count).iter();
        let kernels = slice(raw.kernels, raw.kernel_count).iter();
        let kernels = kernels.map(|it| (text(it.name), slice(it.parameters, it.parameter_count)));
        let image = Image {
            kind: raw.kind,
            is_foreign: raw.flags & GANTRY_IMAGE_FLAG_FOREIGN != 0,
            is_optional: raw.flags & GANTRY_IMAGE_FLAG_OPTIONAL != 0,
            parts: parts.map(|part| slice(part.data, part.size)).collect(),
            options: text(raw.options),
            kernels: kernels.collect(),
            log: raw.log,
            log_user: raw.log_user as usize,
        };
        if image.parts.is_empty() {
            return Err(Error::failed("the image is empty"));
        }
        out_module.write(into_handle(Loaded::<D> {
            module: borrow::<D>(device).load_image(&image)?,
            kernels: Mutex::default(),
        }));
        Ok(())
    })
}

unsafe extern "C" fn unload_image<D: Device>(
    device: *mut c_void,
    module: *mut c_void,
) -> GantryStatus {
    // SAFETY: see the module's comment.
    guard(|| unsafe {
        let loaded = Box::from_raw(module.cast::<Loaded<D>>());
        drop(loaded.kernels);
        borrow::<D>(device).unload_image(loaded.module)
    })
}

unsafe extern "C" fn find_kernel<D: Device>(
    device: *mut c_void,
    module: *mut c_void,
    name: *const c_char,
    out_info: *mut GantryKernelInfo,
) -> GantryStatus {
    // SAFETY: see the module's comment.
    guard(|| unsafe {
        let (loaded, name) = (borrow::<Loaded<D>>(module), CStr::from_ptr(name));
        let found = borrow::<D>(device).find_kernel(&loaded.module, &name.to_string_lossy())?;
        let (kernel, info) = (Arc::new(found.0), found.1);
        let raw = GantryKernelInfo {
            handle: Arc::as_ptr(&kernel).cast_mut().cast(),
            static_local_bytes: info.static_local_bytes,
            private_bytes: info.private_bytes,
            max_group_size: info.max_group_size,
            group_multiple: info.group_multiple,
            preferred_group_size: info.preferred_group_size,
            registers: info.registers,
            ..GantryKernelInfo::empty()
        };
        lock(&loaded.kernels).push(kernel);
        raw.write_any_version(out_info);
        Ok(())
    })
}

unsafe extern "C" fn find_global<D: Device>(
    device: *mut c_void,
    module: *mut c_void,
    name: *const c_char,
    out_address: *mut u64,
    out_size: *mut u64,
) -> GantryStatus {
    // SAFETY: see the module's comment.
    guard(|| unsafe {
        let (loaded, name) = (borrow::<Loaded<D>>(module), CStr::from_ptr(name));
        let global = borrow::<D>(device).find_global(&loaded.module, &name.to_string_lossy())?;
        out_address.write(global.address);
        out_size.write(global.size);
        Ok(())
    })
}

unsafe extern "C" fn queue_create<D: Device>(
    device: *mut c_void,
    flags: u32,
    out_queue: *mut *mut c_void,
) -> GantryStatus {
    // SAFETY: see the module's comment; a device is never freed.
    guard(|| unsafe {
        let queue = borrow::<D>(device).create_queue(flags & GANTRY_QUEUE_TIMED != 0)?;
        out_queue.write(into_handle(queue));
        Ok(())
    })
}

unsafe extern "C" fn queue_destroy<D: Device>(
    device: *mut c_void,
    queue: *mut c_void,
) -> GantryStatus {
    // SAFETY: see the module's comment.
    guard(|| unsafe { borrow::<D>(device).destroy_queue(*Box::from_raw(queue.cast())) })
}

unsafe extern "C" fn run<Q: Queue>(
    queue: *mut c_void,
    launch: *const GantryLaunch,
) -> GantryStatus {
    // SAFETY: see the module's comment.
    guard_queue(|| unsafe {
        let (kernel, launch) = read_launch(launch);
        borrow::<Q>(queue).run(kernel, &launch)
    })
}

/// # Safety
///
/// `launch` is as the ABI asks for all of `'a`, and its kernel is a `K`.
#[inline]
pub(crate) unsafe fn read_launch<'a, K>(launch: *const GantryLaunch) -> (&'a K, Launch<'a>) {
    // SAFETY: the caller's promise.
    unsafe {
        let raw = GantryLaunch::read_any_version(launch);
        let launch = Launch {
            grid: &*raw.grid,
            arguments: slice(raw.arguments, raw.arguments_size),
            pointer_offsets: slice(raw.pointer_offsets, raw.pointer_count),
            dynamic_local_bytes: raw.dynamic_local_bytes,
            is_timed: raw.flags & GANTRY_LAUNCH_TIMED != 0,
            may_wait: raw.flags & GANTRY_LAUNCH_MAY_WAIT != 0,
            is_independent: raw.flags & GANTRY_LAUNCH_INDEPENDENT != 0,
            is_for_any_thread: raw.flags & GANTRY_LAUNCH_ON_ANY_THREAD != 0,
        };
        (borrow(raw.kernel), launch)
    }
}

unsafe extern "C" fn copy<Q: Queue>(queue: *mut c_void, copy: *const GantryCopy) -> GantryStatus {
    // SAFETY: see the module's comment.
    guard_queue(|| unsafe { borrow::<Q>(queue).copy(&GantryCopy::read_any_version(copy)) })
}

unsafe extern "C" fn wait<Q: Queue>(
    queue: *mut c_void,
    target: u64,
    timeout_ns: u64,
    flags: u32,
    out_completed: *mut u64,
) -> GantryStatus {
    let wait = Wait {
        target,
        timeout: Duration::from_nanos(timeout_ns),
        may_work: flags & GANTRY_WAIT_MAY_WORK != 0,
    };
    // SAFETY: see the module's comment.
    guard_queue(|| unsafe {
        out_completed.write(borrow::<Q>(queue).wait(wait)?);
        Ok(())
    })
}

unsafe extern "C" fn fill<Q: Queue>(
    queue: *mut c_void,
    address: u64,
    size: u64,
    pattern: *const u8,
    pattern_size: usize,
) -> GantryStatus {
    // SAFETY: see the module's comment.
    guard_queue(|| unsafe {
        borrow::<Q>(queue).fill(&Fill {
            address,
            size,
            pattern: slice(pattern, pattern_size),
        })
    })
}

unsafe extern "C" fn queue_wait<Q: Queue>(
    queue: *mut c_void,
    other: *mut c_void,
    target: u64,
) -> GantryStatus {
    // SAFETY: see the module's comment.
    guard_queue(|| unsafe { borrow::<Q>(queue).wait_for(borrow(other), target) })
}

unsafe extern "C" fn mark<Q: Queue>(queue: *mut c_void) -> GantryStatus {
    // SAFETY: see the module's comment.
    guard_queue(|| unsafe { borrow::<Q>(queue) }.mark())
}

unsafe extern "C" fn queue_limit<Q: Queue>(
    queue: *mut c_void,
    first: u32,
    count: u32,
) -> GantryStatus {
    // SAFETY: see the module's comment.
    guard(|| unsafe { borrow::<Q>(queue) }.limit(first..first + count))
}

unsafe extern "C" fn timing<Q: Queue>(
    queue: *mut c_void,
    operation: u64,
    out_start_ns: *mut u64,
    out_end_ns: *mut u64,
) -> GantryStatus {
    // SAFETY: see the module's comment.
    guard(|| unsafe {
        let (start, end) = borrow::<Q>(queue).timing(operation)?;
        out_start_ns.write(start);
        out_end_ns.write(end);
        Ok(())
    })
}
