//! The table through which the loader calls us, and the lookup of extension functions.

use std::ffi::{CStr, c_char, c_void};

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::cl_platform_id;

use super::signature::{refuse, serve};
use crate::api::*;
use crate::objects::Platform;

/// No field is `None`, since the loader does not check.
pub(super) static DISPATCH: cl_icd_dispatch = cl_icd_dispatch {
    clGetPlatformIDs: serve(platform::clGetPlatformIDs),
    clGetPlatformInfo: serve(platform::clGetPlatformInfo),
    clGetDeviceIDs: serve(device::clGetDeviceIDs),
    clGetDeviceInfo: serve(device_info::clGetDeviceInfo),
    clCreateContext: serve(context::clCreateContext),
    clCreateContextFromType: serve(context::clCreateContextFromType),
    clRetainContext: serve(context::clRetainContext),
    clReleaseContext: serve(context::clReleaseContext),
    clGetContextInfo: serve(context::clGetContextInfo),
    clCreateCommandQueue: serve(queue::clCreateCommandQueue),
    clRetainCommandQueue: serve(queue::clRetainCommandQueue),
    clReleaseCommandQueue: serve(queue::clReleaseCommandQueue),
    clGetCommandQueueInfo: serve(queue::clGetCommandQueueInfo),
    clSetCommandQueueProperty: refuse(absent::clSetCommandQueueProperty),
    clCreateBuffer: serve(buffer::clCreateBuffer),
    clCreateImage2D: serve(image::clCreateImage2D),
    clCreateImage3D: serve(image::clCreateImage3D),
    clRetainMemObject: serve(memory::clRetainMemObject),
    clReleaseMemObject: serve(memory::clReleaseMemObject),
    clGetSupportedImageFormats: serve(image::clGetSupportedImageFormats),
    clGetMemObjectInfo: serve(memory::clGetMemObjectInfo),
    clGetImageInfo: serve(image::clGetImageInfo),
    clCreateSampler: serve(sampler::clCreateSampler),
    clRetainSampler: serve(sampler::clRetainSampler),
    clReleaseSampler: serve(sampler::clReleaseSampler),
    clGetSamplerInfo: serve(sampler::clGetSamplerInfo),
    clCreateProgramWithSource: serve(program::clCreateProgramWithSource),
    clCreateProgramWithBinary: serve(program::clCreateProgramWithBinary),
    clRetainProgram: serve(program::clRetainProgram),
    clReleaseProgram: serve(program::clReleaseProgram),
    clBuildProgram: serve(build::clBuildProgram),
    clUnloadCompiler: serve(platform::clUnloadCompiler),
    clGetProgramInfo: serve(program::clGetProgramInfo),
    clGetProgramBuildInfo: serve(program::clGetProgramBuildInfo),
    clCreateKernel: serve(kernel::clCreateKernel),
    clCreateKernelsInProgram: serve(kernel::clCreateKernelsInProgram),
    clRetainKernel: serve(kernel::clRetainKernel),
    clReleaseKernel: serve(kernel::clReleaseKernel),
    clSetKernelArg: serve(kernel::clSetKernelArg),
    clGetKernelInfo: serve(kernel_info::clGetKernelInfo),
    clGetKernelWorkGroupInfo: serve(kernel_info::clGetKernelWorkGroupInfo),
    clWaitForEvents: serve(event::clWaitForEvents),
    clGetEventInfo: serve(event::clGetEventInfo),
    clRetainEvent: serve(event::clRetainEvent),
    clReleaseEvent: serve(event::clReleaseEvent),
    clGetEventProfilingInfo: serve(event::clGetEventProfilingInfo),
    clFlush: serve(queue::clFlush),
    clFinish: serve(queue::clFinish),
    clEnqueueReadBuffer: serve(transfer::clEnqueueReadBuffer),
    clEnqueueWriteBuffer: serve(transfer::clEnqueueWriteBuffer),
    clEnqueueCopyBuffer: serve(transfer::clEnqueueCopyBuffer),
    clEnqueueReadImage: serve(image_transfer::clEnqueueReadImage),
    clEnqueueWriteImage: serve(image_transfer::clEnqueueWriteImage),
    clEnqueueCopyImage: serve(image_transfer::clEnqueueCopyImage),
    clEnqueueCopyImageToBuffer: serve(image_transfer::clEnqueueCopyImageToBuffer),
    clEnqueueCopyBufferToImage: serve(image_transfer::clEnqueueCopyBufferToImage),
    clEnqueueMapBuffer: serve(map::clEnqueueMapBuffer),
    clEnqueueMapImage: serve(map::clEnqueueMapImage),
    clEnqueueUnmapMemObject: serve(map::clEnqueueUnmapMemObject),
    clEnqueueNDRangeKernel: serve(launch::clEnqueueNDRangeKernel),
    clEnqueueTask: serve(launch::clEnqueueTask),
    clEnqueueNativeKernel: refuse(absent::clEnqueueNativeKernel),
    clEnqueueMarker: serve(queue::clEnqueueMarker),
    clEnqueueWaitForEvents: serve(queue::clEnqueueWaitForEvents),
    clEnqueueBarrier: serve(queue::clEnqueueBarrier),
    clGetExtensionFunctionAddress: serve(extension_function as unsafe extern "C" fn(_) -> _),
    clCreateFromGLBuffer: serve(absent::clCreateFromGLBuffer),
    clCreateFromGLTexture2D: serve(absent::clCreateFromGLTexture),
    clCreateFromGLTexture3D: serve(absent::clCreateFromGLTexture),
    clCreateFromGLRenderbuffer: serve(absent::clCreateFromGLRenderbuffer),
    clGetGLObjectInfo: refuse(absent::clUnlistedExtension),
    clGetGLTextureInfo: refuse(absent::clUnlistedExtension),
    clEnqueueAcquireGLObjects: refuse(absent::clUnlistedExtension),
    clEnqueueReleaseGLObjects: refuse(absent::clUnlistedExtension),
    clGetGLContextInfoKHR: refuse(absent::clUnlistedExtension),
    clGetDeviceIDsFromD3D10KHR: refuse(absent::clUnlistedExtension),
    clCreateFromD3D10BufferKHR: serve(absent::clCreateFromD3DBuffer),
    clCreateFromD3D10Texture2DKHR: serve(absent::clCreateFromD3DTexture),
    clCreateFromD3D10Texture3DKHR: serve(absent::clCreateFromD3DTexture),
    clEnqueueAcquireD3D10ObjectsKHR: refuse(absent::clUnlistedExtension),
    clEnqueueReleaseD3D10ObjectsKHR: refuse(absent::clUnlistedExtension),
    clSetEventCallback: serve(event::clSetEventCallback),
    clCreateSubBuffer: serve(buffer::clCreateSubBuffer),
    clSetMemObjectDestructorCallback: serve(memory::clSetMemObjectDestructorCallback),
    clCreateUserEvent: serve(event::clCreateUserEvent),
    clSetUserEventStatus: serve(event::clSetUserEventStatus),
    clEnqueueReadBufferRect: serve(transfer::clEnqueueReadBufferRect),
    clEnqueueWriteBufferRect: serve(transfer::clEnqueueWriteBufferRect),
    clEnqueueCopyBufferRect: serve(transfer::clEnqueueCopyBufferRect),
    clCreateSubDevicesEXT: refuse(absent::clUnlistedExtension),
    clRetainDeviceEXT: serve(device::clRetainDevice),
    clReleaseDeviceEXT: serve(device::clReleaseDevice),
    clCreateEventFromGLsyncKHR: serve(absent::clCreateEventFromGLsyncKHR),
    clCreateSubDevices: serve(partition::clCreateSubDevices),
    clRetainDevice: serve(device::clRetainDevice),
    clReleaseDevice: serve(device::clReleaseDevice),
    clCreateImage: serve(image::clCreateImage),
    clCreateProgramWithBuiltInKernels: serve(absent::clCreateProgramWithBuiltInKernels),
    clCompileProgram: serve(build::clCompileProgram),
    clLinkProgram: serve(build::clLinkProgram),
    clUnloadPlatformCompiler: serve(platform::clUnloadPlatformCompiler),
    clGetKernelArgInfo: serve(kernel_info::clGetKernelArgInfo),
    clEnqueueFillBuffer: serve(transfer::clEnqueueFillBuffer),
    clEnqueueFillImage: serve(image_transfer::clEnqueueFillImage),
    clEnqueueMigrateMemObjects: serve(memory::clEnqueueMigrateMemObjects),
    clEnqueueMarkerWithWaitList: serve(queue::clEnqueueMarkerWithWaitList),
    clEnqueueBarrierWithWaitList: serve(queue::clEnqueueBarrierWithWaitList),
    clGetExtensionFunctionAddressForPlatform: serve(
        extension_function_for_platform as unsafe extern "C" fn(_, _) -> _,
    ),
    clCreateFromGLTexture: serve(absent::clCreateFromGLTexture),
    clGetDeviceIDsFromD3D11KHR: refuse(absent::clUnlistedExtension),
    clCreateFromD3D11BufferKHR: serve(absent::clCreateFromD3DBuffer),
    clCreateFromD3D11Texture2DKHR: serve(absent::clCreateFromD3DTexture),
    clCreateFromD3D11Texture3DKHR: serve(absent::clCreateFromD3DTexture),
    clCreateFromDX9MediaSurfaceKHR: serve(absent::clCreateFromDX9MediaSurfaceKHR),
    clEnqueueAcquireD3D11ObjectsKHR: refuse(absent::clUnlistedExtension),
    clEnqueueReleaseD3D11ObjectsKHR: refuse(absent::clUnlistedExtension),
    clGetDeviceIDsFromDX9MediaAdapterKHR: refuse(absent::clUnlistedExtension),
    clEnqueueAcquireDX9MediaSurfacesKHR: refuse(absent::clUnlistedExtension),
    clEnqueueReleaseDX9MediaSurfacesKHR: refuse(absent::clUnlistedExtension),
    clCreateFromEGLImageKHR: serve(absent::clCreateFromEGLImageKHR),
    clEnqueueAcquireEGLObjectsKHR: refuse(absent::clUnlistedExtension),
    clEnqueueReleaseEGLObjectsKHR: refuse(absent::clUnlistedExtension),
    clCreateEventFromEGLSyncKHR: serve(absent::clCreateEventFromEGLSyncKHR),
    clCreateCommandQueueWithProperties: serve(queue::clCreateCommandQueueWithProperties),
    clCreatePipe: serve(absent::clCreatePipe),
    clGetPipeInfo: refuse(absent::clGetPipeInfo),
    clSVMAlloc: serve(shared_memory::clSVMAlloc),
    clSVMFree: serve(shared_memory::clSVMFree),
    clEnqueueSVMFree: serve(shared_memory::clEnqueueSVMFree),
    clEnqueueSVMMemcpy: serve(shared_memory::clEnqueueSVMMemcpy),
    clEnqueueSVMMemFill: serve(shared_memory::clEnqueueSVMMemFill),
    clEnqueueSVMMap: serve(shared_memory::clEnqueueSVMMap),
    clEnqueueSVMUnmap: serve(shared_memory::clEnqueueSVMUnmap),
    clCreateSamplerWithProperties: serve(sampler::clCreateSamplerWithProperties),
    clSetKernelArgSVMPointer: serve(kernel::clSetKernelArgSVMPointer),
    clSetKernelExecInfo: serve(kernel::clSetKernelExecInfo),
    clGetKernelSubGroupInfoKHR: serve(kernel_info::clGetKernelSubGroupInfo),
    clCloneKernel: serve(kernel::clCloneKernel),
    clCreateProgramWithIL: serve(program::clCreateProgramWithIL),
    clEnqueueSVMMigrateMem: serve(shared_memory::clEnqueueSVMMigrateMem),
    clGetDeviceAndHostTimer: serve(device::clGetDeviceAndHostTimer),
    clGetHostTimer: serve(device::clGetHostTimer),
    clGetKernelSubGroupInfo: serve(kernel_info::clGetKernelSubGroupInfo),
    clSetDefaultDeviceCommandQueue: refuse(absent::clSetDefaultDeviceCommandQueue),
    clSetProgramReleaseCallback: refuse(absent::clSetProgramReleaseCallback),
    clSetProgramSpecializationConstant: serve(program::clSetProgramSpecializationConstant),
    clCreateBufferWithProperties: serve(buffer::clCreateBufferWithProperties),
    clCreateImageWithProperties: serve(image::clCreateImageWithProperties),
    clSetContextDestructorCallback: serve(context::clSetContextDestructorCallback),
    clGetKernelSuggestedLocalWorkSize: serve(launch::clGetKernelSuggestedLocalWorkSizeKHR),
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
