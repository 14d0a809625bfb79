//! Creating kernels and setting their arguments.

use gantry_compiler::{AccessQualifier, ArgumentInfo, ArgumentKind};
use gantry_program::sanitizer::allocations;
use opencl_sys::*;

use crate::boundary::{
    Handle, Kind, Listing, Object, Ref, SizedBytes, Text, UserPointer, entry_point,
};
use crate::error::{Result, refuse, require};
use crate::objects::{Binding, Kernel, Memory, Program, Sampler};

#[entry_point(clCreateKernel, errcode)]
fn create(program: Handle<Program>, kernel_name: Text) -> Result<Ref<Kernel>> {
    Kernel::create(
        program.get()?,
        &String::from_utf8_lossy(kernel_name.required()?),
    )
}

#[entry_point(clCreateKernelsInProgram)]
fn create_all(program: Handle<Program>, kernels: Listing<cl_kernel>) -> Result<()> {
    let program = program.get()?;
    let mut created = Vec::new();
    for name in program.kernel_names()? {
        match Kernel::create(program, &name) {
            Err(error) if error.code() == CL_INVALID_KERNEL_DEFINITION => {}
            kernel => created.push(kernel?),
        }
    }
    kernels.require_room(created.len())?;
    kernels.fill(created.into_iter().map(Object::into_handle));
    Ok(())
}

#[entry_point(clCloneKernel, errcode)]
fn clone(source_kernel: Handle<Kernel>) -> Result<Ref<Kernel>> {
    Ok(source_kernel.get()?.duplicate())
}

#[entry_point(clRetainKernel)]
fn retain(kernel: Handle<Kernel>) -> Result<()> {
    kernel.retain()
}

#[entry_point(clReleaseKernel)]
fn release(kernel: Handle<Kernel>) -> Result<()> {
    kernel.release()
}

/// One argument of one kernel, displayed as error sentences name it.
struct Slot<'a> {
    kernel: &'a Kernel,
    index: cl_uint,
    info: &'a ArgumentInfo,
}

impl std::fmt::Display for Slot<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let ArgumentInfo {
            type_name, name, ..
        } = self.info;
        write!(
            formatter,
            "argument {} ({type_name} {name}) of kernel {}",
            self.index,
            self.kernel.info().name
        )
    }
}

impl<'a> Slot<'a> {
    fn new(kernel: &'a Kernel, index: cl_uint) -> Result<Self> {
        Ok(Self {
            kernel,
            index,
            info: kernel.argument(index)?,
        })
    }

    fn set(&self, bytes: &[u8], binding: Binding) -> Result<()> {
        self.kernel.set_argument(self.index, bytes, binding);
        Ok(())
    }

    fn require_pointer(&self, code: cl_int) -> Result<()> {
        require!(
            matches!(
                self.info.kind,
                ArgumentKind::Global | ArgumentKind::Constant
            ),
            code,
            "{self} is not a global or constant pointer"
        );
        Ok(())
    }

    fn check_size(&self, value: &SizedBytes, size: usize) -> Result<()> {
        require!(
            value.size == size,
            CL_INVALID_ARG_SIZE,
            "arg_size is {}, but {self} takes {size} bytes",
            value.size
        );
        Ok(())
    }

    /// The handle that `value` points to, or a null one.
    fn handle<T: Kind>(&self, value: &SizedBytes) -> Result<Handle<T>> {
        self.check_size(value, size_of::<cl_mem>())?;
        let raw = UserPointer::from_address(value.word().unwrap_or(0));
        // SAFETY: for an argument of this kind, the application passes a handle or null.
        Ok(unsafe { Handle::new("*arg_value", raw.0) })
    }

    fn set_value(&self, value: &SizedBytes) -> Result<()> {
        self.check_size(value, self.info.size as usize)?;
        match value.get() {
            Some(bytes) => self.set(bytes, Binding::Bytes),
            None => refuse!(
                CL_INVALID_ARG_VALUE,
                "arg_value is NULL, but {self} takes a value"
            ),
        }
    }

    fn set_local(&self, value: &SizedBytes) -> Result<()> {
        require!(
            value.is_null(),
            CL_INVALID_ARG_VALUE,
            "arg_value must be NULL, as {self} is local"
        );
        self.set(&[], Binding::Local(value.size as u64))
    }

    fn memory<'h>(&self, handle: &'h Handle<Memory>) -> Result<&'h Object<Memory>> {
        let memory = handle.get()?;
        require!(
            memory.context.is(&self.kernel.program.context),
            CL_INVALID_CONTEXT,
            "the memory object for {self} belongs to another context"
        );
        Ok(memory)
    }

    fn set_buffer(&self, value: &SizedBytes) -> Result<()> {
        let handle = self.handle(value)?;
        if handle.is_null() {
            return self.set(&[0; 8], Binding::Bytes);
        }
        let memory = self.memory(&handle)?;
        require!(
            memory.image.is_none(),
            CL_INVALID_MEM_OBJECT,
            "{self} takes a buffer, not an image"
        );
        self.set(&address_of(memory), Binding::Memory(memory.downgrade()))
    }

    fn set_image(&self, value: &SizedBytes) -> Result<()> {
        let handle = self.handle(value)?;
        require!(
            !value.is_null(),
            CL_INVALID_MEM_OBJECT,
            "arg_value is NULL, but {self} takes an image"
        );
        let memory = self.memory(&handle)?;
        let image = memory.require_image("*arg_value")?;
        let given = image.shape.kind.type_name();
        // A typedef hides the kind of image, and then it cannot be checked.
        let declared = &self.info.type_name;
        let is_known = declared.starts_with("image") && declared.ends_with("_t");
        require!(
            !is_known || declared == given,
            CL_INVALID_MEM_OBJECT,
            "{self} was given an {given}"
        );
        let (forbidden, name) = match self.info.access {
            AccessQualifier::ReadOnly => (CL_MEM_WRITE_ONLY, "CL_MEM_WRITE_ONLY"),
            _ => (CL_MEM_READ_ONLY, "CL_MEM_READ_ONLY"),
        };
        require!(
            !memory.flags.has(forbidden),
            CL_INVALID_ARG_VALUE,
            "the access qualifier of {self} rules out an image with {name}"
        );
        let bytes = [&address_of(memory)[..], &image.descriptor().to_bytes()].concat();
        self.set(&bytes, Binding::Memory(memory.downgrade()))
    }

    fn set_sampler(&self, value: &SizedBytes) -> Result<()> {
        let handle = self.handle::<Sampler>(value)?;
        let sampler = handle.get()?;
        (self.kernel.program.context).require_same(&sampler.context, "the sampler")?;
        self.set(&sampler.bits.to_ne_bytes(), Binding::Bytes)
    }
}

/// Right for shared virtual memory. For any other, the core writes the device's address over it.
fn address_of(memory: &Memory) -> [u8; 8] {
    memory.host_address(0).address().to_ne_bytes()
}

#[entry_point(clSetKernelArg)]
pub(super) fn set_argument(
    kernel: Handle<Kernel>,
    arg_index: cl_uint,
    arg_value: SizedBytes,
) -> Result<()> {
    let slot = Slot::new(kernel.get()?, arg_index)?;
    match slot.info.kind {
        ArgumentKind::Value => slot.set_value(&arg_value),
        ArgumentKind::Global | ArgumentKind::Constant => slot.set_buffer(&arg_value),
        ArgumentKind::Local => slot.set_local(&arg_value),
        ArgumentKind::Image => slot.set_image(&arg_value),
        ArgumentKind::Sampler => slot.set_sampler(&arg_value),
    }
}

#[entry_point(clSetKernelArgSVMPointer)]
pub(super) fn set_svm_argument(
    kernel: Handle<Kernel>,
    arg_index: cl_uint,
    arg_value: UserPointer,
) -> Result<()> {
    let kernel = kernel.get()?;
    let context = &kernel.program.context;
    context.require_svm(CL_DEVICE_SVM_COARSE_GRAIN_BUFFER)?;
    let slot = Slot::new(kernel, arg_index)?;
    slot.require_pointer(CL_INVALID_ARG_VALUE)?;
    let binding = match context.find_pointee(arg_value.address() as u64) {
        Some(allocation) => Binding::Shared(allocation.downgrade()),
        None if arg_value.is_null() => Binding::Bytes,
        // The launch goes ahead, so that the report has the line that uses it.
        None if allocations::is_freed(arg_value.address() as u64) => Binding::Bytes,
        None => Binding::HostPointer,
    };
    slot.set(&arg_value.address().to_ne_bytes(), binding)
}

#[entry_point(clSetKernelArgMemPointerINTEL)]
fn set_unified_argument(
    kernel: Handle<Kernel>,
    arg_index: cl_uint,
    arg_value: UserPointer,
) -> Result<()> {
    let slot = Slot::new(kernel.get()?, arg_index)?;
    slot.require_pointer(CL_INVALID_ARG_VALUE)?;
    let address = arg_value.address() as u64;
    slot.set(&address.to_ne_bytes(), Binding::Pointer(address))
}

#[entry_point(clSetKernelArgDevicePointerEXT)]
fn set_device_address_argument(
    kernel: Handle<Kernel>,
    arg_index: cl_uint,
    arg_value: cl_ulong,
) -> Result<()> {
    let kernel = kernel.get()?;
    (kernel.program.context).require_extension("cl_ext_buffer_device_address")?;
    let slot = Slot::new(kernel, arg_index)?;
    slot.require_pointer(CL_INVALID_ARG_INDEX)?;
    slot.set(&arg_value.to_ne_bytes(), Binding::DeviceAddress(arg_value))
}
