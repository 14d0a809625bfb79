//! The device queries of the extensions to the kernel language.

#![expect(non_upper_case_globals, reason = "the specification writes `4x8BIT`")]

use gantry_compiler::{CXX_EXTENSION, DotInstructions};
use opencl_sys::*;

use super::version::version;
use crate::boundary::{Answered, Info};
use crate::error::Result;
use crate::objects::Device;

// `opencl-sys` lacks `cl_ext_float_atomics`.
const SINGLE_FP_ATOMIC_CAPABILITIES: cl_uint = 0x4231;
const DOUBLE_FP_ATOMIC_CAPABILITIES: cl_uint = 0x4232;
const HALF_FP_ATOMIC_CAPABILITIES: cl_uint = 0x4233;
const FP_ATOMIC_LOAD_STORE: cl_bitfield = 1 << 0;
const FP_ATOMIC_ADD: cl_bitfield = 1 << 1;
const FP_ATOMIC_MIN_MAX: cl_bitfield = 1 << 2;
/// The bits for local memory lie this far above those for global memory.
const FP_ATOMIC_LOCAL_SHIFT: u32 = 16;

pub(super) fn answers(device: &Device, name: cl_uint) -> bool {
    device.has(match name {
        CL_DEVICE_INTEGER_DOT_PRODUCT_CAPABILITIES
        | CL_DEVICE_INTEGER_DOT_PRODUCT_ACCELERATION_PROPERTIES_8BIT
        | CL_DEVICE_INTEGER_DOT_PRODUCT_ACCELERATION_PROPERTIES_4x8BIT_PACKED => {
            "cl_khr_integer_dot_product"
        }
        SINGLE_FP_ATOMIC_CAPABILITIES
        | DOUBLE_FP_ATOMIC_CAPABILITIES
        | HALF_FP_ATOMIC_CAPABILITIES => "cl_ext_float_atomics",
        CL_DEVICE_KERNEL_CLOCK_CAPABILITIES_KHR => "cl_khr_kernel_clock",
        CL_DEVICE_CXX_FOR_OPENCL_NUMERIC_VERSION_EXT => CXX_EXTENSION,
        _ => return false,
    })
}

pub(super) fn get(device: &Device, name: cl_uint, info: Info) -> Result<Answered> {
    match name {
        CL_DEVICE_INTEGER_DOT_PRODUCT_CAPABILITIES => info.value::<cl_bitfield>(
            CL_DEVICE_INTEGER_DOT_PRODUCT_INPUT_4x8BIT_PACKED
                | CL_DEVICE_INTEGER_DOT_PRODUCT_INPUT_4x8BIT,
        ),
        CL_DEVICE_INTEGER_DOT_PRODUCT_ACCELERATION_PROPERTIES_8BIT
        | CL_DEVICE_INTEGER_DOT_PRODUCT_ACCELERATION_PROPERTIES_4x8BIT_PACKED => {
            let instructions = DotInstructions::of(&device.target);
            let like = instructions >= DotInstructions::LikeSigns;
            let mixed = instructions == DotInstructions::AnySigns;
            // Signed, unsigned and mixed; then the same with saturation.
            info.array(&[like, like, mixed, like, like, mixed].map(cl_bool::from))
        }
        SINGLE_FP_ATOMIC_CAPABILITIES => info.value(float_atomics(device, "fp32")),
        DOUBLE_FP_ATOMIC_CAPABILITIES => info.value(float_atomics(device, "fp64")),
        HALF_FP_ATOMIC_CAPABILITIES => info.value(float_atomics(device, "fp16")),
        CL_DEVICE_KERNEL_CLOCK_CAPABILITIES_KHR => info.value(clock_scopes(device)),
        // The version that plain `-cl-std=CLC++` chooses.
        CL_DEVICE_CXX_FOR_OPENCL_NUMERIC_VERSION_EXT => info.value::<cl_version>(version(1, 0)),
        _ => info.unknown(name),
    }
}

/// A device that can add numbers of a precision has every operation for it, in both memories.
fn float_atomics(device: &Device, precision: &str) -> cl_bitfield {
    const GLOBAL: cl_bitfield = FP_ATOMIC_LOAD_STORE | FP_ATOMIC_ADD | FP_ATOMIC_MIN_MAX;
    if device.has(&format!("__opencl_c_ext_{precision}_global_atomic_add")) {
        GLOBAL | GLOBAL << FP_ATOMIC_LOCAL_SHIFT
    } else {
        0
    }
}

fn clock_scopes(device: &Device) -> cl_bitfield {
    let scopes = [
        ("device", CL_DEVICE_KERNEL_CLOCK_SCOPE_DEVICE_KHR),
        ("work_group", CL_DEVICE_KERNEL_CLOCK_SCOPE_WORK_GROUP_KHR),
        ("sub_group", CL_DEVICE_KERNEL_CLOCK_SCOPE_SUB_GROUP_KHR),
    ];
    let has = |scope| device.has(&format!("__opencl_c_kernel_clock_scope_{scope}"));
    let present = scopes.into_iter().filter(|&(scope, _)| has(scope));
    present.fold(0, |all, (_, bit)| all | bit)
}
