//! The table through which the loader calls us, and the lookup of extension functions.

use std::ffi::{CStr, c_char, c_void};

use opencl_sys::cl_platform_id;

use crate::api::*;
use crate::objects::Platform;

/// The loader's `cl_icd_dispatch`. No slot is null, since the loader does not check.
#[repr(transparent)]
pub(super) struct Dispatch([*const (); 150]);

// SAFETY: the slots are the addresses of functions.
unsafe impl Sync for Dispatch {}

macro_rules! slots {
    ($($function:path,)*) => {
        Dispatch([$($function as *const ()),*])
    };
}

/// In the order that `cl_khr_icd` fixes. A comment names a slot that another function serves.
pub(super) static DISPATCH: Dispatch = slots! {
    platform::clGetPlatformIDs,
    platform::clGetPlatformInfo,
    device::clGetDeviceIDs,
    device_info::clGetDeviceInfo,
    context::clCreateContext,
    context::clCreateContextFromType,
    context::clRetainContext,
    context::clReleaseContext,
    context::clGetContextInfo,
    queue::clCreateCommandQueue,
    queue::clRetainCommandQueue,
    queue::clReleaseCommandQueue,
    queue::clGetCommandQueueInfo,
    absent::clSetCommandQueueProperty,
    buffer::clCreateBuffer,
    image::clCreateImage2D,
    image::clCreateImage3D,
    memory::clRetainMemObject,
    memory::clReleaseMemObject,
    image::clGetSupportedImageFormats,
    memory::clGetMemObjectInfo,
    image::clGetImageInfo,
    sampler::clCreateSampler,
    sampler::clRetainSampler,
    sampler::clReleaseSampler,
    sampler::clGetSamplerInfo,
    program::clCreateProgramWithSource,
    program::clCreateProgramWithBinary,
    program::clRetainProgram,
    program::clReleaseProgram,
    build::clBuildProgram,
    platform::clUnloadCompiler,
    program::clGetProgramInfo,
    program::clGetProgramBuildInfo,
    kernel::clCreateKernel,
    kernel::clCreateKernelsInProgram,
    kernel::clRetainKernel,
    kernel::clReleaseKernel,
    kernel::clSetKernelArg,
    kernel_info::clGetKernelInfo,
    kernel_info::clGetKernelWorkGroupInfo,
    event::clWaitForEvents,
    event::clGetEventInfo,
    event::clRetainEvent,
    event::clReleaseEvent,
    event::clGetEventProfilingInfo,
    queue::clFlush,
    queue::clFinish,
    transfer::clEnqueueReadBuffer,
    transfer::clEnqueueWriteBuffer,
    transfer::clEnqueueCopyBuffer,
    image_transfer::clEnqueueReadImage,
    image_transfer::clEnqueueWriteImage,
    image_transfer::clEnqueueCopyImage,
    image_transfer::clEnqueueCopyImageToBuffer,
    image_transfer::clEnqueueCopyBufferToImage,
    map::clEnqueueMapBuffer,
    map::clEnqueueMapImage,
    map::clEnqueueUnmapMemObject,
    launch::clEnqueueNDRangeKernel,
    launch::clEnqueueTask,
    absent::clEnqueueNativeKernel,
    queue::clEnqueueMarker,
    queue::clEnqueueWaitForEvents,
    queue::clEnqueueBarrier,
    extension_function,
    absent::clCreateFromGLBuffer,
    absent::clCreateFromGLTexture, // clCreateFromGLTexture2D
    absent::clCreateFromGLTexture, // clCreateFromGLTexture3D
    absent::clCreateFromGLRenderbuffer,
    absent::clUnlistedExtension, // clGetGLObjectInfo
    absent::clUnlistedExtension, // clGetGLTextureInfo
    absent::clUnlistedExtension, // clEnqueueAcquireGLObjects
    absent::clUnlistedExtension, // clEnqueueReleaseGLObjects
    absent::clUnlistedExtension, // clGetGLContextInfoKHR
    absent::clUnlistedExtension, // clGetDeviceIDsFromD3D10KHR
    absent::clUnlistedExtension, // clCreateFromD3D10BufferKHR
    absent::clUnlistedExtension, // clCreateFromD3D10Texture2DKHR
    absent::clUnlistedExtension, // clCreateFromD3D10Texture3DKHR
    absent::clUnlistedExtension, // clEnqueueAcquireD3D10ObjectsKHR
    absent::clUnlistedExtension, // clEnqueueReleaseD3D10ObjectsKHR
    event::clSetEventCallback,
    buffer::clCreateSubBuffer,
    memory::clSetMemObjectDestructorCallback,
    event::clCreateUserEvent,
    event::clSetUserEventStatus,
    transfer::clEnqueueReadBufferRect,
    transfer::clEnqueueWriteBufferRect,
    transfer::clEnqueueCopyBufferRect,
    absent::clUnlistedExtension, // clCreateSubDevicesEXT
    device::clRetainDevice, // clRetainDeviceEXT
    device::clReleaseDevice, // clReleaseDeviceEXT
    absent::clCreateEventFromGLsyncKHR,
    partition::clCreateSubDevices,
    device::clRetainDevice,
    device::clReleaseDevice,
    image::clCreateImage,
    absent::clCreateProgramWithBuiltInKernels,
    build::clCompileProgram,
    build::clLinkProgram,
    platform::clUnloadPlatformCompiler,
    kernel_info::clGetKernelArgInfo,
    transfer::clEnqueueFillBuffer,
    image_transfer::clEnqueueFillImage,
    memory::clEnqueueMigrateMemObjects,
    queue::clEnqueueMarkerWithWaitList,
    queue::clEnqueueBarrierWithWaitList,
    extension_function_for_platform,
    absent::clCreateFromGLTexture,
    absent::clUnlistedExtension, // clGetDeviceIDsFromD3D11KHR
    absent::clUnlistedExtension, // clCreateFromD3D11BufferKHR
    absent::clUnlistedExtension, // clCreateFromD3D11Texture2DKHR
    absent::clUnlistedExtension, // clCreateFromD3D11Texture3DKHR
    absent::clUnlistedExtension, // clCreateFromDX9MediaSurfaceKHR
    absent::clUnlistedExtension, // clEnqueueAcquireD3D11ObjectsKHR
    absent::clUnlistedExtension, // clEnqueueReleaseD3D11ObjectsKHR
    absent::clUnlistedExtension, // clGetDeviceIDsFromDX9MediaAdapterKHR
    absent::clUnlistedExtension, // clEnqueueAcquireDX9MediaSurfacesKHR
    absent::clUnlistedExtension, // clEnqueueReleaseDX9MediaSurfacesKHR
    absent::clCreateFromEGLImageKHR,
    absent::clUnlistedExtension, // clEnqueueAcquireEGLObjectsKHR
    absent::clUnlistedExtension, // clEnqueueReleaseEGLObjectsKHR
    absent::clCreateEventFromEGLSyncKHR,
    queue::clCreateCommandQueueWithProperties,
    absent::clCreatePipe,
    absent::clGetPipeInfo,
    shared_memory::clSVMAlloc,
    shared_memory::clSVMFree,
    shared_memory::clEnqueueSVMFree,
    shared_memory::clEnqueueSVMMemcpy,
    shared_memory::clEnqueueSVMMemFill,
    shared_memory::clEnqueueSVMMap,
    shared_memory::clEnqueueSVMUnmap,
    sampler::clCreateSamplerWithProperties,
    kernel::clSetKernelArgSVMPointer,
    kernel::clSetKernelExecInfo,
    kernel_info::clGetKernelSubGroupInfo, // clGetKernelSubGroupInfoKHR
    kernel::clCloneKernel,
    program::clCreateProgramWithIL,
    shared_memory::clEnqueueSVMMigrateMem,
    device::clGetDeviceAndHostTimer,
    device::clGetHostTimer,
    kernel_info::clGetKernelSubGroupInfo,
    absent::clSetDefaultDeviceCommandQueue,
    absent::clSetProgramReleaseCallback,
    program::clSetProgramSpecializationConstant,
    buffer::clCreateBufferWithProperties,
    image::clCreateImageWithProperties,
    context::clSetContextDestructorCallback,
    launch::clGetKernelSuggestedLocalWorkSizeKHR, // clGetKernelSuggestedLocalWorkSize
};

/// # Safety
/// `name` is null or a terminated string.
pub(crate) unsafe extern "C" fn extension_function(name: *const c_char) -> *mut c_void {
    if name.is_null() {
        return std::ptr::null_mut();
    }
    // SAFETY: the caller's promise.
    match unsafe { CStr::from_ptr(name) }.to_bytes() {
        b"clIcdGetPlatformIDsKHR" => platform::clGetPlatformIDs as _,
        // Loaders look here for a function that the library does not export.
        b"clGetPlatformInfo" => platform::clGetPlatformInfo as _,
        b"clCreateCommandQueueWithPropertiesKHR" => queue::clCreateCommandQueueWithProperties as _,
        b"clCreateProgramWithILKHR" => program::clCreateProgramWithIL as _,
        b"clGetKernelSubGroupInfoKHR" => kernel_info::clGetKernelSubGroupInfo as _,
        b"clGetKernelSuggestedLocalWorkSizeKHR" => {
            launch::clGetKernelSuggestedLocalWorkSizeKHR as _
        }
        _ => std::ptr::null_mut(),
    }
}

unsafe extern "C" fn extension_function_for_platform(
    platform: cl_platform_id,
    name: *const c_char,
) -> *mut c_void {
    if platform != Platform::get().handle() {
        return std::ptr::null_mut();
    }
    // SAFETY: the application passes null or a terminated string.
    unsafe { extension_function(name) }
}
