//! `cl_khr_spirv_queries`: what a SPIR-V module may declare.

use std::collections::BTreeSet;
use std::ffi::{CStr, c_void};

use opencl_sys::*;
use spirv::Capability::{self, *};

use crate::boundary::{Answered, Info};
use crate::error::Result;
use crate::objects::Device;

/// All but the first hold only debug information, which is dropped.
const INSTRUCTION_SETS: [&CStr; 5] = [
    c"OpenCL.std",
    c"DebugInfo",
    c"OpenCL.DebugInfo.100",
    c"NonSemantic.Shader.DebugInfo.100",
    c"NonSemantic.Shader.DebugInfo.200",
];

/// An extension or a feature of OpenCL, and the extensions and capabilities of SPIR-V that it brings.
type Row = (
    &'static str,
    &'static [&'static CStr],
    &'static [Capability],
);

#[rustfmt::skip]
const ROWS: &[Row] = &[
    ("cl_khr_il_program", &[], &[Addresses, Float16Buffer, Int8, Int16, Int64, Kernel, Linkage, UniformDecoration, Vector16]),
    ("cl_khr_il_program", &[c"SPV_KHR_non_semantic_info"], &[]),
    ("cl_khr_il_program", &[c"SPV_KHR_fma"], &[FMAKHR]),
    ("cl_khr_il_program", &[c"SPV_EXT_arithmetic_fence"], &[ArithmeticFenceEXT]),
    ("cl_khr_il_program", &[c"SPV_EXT_optnone", c"SPV_INTEL_optnone"], &[OptNoneEXT]),
    ("cl_khr_il_program", &[c"SPV_INTEL_cache_controls"], &[CacheControlsINTEL]),
    ("cl_khr_il_program", &[c"SPV_INTEL_memory_access_aliasing"], &[MemoryAccessAliasingINTEL]),
    ("cl_khr_il_program", &[c"SPV_INTEL_unstructured_loop_controls"], &[UnstructuredLoopControlsINTEL]),
    ("cl_khr_expect_assume", &[c"SPV_KHR_expect_assume"], &[ExpectAssumeKHR]),
    ("cl_khr_spirv_linkonce_odr", &[c"SPV_KHR_linkonce_odr"], &[]),
    ("cl_khr_spirv_no_integer_wrap_decoration", &[c"SPV_KHR_no_integer_wrap_decoration"], &[]),
    ("cl_khr_fp16", &[], &[Float16]),
    ("cl_khr_fp64", &[], &[Float64]),
    ("cl_khr_int64_base_atomics", &[], &[Int64Atomics]),
    ("cl_khr_extended_bit_ops", &[c"SPV_KHR_bit_instructions"], &[BitInstructions]),
    ("cl_khr_integer_dot_product", &[c"SPV_KHR_integer_dot_product"], &[DotProduct, DotProductInput4x8Bit, DotProductInput4x8BitPacked, DotProductInputAll]),
    ("cl_khr_kernel_clock", &[c"SPV_KHR_shader_clock"], &[ShaderClockKHR]),
    ("cl_ext_float_atomics", &[c"SPV_EXT_shader_atomic_float_add", c"SPV_EXT_shader_atomic_float_min_max"], &[AtomicFloat32AddEXT, AtomicFloat32MinMaxEXT]),
    ("__opencl_c_ext_fp16_global_atomic_add", &[c"SPV_EXT_shader_atomic_float16_add"], &[AtomicFloat16AddEXT, AtomicFloat16MinMaxEXT]),
    ("__opencl_c_ext_fp64_global_atomic_add", &[], &[AtomicFloat64AddEXT, AtomicFloat64MinMaxEXT]),
    ("__opencl_c_images", &[], &[Image1D, ImageBasic, ImageBuffer, LiteralSampler, Sampled1D, SampledBuffer]),
    ("__opencl_c_read_write_images", &[], &[ImageReadWrite]),
    ("__opencl_c_generic_address_space", &[], &[GenericPointer]),
    ("__opencl_c_work_group_collective_functions", &[], &[Groups]),
    ("__opencl_c_subgroups", &[], &[Groups, SubgroupDispatch]),
    ("cl_khr_subgroup_ballot", &[], &[GroupNonUniformBallot]),
    ("cl_khr_subgroup_clustered_reduce", &[], &[GroupNonUniformClustered]),
    ("cl_khr_subgroup_non_uniform_arithmetic", &[], &[GroupNonUniformArithmetic]),
    ("cl_khr_subgroup_non_uniform_vote", &[], &[GroupNonUniform, GroupNonUniformVote]),
    ("cl_khr_subgroup_rotate", &[c"SPV_KHR_subgroup_rotate"], &[GroupNonUniformRotateKHR]),
    ("cl_khr_subgroup_shuffle", &[], &[GroupNonUniformShuffle]),
    ("cl_khr_subgroup_shuffle_relative", &[], &[GroupNonUniformShuffleRelative]),
    ("__opencl_c_work_group_collective_functions", &[c"SPV_KHR_uniform_group_instructions"], &[GroupUniformArithmeticKHR]),
    ("cl_intel_spirv_subgroups", &[c"SPV_INTEL_subgroups"], &[SubgroupShuffleINTEL, SubgroupBufferBlockIOINTEL, SubgroupImageBlockIOINTEL]),
];

pub(super) fn answers(device: &Device, name: cl_uint) -> bool {
    let names = CL_DEVICE_SPIRV_EXTENDED_INSTRUCTION_SETS..=CL_DEVICE_SPIRV_CAPABILITIES;
    names.contains(&name) && device.has("cl_khr_spirv_queries")
}

pub(super) fn get(device: &Device, name: cl_uint, info: Info) -> Result<Answered> {
    let rows = ROWS.iter().filter(|(needed, ..)| device.has(needed));
    match name {
        CL_DEVICE_SPIRV_EXTENDED_INSTRUCTION_SETS => texts(INSTRUCTION_SETS.iter(), info),
        CL_DEVICE_SPIRV_EXTENSIONS => texts(rows.flat_map(|(_, names, _)| *names), info),
        _ => {
            let capabilities = rows.flat_map(|(.., capabilities)| *capabilities);
            let numbers: BTreeSet<cl_uint> = capabilities.map(|&each| each as cl_uint).collect();
            info.array(&Vec::from_iter(numbers))
        }
    }
}

/// The answer is an array of pointers to strings that the application may keep.
fn texts<'a>(names: impl Iterator<Item = &'a &'static CStr>, info: Info) -> Result<Answered> {
    let pointers = names.map(|name| name.as_ptr().cast_mut().cast::<c_void>());
    info.array(&pointers.collect::<Vec<_>>())
}
