//! Pinning host memory, so that a device's DMA engine or its kernels reach it directly.

use std::ffi::c_void;
use std::ops::Range;
use std::sync::Arc;

use crate::{Device, Error, ErrorKind, Result};

/// Runs a function when it is dropped.
struct Release(Option<Box<dyn FnOnce() + Send + Sync>>);

impl Drop for Release {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(|release| release());
    }
}

/// `flags` holds `GANTRY_PIN_*` bits. The caller keeps the range mapped until [`unpin_all`].
pub(super) fn pin(device: Device, range: Range<u64>, flags: u32) -> Result<()> {
    let extension = device.memory_extension();
    let Some(hook) = extension.pin.filter(|_| extension.unpin.is_some()) else {
        let message = format!("{device} cannot use memory that it has not allocated");
        return Err(Error::new(ErrorKind::InvalidArgument, message));
    };
    device.start()?;
    let size = range.end - range.start;
    // SAFETY: the caller's promise.
    device.call_opening(format_args!("pinning {size} bytes"), |state| unsafe {
        hook(state, range.start, size, flags)
    })
}

/// Undoes a [`pin`] on each device, and calls `free` once all of them have let go. That may be later,
/// on another thread, or never if a device is lost. The application's own memory has no `free`.
pub(super) fn unpin_all(
    devices: &[Device],
    range: Range<u64>,
    free: Option<impl FnOnce() + Send + Sync + 'static>,
) {
    unsafe extern "C" fn done(share: *mut c_void) {
        // SAFETY: this is the share that the hook was given, and the plugin hands it back once.
        let share = unsafe { Arc::from_raw(share.cast::<Release>()) };
        let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| drop(share)));
    }

    if devices.is_empty() {
        return free.into_iter().for_each(|free| free());
    }
    let release = free.map(|free| Arc::new(Release(Some(Box::new(free)))));
    for device in devices {
        let share = release.clone().map(Arc::into_raw);
        let user = share.unwrap_or_default().cast_mut().cast();
        let hook = crate::plugin::required(device.memory_extension().unpin);
        // SAFETY: `pin` has succeeded for this range, and no operation uses it any more.
        device.release("unpinning memory", |state| unsafe {
            hook(
                state,
                range.start,
                range.end - range.start,
                share.and(Some(done)),
                user,
            )
        });
    }
}
