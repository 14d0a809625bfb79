//! Texture objects over pitched memory, so an image needs no second copy.

use std::ffi::{c_int, c_uint};
use std::num::NonZeroU64;

use gantry_sdk::Result;
use gantry_sdk::abi::*;
use gantry_sdk::extension::Textures;

use crate::device::{CudaDevice, log_release};
use crate::driver::{Driver, INVALID_VALUE};

/// `CU_RESOURCE_TYPE_PITCH2D`.
const PITCHED: c_int = 3;
/// `CU_TR_ADDRESS_MODE_CLAMP`.
const CLAMP_TO_EDGE: c_int = 1;
/// `CU_TR_FILTER_MODE_LINEAR`.
const LINEAR: c_int = 1;

/// `CUDA_RESOURCE_DESC`, with its member for pitched memory.
#[derive(Default)]
#[repr(C)]
pub(crate) struct Resource {
    kind: c_int,
    address: u64,
    format: c_int,
    channels: c_uint,
    width: u64,
    height: u64,
    row_pitch: u64,
    rest: [u64; 12],
}

/// `CUDA_TEXTURE_DESC`. With no flags, coordinates count pixels, and integers are normalised.
#[derive(Default)]
#[repr(C)]
pub(crate) struct Sampling {
    addressing: [c_int; 3],
    filter: c_int,
    rest: [c_uint; 22],
}

/// The `CUarray_format`.
fn format(channel_type: GantryChannelType) -> Option<c_int> {
    match channel_type {
        GANTRY_CHANNEL_UNORM8 => Some(0x01),
        GANTRY_CHANNEL_UNORM16 => Some(0x02),
        GANTRY_CHANNEL_SNORM8 => Some(0x08),
        GANTRY_CHANNEL_SNORM16 => Some(0x09),
        GANTRY_CHANNEL_HALF => Some(0x10),
        GANTRY_CHANNEL_FLOAT => Some(0x20),
        _ => None,
    }
}

impl Textures for CudaDevice {
    fn create_texture(
        &self,
        address: u64,
        layout: &GantryTextureLayout,
    ) -> Result<Option<NonZeroU64>> {
        let Some(format) = format(layout.channel_type) else {
            return Ok(None);
        };
        let resource = Resource {
            kind: PITCHED,
            address,
            format,
            channels: layout.channels,
            width: layout.width.into(),
            height: layout.height.into(),
            row_pitch: layout.row_pitch,
            ..Resource::default()
        };
        let sampling = Sampling {
            addressing: [CLAMP_TO_EDGE; 3],
            filter: LINEAR,
            ..Sampling::default()
        };
        let mut texture = 0;
        // SAFETY: the descriptions have the driver's layout, and the output is a valid place.
        let status = self.context.status_of(|cuda| unsafe {
            (cuda.texture_create)(&mut texture, &resource, &sampling, std::ptr::null())
        });
        // The driver wants the address aligned to 512 bytes, and the pitch to 32.
        if status == INVALID_VALUE {
            return Ok(None);
        }
        self.context.driver.check(status)?;
        Ok(NonZeroU64::new(texture))
    }

    unsafe fn destroy_texture(&self, texture: u64) -> Result<()> {
        let context = self.context;
        // SAFETY: the host's promise.
        let destroy = move |cuda: &Driver| unsafe { (cuda.texture_destroy)(texture) };
        (self.release).defer(0, move || log_release(context.call(destroy)));
        Ok(())
    }
}
