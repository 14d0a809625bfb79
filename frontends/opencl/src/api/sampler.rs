//! Samplers.

use opencl_sys::*;

use crate::boundary::{Answered, Handle, Info, Properties, Ref, entry_point};
use crate::error::{Result, refuse};
use crate::objects::{Context, Sampler};

#[entry_point(clCreateSampler, errcode)]
fn create(
    context: Handle<Context>,
    normalized_coords: cl_bool,
    addressing_mode: cl_addressing_mode,
    filter_mode: cl_filter_mode,
) -> Result<Ref<Sampler>> {
    let settings = [normalized_coords, addressing_mode, filter_mode].map(u64::from);
    Sampler::create(context.get()?, settings, Vec::new())
}

#[entry_point(clCreateSamplerWithProperties, errcode)]
fn create_with_properties(
    context: Handle<Context>,
    sampler_properties: Properties,
) -> Result<Ref<Sampler>> {
    let context = context.get()?;
    let properties = sampler_properties.to_vec();
    let [mut normalised, mut addressing, mut filter] =
        [CL_TRUE, CL_ADDRESS_CLAMP, CL_FILTER_NEAREST].map(u64::from);
    for (name, value) in Properties::pairs(&properties, CL_INVALID_VALUE)? {
        match cl_uint::try_from(name) {
            Ok(CL_SAMPLER_NORMALIZED_COORDS) => normalised = value,
            Ok(CL_SAMPLER_ADDRESSING_MODE) => addressing = value,
            Ok(CL_SAMPLER_FILTER_MODE) => filter = value,
            _ => refuse!(
                CL_INVALID_VALUE,
                "sampler_properties holds {name:#x}, which is not supported"
            ),
        }
    }
    Sampler::create(context, [normalised, addressing, filter], properties)
}

#[entry_point(clRetainSampler)]
fn retain(sampler: Handle<Sampler>) -> Result<()> {
    sampler.retain()
}

#[entry_point(clReleaseSampler)]
fn release(sampler: Handle<Sampler>) -> Result<()> {
    sampler.release()
}

#[entry_point(clGetSamplerInfo)]
fn get_info(sampler: Handle<Sampler>, param_name: cl_uint, info: Info) -> Result<Answered> {
    let sampler = sampler.get()?;
    match param_name {
        CL_SAMPLER_REFERENCE_COUNT => info.value(sampler.reference_count()),
        CL_SAMPLER_CONTEXT => info.handle(sampler.context.handle()),
        CL_SAMPLER_NORMALIZED_COORDS => info.boolean(sampler.is_normalised),
        CL_SAMPLER_ADDRESSING_MODE => info.value(sampler.addressing),
        CL_SAMPLER_FILTER_MODE => info.value(sampler.filter),
        CL_SAMPLER_PROPERTIES => info.array(&sampler.properties),
        _ => info.unknown(param_name),
    }
}
