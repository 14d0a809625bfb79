//! The device's hooks.

use gantry_sdk::abi::GantryMemoryKind;
use gantry_sdk::native::Code;
use gantry_sdk::os::fork::PerProcess;
use gantry_sdk::{Device, Error, Global, Image, KernelInfo, Result, os};

use crate::image::Kernel;
use crate::pool::Pool;
use crate::queue::CpuQueue;

pub(crate) struct CpuDevice {
    threads: usize,
    pool: PerProcess<Pool>,
}

impl CpuDevice {
    pub(crate) fn new(threads: usize) -> Self {
        Self {
            threads,
            pool: PerProcess::new(),
        }
    }

    fn pool(&self) -> &Pool {
        self.pool.get_or_init(|| Pool::new(self.threads))
    }
}

impl Device for CpuDevice {
    type Module = Code;
    type Kernel = Kernel;
    type Queue = CpuQueue;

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

    fn find_kernel(&self, module: &Code, name: &str) -> Result<(Kernel, KernelInfo)> {
        let kernel = Kernel::new(module.function(name)?, name);
        let info = kernel.info();
        Ok((kernel, info))
    }

    fn find_global(&self, module: &Code, name: &str) -> Result<Global> {
        module.symbol(name)
    }

    fn create_queue(&'static self, timed: bool) -> Result<CpuQueue> {
        self.pool().start()?;
        Ok(CpuQueue::new(self.pool(), timed))
    }

    fn abandon(&self) -> Result<()> {
        self.pool().stop();
        Ok(())
    }

    fn fini(&self) -> Result<()> {
        self.pool().stop();
        Ok(())
    }
}
