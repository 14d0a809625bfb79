//! A render node, and each call that the plugin makes on it.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::path::Path;
use std::time::Duration;

use drm::Device as _;
use drm::control::Device as _;
use gantry_sdk::Error;

use crate::uapi::{self, ListedObject, Request};

pub(crate) type Handle = u32;

pub(crate) struct Node(File);

impl AsFd for Node {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl drm::Device for Node {}
impl drm::control::Device for Node {}

/// The driver gives up a call for a signal or a reset, and expects the same one again.
fn retry<T>(mut call: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    loop {
        match call() {
            Err(error)
                if matches!(error.kind(), ErrorKind::Interrupted | ErrorKind::WouldBlock) => {}
            outcome => return outcome,
        }
    }
}

/// The error of a hook whose call to the driver failed while `doing` something.
pub(crate) fn failure(doing: &str, error: &io::Error) -> Error {
    let cause = format!("the i915 driver failed in {doing}: {error}");
    match error.raw_os_error() {
        Some(libc::ENOMEM | libc::ENOSPC | libc::E2BIG) => Error::out_of_memory(cause),
        Some(libc::EIO) => Error::lost(format!(
            "{cause}: it has banned this process from the GPU, or given the GPU up"
        )),
        Some(libc::ENODEV) => Error::lost(cause),
        _ => Error::failed(cause),
    }
}

impl Node {
    pub(crate) fn open(path: &Path) -> io::Result<Self> {
        File::options().read(true).write(true).open(path).map(Self)
    }

    /// Every address in `request` must be valid for the driver's use of it.
    unsafe fn call_with_pointers<T: Request>(&self, mut request: T) -> io::Result<T> {
        retry(|| {
            // SAFETY: the request has the layout that its number states; and the caller's promise.
            match unsafe { libc::ioctl(self.0.as_raw_fd(), T::NUMBER.into(), &raw mut request) } {
                -1 => Err(io::Error::last_os_error()),
                _ => Ok(()),
            }
        })?;
        Ok(request)
    }

    /// For the requests that hold no address.
    fn call<T: Request>(&self, request: T) -> io::Result<T> {
        // SAFETY: there is none to be invalid.
        unsafe { self.call_with_pointers(request) }
    }

    /// The kernel driver's name and version.
    pub(crate) fn driver(&self) -> io::Result<(String, String)> {
        let driver = retry(|| self.get_driver())?;
        let (major, minor, patch) = driver.version;
        let name = driver.name().to_string_lossy().into_owned();
        Ok((name, format!("{major}.{minor}.{patch}")))
    }

    pub(crate) fn parameter(&self, param: i32) -> io::Result<u32> {
        let mut answer = 0_u32;
        let value = &raw mut answer as u64;
        // SAFETY: the driver writes one `int` there.
        unsafe { self.call_with_pointers(uapi::GetParameter { param, value }) }?;
        Ok(answer)
    }

    /// Of the default context, and so of any.
    pub(crate) fn address_space_bytes(&self) -> io::Result<u64> {
        let request = uapi::GetContextParameter {
            param: uapi::CONTEXT_GTT_SIZE,
            ..Default::default()
        };
        Ok(self.call(request)?.value)
    }

    /// The driver's answer to one of the `QUERY_*` questions.
    pub(crate) fn query(&self, query_id: u64) -> io::Result<Vec<u8>> {
        let ask = |answer: &mut [u8]| {
            let mut item = uapi::QueryItem {
                query_id,
                length: answer.len() as i32,
                flags: 0,
                data_ptr: answer.as_mut_ptr() as u64,
            };
            let request = uapi::Query {
                num_items: 1,
                flags: 0,
                items_ptr: &raw mut item as u64,
            };
            // SAFETY: the driver writes the item, and at most `length` bytes of the answer.
            unsafe { self.call_with_pointers(request) }?;
            usize::try_from(item.length).map_err(|_| io::Error::from_raw_os_error(-item.length))
        };
        // Given no room, the driver only tells the length.
        let mut answer = vec![0; ask(&mut [])?];
        ask(&mut answer)?;
        Ok(answer)
    }

    pub(crate) fn create_object(&self, size: u64) -> io::Result<Handle> {
        let request = uapi::Create {
            size,
            ..Default::default()
        };
        Ok(self.call(request)?.handle)
    }

    /// The driver keeps an object for as long as a batch or a mapping uses it.
    pub(crate) fn close_object(&self, handle: Handle) -> io::Result<()> {
        let handle = std::num::NonZeroU32::new(handle).ok_or(ErrorKind::InvalidInput)?;
        retry(|| self.close_buffer(handle.into()))
    }

    /// Where in the node's file the object can be mapped, with one of the `MAP_*` kinds of caching.
    pub(crate) fn map_offset(&self, handle: Handle, caching: u64) -> io::Result<u64> {
        let request = uapi::MapOffset {
            handle,
            flags: caching,
            ..Default::default()
        };
        Ok(self.call(request)?.offset)
    }

    /// Makes an object of whole pages of the process. The driver looks at them only later.
    pub(crate) fn wrap_pages(&self, address: u64, size: u64) -> io::Result<Handle> {
        let request = uapi::WrapPages {
            user_ptr: address,
            user_size: size,
            ..Default::default()
        };
        Ok(self.call(request)?.handle)
    }

    /// Fails if the pages of such an object are not ordinary memory.
    pub(crate) fn take_pages(&self, handle: Handle) -> io::Result<()> {
        let request = uapi::SetDomain {
            handle,
            read_domains: uapi::DOMAIN_CPU,
            write_domain: 0,
        };
        self.call(request).map(drop)
    }

    /// Whether the GPU has finished with the object in time. A reset counts as finishing.
    pub(crate) fn wait(&self, handle: Handle, timeout: Duration) -> io::Result<bool> {
        let request = uapi::Wait {
            bo_handle: handle,
            flags: 0,
            timeout_ns: timeout.as_nanos().try_into().unwrap_or(i64::MAX),
        };
        match self.call(request) {
            Err(error) if error.raw_os_error() == Some(libc::ETIME) => Ok(false),
            outcome => outcome.map(|_| true),
        }
    }
}

/// An address space on the GPU, and a timeline on which batches run in order.
pub(crate) struct Context {
    node: &'static Node,
    id: u32,
}

impl Context {
    pub(crate) fn new(node: &'static Node) -> io::Result<Self> {
        let id = node.call(uapi::CreateContext::default())?.ctx_id;
        let context = Self { node, id };
        let clear = |param| {
            node.call(uapi::SetContextParameter {
                ctx_id: id,
                size: 0,
                param,
                value: 0,
            })
        };
        // Otherwise the driver would run the next batch after a hang, on half-written data.
        clear(uapi::CONTEXT_RECOVERABLE)?;
        // Otherwise a kernel would outlive a program that is killed. A driver that cannot preempt
        // or reset one engine answers `ENODEV`, and the GPU is usable all the same.
        if let Err(error) = clear(uapi::CONTEXT_PERSISTENCE)
            && error.raw_os_error() != Some(libc::ENODEV)
        {
            return Err(error);
        }
        Ok(context)
    }

    pub(crate) fn reset_counts(&self) -> io::Result<uapi::ResetCounts> {
        self.node.call(uapi::ResetCounts {
            ctx_id: self.id,
            ..Default::default()
        })
    }

    /// Submits the commands that lie at `commands` in the last object.
    ///
    /// # Safety
    ///
    /// Each object's list of relocations is valid, and may be written.
    pub(crate) unsafe fn execute(
        &self,
        objects: &mut [ListedObject],
        commands: std::ops::Range<u32>,
    ) -> io::Result<()> {
        let request = uapi::Execute {
            buffers_ptr: objects.as_mut_ptr() as u64,
            buffer_count: objects.len() as u32,
            batch_start_offset: commands.start,
            batch_len: commands.end - commands.start,
            flags: uapi::RENDER_ENGINE,
            rsvd1: self.id.into(),
            ..Default::default()
        };
        // SAFETY: the list outlives the call; and the caller's promise.
        unsafe { self.node.call_with_pointers(request) }.map(drop)
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        let ctx_id = self.id;
        // Closing the node destroys it too.
        let _ = self.node.call(uapi::DestroyContext { ctx_id, pad: 0 });
    }
}
