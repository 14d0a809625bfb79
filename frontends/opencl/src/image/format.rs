//! Pixel formats.

use gantry_core::abi::*;
use gantry_core::with_default_float_mode;
use opencl_sys::*;

use crate::error::{Result, error, require};

/// The orders that the built-in library handles, with the component that each channel holds.
const ORDERS: [(cl_channel_order, &[usize]); 8] = [
    (CL_R, &[0]),
    (CL_A, &[3]),
    (CL_RG, &[0, 1]),
    (CL_RGBA, &[0, 1, 2, 3]),
    (CL_BGRA, &[2, 1, 0, 3]),
    (CL_ARGB, &[3, 0, 1, 2]),
    (CL_INTENSITY, &[0]),
    (CL_LUMINANCE, &[0]),
];

/// The channel types that are not packed, with their sizes.
const TYPES: [(cl_channel_type, usize); 12] = [
    (CL_SNORM_INT8, 1),
    (CL_SNORM_INT16, 2),
    (CL_UNORM_INT8, 1),
    (CL_UNORM_INT16, 2),
    (CL_SIGNED_INT8, 1),
    (CL_SIGNED_INT16, 2),
    (CL_SIGNED_INT32, 4),
    (CL_UNSIGNED_INT8, 1),
    (CL_UNSIGNED_INT16, 2),
    (CL_UNSIGNED_INT32, 4),
    (CL_HALF_FLOAT, 2),
    (CL_FLOAT, 4),
];

/// A format that Gantry supports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Format {
    pub order: cl_channel_order,
    pub channel_type: cl_channel_type,
    components: &'static [usize],
    channel_bytes: usize,
}

impl Format {
    pub fn all() -> impl Iterator<Item = Self> {
        let formats = ORDERS.into_iter().flat_map(|(order, components)| {
            TYPES.map(|(channel_type, channel_bytes)| Self {
                order,
                channel_type,
                components,
                channel_bytes,
            })
        });
        formats.filter(|format| is_valid(format.order, format.channel_type))
    }

    pub fn new(format: &cl_image_format) -> Result<Self> {
        let (order, channel_type) = (format.image_channel_order, format.image_channel_data_type);
        require!(
            is_valid(order, channel_type),
            CL_INVALID_IMAGE_FORMAT_DESCRIPTOR,
            "image_format's order {order:#x} and type {channel_type:#x} do not make a format"
        );
        Self::all()
            .find(|format| format.order == order && format.channel_type == channel_type)
            .ok_or_else(|| {
                error!(
                    CL_IMAGE_FORMAT_NOT_SUPPORTED,
                    "order {order:#x} with type {channel_type:#x} is not a supported image format"
                )
            })
    }

    pub fn to_c(self) -> cl_image_format {
        cl_image_format {
            image_channel_order: self.order,
            image_channel_data_type: self.channel_type,
        }
    }

    pub fn pixel_bytes(self) -> usize {
        self.components.len() * self.channel_bytes
    }

    pub fn channels(self) -> usize {
        self.components.len()
    }

    /// `None` for integers, which cannot be filtered.
    pub fn texture_channel_type(self) -> Option<GantryChannelType> {
        match self.channel_type {
            CL_UNORM_INT8 => Some(GANTRY_CHANNEL_UNORM8),
            CL_UNORM_INT16 => Some(GANTRY_CHANNEL_UNORM16),
            CL_SNORM_INT8 => Some(GANTRY_CHANNEL_SNORM8),
            CL_SNORM_INT16 => Some(GANTRY_CHANNEL_SNORM16),
            CL_HALF_FLOAT => Some(GANTRY_CHANNEL_HALF),
            CL_FLOAT => Some(GANTRY_CHANNEL_FLOAT),
            _ => None,
        }
    }

    /// One pixel of a colour that is four floats or four integers, as the type demands.
    pub fn encode(self, colour: [[u8; 4]; 4]) -> Vec<u8> {
        let channel = |&component: &usize| {
            let bits = self.encode_channel(u32::from_ne_bytes(colour[component]));
            bits.to_le_bytes().into_iter().take(self.channel_bytes)
        };
        with_default_float_mode(|| self.components.iter().flat_map(channel).collect())
    }

    /// Float-to-integer casts saturate and send NaN to 0, as the specification's conversions do.
    fn encode_channel(self, bits: u32) -> u32 {
        let (float, signed) = (f32::from_bits(bits), bits as i32);
        let scaled = |scale: f32| (float * scale).round_ties_even();
        match self.channel_type {
            CL_SNORM_INT8 => scaled(127.0) as i8 as u32,
            CL_SNORM_INT16 => scaled(32767.0) as i16 as u32,
            CL_UNORM_INT8 => (scaled(255.0) as u8).into(),
            CL_UNORM_INT16 => (scaled(65535.0) as u16).into(),
            CL_SIGNED_INT8 => signed.clamp(i8::MIN.into(), i8::MAX.into()) as u32,
            CL_SIGNED_INT16 => signed.clamp(i16::MIN.into(), i16::MAX.into()) as u32,
            CL_UNSIGNED_INT8 => bits.min(u8::MAX.into()),
            CL_UNSIGNED_INT16 => bits.min(u16::MAX.into()),
            CL_HALF_FLOAT => half::f16::from_f32(float).to_bits().into(),
            _ => bits,
        }
    }
}

/// Whether the specification allows the combination, supported or not.
#[allow(non_upper_case_globals)]
fn is_valid(order: cl_channel_order, channel_type: cl_channel_type) -> bool {
    let size = TYPES
        .iter()
        .find(|(known, _)| *known == channel_type)
        .map(|(_, size)| *size);
    let is_integer = (CL_SIGNED_INT8..=CL_UNSIGNED_INT32).contains(&channel_type);
    match order {
        CL_RGB | CL_RGBx => {
            matches!(
                channel_type,
                CL_UNORM_SHORT_565 | CL_UNORM_SHORT_555 | CL_UNORM_INT_101010
            )
        }
        CL_RGBA => size.is_some() || channel_type == CL_UNORM_INT_101010_2,
        CL_R | CL_A | CL_RG | CL_RA | CL_Rx | CL_RGx => size.is_some(),
        CL_BGRA | CL_ARGB | CL_ABGR => size == Some(1),
        CL_INTENSITY | CL_LUMINANCE => size.is_some() && !is_integer,
        CL_DEPTH => matches!(channel_type, CL_UNORM_INT16 | CL_FLOAT),
        CL_sRGB | CL_sRGBx | CL_sRGBA | CL_sBGRA => channel_type == CL_UNORM_INT8,
        _ => false,
    }
}
