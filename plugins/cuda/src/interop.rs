//! The driver's handles, for programs that call cuBLAS and its kin.

use gantry_sdk::Result;
use gantry_sdk::extension::Interop;

use crate::device::CudaDevice;
use crate::driver::Handle;
use crate::other_users;

/// OpenMP's numbers for the runtime's and the driver's API, which share their handles.
const CUDA: u64 = 1;
const CUDA_DRIVER: u64 = 2;
/// It synchronises with the default stream, as those of GCC's own plugin do.
const STREAM_BLOCKING: u32 = 0;

impl Interop for CudaDevice {
    const RUNTIMES: u64 = 1 << CUDA | 1 << CUDA_DRIVER;

    fn handles(&self) -> (u64, u64) {
        (self.context.device as u64, self.context.handle.0 as u64)
    }

    fn make_current(&self) -> Result<()> {
        let driver = self.context.driver;
        // SAFETY: the context is retained for ever.
        driver.check(unsafe { (driver.context_set)(self.context.handle) })
    }

    fn create_native_queue(&self) -> Result<u64> {
        let mut stream = Handle::default();
        let context = self.context;
        // SAFETY: the output is a valid place.
        context.call(|cuda| unsafe { (cuda.stream_create)(&mut stream, STREAM_BLOCKING) })?;
        Ok(stream.0 as u64)
    }

    unsafe fn is_native_queue_idle(&self, queue: u64) -> Result<bool> {
        if queue == 0 && other_users::evidence(self.context).is_none() {
            return Ok(true);
        }
        // SAFETY: the caller's promise.
        (self.context).is_ready(|cuda| unsafe { (cuda.stream_query)(Handle(queue as usize)) })
    }

    unsafe fn destroy_native_queue(&self, queue: u64) -> Result<()> {
        // SAFETY: the caller's promise.
        (self.context).call(|cuda| unsafe { (cuda.stream_destroy)(Handle(queue as usize)) })
    }
}
