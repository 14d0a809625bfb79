//! Samplers.

use gantry_compiler::image::{self, Addressing, Filter};
use opencl_sys::*;

use super::Context;
use crate::boundary::{Object, Ref};
use crate::error::{Result, refuse, require};

pub(crate) struct Sampler {
    pub context: Ref<Context>,
    pub is_normalised: bool,
    pub addressing: cl_addressing_mode,
    pub filter: cl_filter_mode,
    pub properties: Vec<u64>,
    /// The value that a kernel receives.
    pub bits: u32,
}

impl Sampler {
    pub fn create(
        context: &Object<Context>,
        [normalised, addressing, filter]: [u64; 3],
        properties: Vec<u64>,
    ) -> Result<Ref<Self>> {
        context.require_images()?;
        require!(
            normalised <= 1,
            CL_INVALID_VALUE,
            "normalized_coords is {normalised}, not a cl_bool"
        );
        let kernel_addressing = match u32::try_from(addressing) {
            Ok(CL_ADDRESS_NONE) => Addressing::None,
            Ok(CL_ADDRESS_CLAMP_TO_EDGE) => Addressing::ClampToEdge,
            Ok(CL_ADDRESS_CLAMP) => Addressing::Clamp,
            Ok(CL_ADDRESS_REPEAT) => Addressing::Repeat,
            Ok(CL_ADDRESS_MIRRORED_REPEAT) => Addressing::MirroredRepeat,
            _ => refuse!(
                CL_INVALID_VALUE,
                "addressing_mode {addressing:#x} is unknown"
            ),
        };
        let kernel_filter = match u32::try_from(filter) {
            Ok(CL_FILTER_NEAREST) => Filter::Nearest,
            Ok(CL_FILTER_LINEAR) => Filter::Linear,
            _ => refuse!(CL_INVALID_VALUE, "filter_mode {filter:#x} is unknown"),
        };
        Ok(Object::new(Self {
            context: context.share(),
            is_normalised: normalised == 1,
            addressing: addressing as cl_addressing_mode,
            filter: filter as cl_filter_mode,
            properties,
            bits: image::sampler(normalised == 1, kernel_addressing, kernel_filter),
        }))
    }
}
