//! Optional features that Gantry lacks, refused in the way that OpenCL prescribes.
//!
//! A call that returns a status may leave out trailing parameters, which C callers allow.

use opencl_sys::*;

use crate::boundary::{Handle, Handles, Properties, Text, UserPointer, entry_point};
use crate::error::{Result, refuse};
use crate::objects::{Context, Device, Memory, Program, Queue};

#[entry_point(clCreatePipe, errcode)]
fn create_pipe(
    context: Handle<Context>,
    _flags: cl_mem_flags,
    _pipe_packet_size: cl_uint,
    _pipe_max_packets: cl_uint,
    _properties: Properties,
) -> Result<UserPointer> {
    context.get()?;
    refuse!(CL_INVALID_OPERATION, "pipes are not supported")
}

#[entry_point(clGetPipeInfo)]
fn get_pipe_info(_pipe: Handle<Memory>) -> Result<()> {
    refuse!(
        CL_INVALID_MEM_OBJECT,
        "pipe is not a pipe; pipes are not supported"
    )
}

#[entry_point(clSetDefaultDeviceCommandQueue)]
fn set_default_device_queue(context: Handle<Context>) -> Result<()> {
    context.get()?;
    refuse!(
        CL_INVALID_OPERATION,
        "queues on the device are not supported"
    )
}

/// Only OpenCL 1.0 let a queue change.
#[entry_point(clSetCommandQueueProperty)]
fn set_queue_property(command_queue: Handle<Queue>) -> Result<()> {
    command_queue.get()?;
    refuse!(
        CL_INVALID_OPERATION,
        "a queue's properties are fixed when it is created"
    )
}

#[entry_point(clEnqueueNativeKernel)]
fn enqueue_native_kernel(command_queue: Handle<Queue>) -> Result<()> {
    command_queue.get()?;
    refuse!(CL_INVALID_OPERATION, "native kernels are not supported")
}

#[entry_point(clSetProgramReleaseCallback)]
fn set_program_release_callback(program: Handle<Program>) -> Result<()> {
    program.get()?;
    refuse!(
        CL_INVALID_OPERATION,
        "program-scope destructors are not supported"
    )
}

#[entry_point(clCreateProgramWithBuiltInKernels, errcode)]
fn create_with_built_in_kernels(
    context: Handle<Context>,
    device_list: Handles<Device>,
    kernel_names: Text,
) -> Result<UserPointer> {
    let context = context.get()?;
    for device in device_list.required()? {
        context.require_device(device)?;
    }
    let names = kernel_names.required()?.escape_ascii();
    refuse!(
        CL_INVALID_VALUE,
        "kernel_names is \"{names}\", but there are no built-in kernels"
    )
}

/// Stands for every call of an unlisted extension that returns a status.
#[entry_point(clUnlistedExtension)]
fn unlisted_extension() -> Result<()> {
    refuse!(
        CL_INVALID_OPERATION,
        "graphics sharing and cl_ext_device_fission are not supported"
    )
}

fn no_graphics_sharing() -> Result<UserPointer> {
    refuse!(CL_INVALID_CONTEXT, "graphics sharing is not supported")
}

/// Defines creating calls of the sharing extensions.
macro_rules! shared_objects {
    ($($c_name:ident => $name:ident($($unused:ident: $type:ty),*);)*) => {$(
        #[entry_point($c_name, errcode)]
        fn $name(_context: Handle<Context>, $($unused: $type),*) -> Result<UserPointer> {
            no_graphics_sharing()
        }
    )*};
}

shared_objects! {
    clCreateEventFromGLsyncKHR => from_gl_sync(_sync: UserPointer);
    clCreateEventFromEGLSyncKHR => from_egl_sync(_sync: UserPointer, _display: UserPointer);
    clCreateFromGLBuffer => from_gl_buffer(_flags: cl_mem_flags, _buffer: cl_uint);
    clCreateFromGLRenderbuffer => from_gl_renderbuffer(_flags: cl_mem_flags, _buffer: cl_uint);
    clCreateFromGLTexture => from_gl_texture(
        _flags: cl_mem_flags, _target: cl_uint, _level: cl_int, _texture: cl_uint
    );
    clCreateFromEGLImageKHR => from_egl_image(
        _display: UserPointer, _image: UserPointer, _flags: cl_mem_flags, _properties: Properties
    );
    clCreateFromD3DBuffer => from_d3d_buffer(_flags: cl_mem_flags, _resource: UserPointer);
    clCreateFromD3DTexture => from_d3d_texture(
        _flags: cl_mem_flags, _resource: UserPointer, _subresource: cl_uint
    );
    clCreateFromDX9MediaSurfaceKHR => from_dx9_surface(
        _flags: cl_mem_flags, _adapter_type: cl_uint, _surface: UserPointer, _plane: cl_uint
    );
}
