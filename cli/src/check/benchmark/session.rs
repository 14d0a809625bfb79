//! The few calls of OpenCL 1.1 that the benchmark makes, through a driver's dispatch table.

use std::ffi::{CStr, c_void};
use std::ptr::{null, null_mut};

use anyhow::{Context, Result, ensure};
use gantry_core::abi::GantryPciAddress;
use opencl_sys::*;

use crate::devices::Found;
use crate::icd::{self, Platform};
use crate::text;

const MAX_DEVICES: usize = 64;

/// Calls a function of the platform's table that returns a status.
macro_rules! call {
    ($platform:expr, $function:ident($($argument:expr),*)) => {
        (*$platform.dispatch).$function
            .context(concat!("the driver lacks ", stringify!($function)))
            .and_then(|function| check(stringify!($function), function($($argument),*)))
    };
}

/// The same for one that returns an object, and takes the place for its status last.
macro_rules! create {
    ($platform:expr, $function:ident($($argument:expr),*)) => {
        (*$platform.dispatch).$function
            .context(concat!("the driver lacks ", stringify!($function)))
            .and_then(|function| {
                let mut status = CL_SUCCESS;
                let object = function($($argument,)* &mut status);
                check(stringify!($function), status).map(|()| object)
            })
    };
}

fn check(function: &str, status: cl_int) -> Result<()> {
    ensure!(status == CL_SUCCESS, "{function} gave {status}");
    Ok(())
}

/// A context with a queue and a program. They last as long as the process.
pub(super) struct Session {
    /// The platform's name, and the driver's version.
    pub description: String,
    platform: Platform,
    context: cl_context,
    queue: cl_command_queue,
    program: cl_program,
}

pub(super) struct Buffer<'a> {
    session: &'a Session,
    handle: cl_mem,
}

/// It has its buffers for as long as it lives.
pub(super) struct Kernel<'a> {
    session: &'a Session,
    handle: cl_kernel,
}

impl Session {
    /// Nothing, if none of the platforms has the device.
    pub fn open(platforms: &[Platform], wanted: &Found, source: &CStr) -> Result<Option<Self>> {
        let with_device = |&platform: &Platform| Some((platform, find(platform, wanted)?));
        let Some((platform, device)) = platforms.iter().find_map(with_device) else {
            return Ok(None);
        };
        let (none, mut source) = (null_mut(), source.as_ptr());
        // SAFETY: each call gets the driver's own objects, and pointers that outlive it.
        unsafe {
            let version = icd::text(|room, answer| {
                device_info(platform, device, CL_DRIVER_VERSION, room, answer)
            });
            let context = create!(platform, clCreateContext(null(), 1, &device, None, none))?;
            let queue = create!(platform, clCreateCommandQueue(context, device, 0))?;
            let program = create!(
                platform,
                clCreateProgramWithSource(context, 1, &raw mut source, null())
            )?;
            call!(
                platform,
                clBuildProgram(program, 1, &device, null(), None, none)
            )?;
            let description = [platform.name(), version].map(Option::unwrap_or_default);
            Ok(Some(Self {
                description: description.join(" "),
                platform,
                context,
                queue,
                program,
            }))
        }
    }

    pub fn buffer(&self, words: &[u32]) -> Result<Buffer<'_>> {
        let (flags, size) = (CL_MEM_COPY_HOST_PTR, size_of_val(words));
        let words = words.as_ptr().cast_mut().cast();
        // SAFETY: the call only reads the words.
        let handle = unsafe {
            create!(
                self.platform,
                clCreateBuffer(self.context, flags, size, words)
            )
        }?;
        let session = self;
        Ok(Buffer { session, handle })
    }

    pub fn kernel<'a>(&'a self, name: &CStr, buffers: &'a [Buffer<'a>]) -> Result<Kernel<'a>> {
        let (session, platform) = (self, self.platform);
        // SAFETY: each call gets the driver's own objects, and pointers that outlive it.
        unsafe {
            let handle = create!(platform, clCreateKernel(self.program, name.as_ptr()))?;
            let kernel = Kernel { session, handle };
            for (index, buffer) in (0..).zip(buffers) {
                let (size, value) = (size_of::<cl_mem>(), (&raw const buffer.handle).cast());
                call!(platform, clSetKernelArg(handle, index, size, value))?;
            }
            Ok(kernel)
        }
    }
}

impl Buffer<'_> {
    pub fn write(&self, words: &[u32]) -> Result<()> {
        let (platform, queue) = (self.session.platform, self.session.queue);
        let (size, words) = (size_of_val(words), words.as_ptr().cast());
        // SAFETY: the call blocks until it has read the words.
        #[rustfmt::skip]
        return unsafe {
            call!(platform, clEnqueueWriteBuffer(queue, self.handle, CL_TRUE, 0, size, words, 0, null(), null_mut()))
        };
    }

    pub fn read(&self, words: &mut [u32]) -> Result<()> {
        let (platform, queue) = (self.session.platform, self.session.queue);
        let (size, words) = (size_of_val(words), words.as_mut_ptr().cast());
        // SAFETY: the call blocks until it has written the words.
        #[rustfmt::skip]
        return unsafe {
            call!(platform, clEnqueueReadBuffer(queue, self.handle, CL_TRUE, 0, size, words, 0, null(), null_mut()))
        };
    }
}

impl Drop for Buffer<'_> {
    fn drop(&mut self) {
        // SAFETY: this is the only reference.
        let _ = unsafe { call!(self.session.platform, clReleaseMemObject(self.handle)) };
    }
}

impl Kernel<'_> {
    /// Launches it, and waits. Its buffers must be large enough for that many work-items.
    pub fn run(&self, items: usize, group: usize) -> Result<()> {
        let (platform, queue) = (self.session.platform, self.session.queue);
        // SAFETY: each call gets the driver's own objects, and pointers that outlive it.
        #[rustfmt::skip]
        return unsafe {
            call!(platform, clEnqueueNDRangeKernel(queue, self.handle, 1, null(), &items, &group, 0, null(), null_mut()))?;
            call!(platform, clFinish(queue))
        };
    }
}

impl Drop for Kernel<'_> {
    fn drop(&mut self) {
        // SAFETY: this is the only reference.
        let _ = unsafe { call!(self.session.platform, clReleaseKernel(self.handle)) };
    }
}

/// Any driver's CPU will do. Another device needs the same vendor, and no other PCI address.
fn find(platform: Platform, wanted: &Found) -> Option<cl_device_id> {
    let kind = match wanted.kind.as_str() {
        "cpu" => CL_DEVICE_TYPE_CPU,
        "gpu" => CL_DEVICE_TYPE_GPU,
        _ => CL_DEVICE_TYPE_ACCELERATOR,
    };
    let (mut devices, mut count) = ([null_mut(); MAX_DEVICES], 0);
    let (room, list) = (MAX_DEVICES as cl_uint, devices.as_mut_ptr());
    // SAFETY: both outputs are as large as the call is told.
    unsafe {
        call!(
            platform,
            clGetDeviceIDs(platform.handle, kind, room, list, &mut count)
        )
    }
    .ok()?;
    devices.into_iter().take(count as usize).find(|&device| {
        let (mut vendor, mut pci) = (0, GantryPciAddress::default());
        // SAFETY: the driver has just listed the device, and each answer has that layout.
        let has_address = unsafe {
            let ask = |name, size, answer| device_info(platform, device, name, size, answer);
            ask(CL_DEVICE_VENDOR_ID, 4, (&raw mut vendor).cast());
            let size = size_of_val(&pci);
            ask(CL_DEVICE_PCI_BUS_INFO_KHR, size, (&raw mut pci).cast()) == CL_SUCCESS
        };
        let is_elsewhere = |address: &String| has_address && *address != text::pci_address(pci);
        kind == CL_DEVICE_TYPE_CPU
            || wanted.vendor_id == vendor && !wanted.pci_address.as_ref().is_some_and(is_elsewhere)
    })
}

/// # Safety
///
/// The device is the platform's, and `answer` has `size` bytes.
unsafe fn device_info(
    platform: Platform,
    device: cl_device_id,
    name: cl_device_info,
    size: usize,
    answer: *mut c_void,
) -> cl_int {
    // SAFETY: every table has this entry, and the rest is the caller's promise.
    unsafe {
        let query = (*platform.dispatch).clGetDeviceInfo;
        query.map_or(CL_INVALID_VALUE, |it| {
            it(device, name, size, answer, null_mut())
        })
    }
}
