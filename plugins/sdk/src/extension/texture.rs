//! Hardware that filters images.

use std::ffi::c_void;
use std::num::NonZeroU64;

use gantry_abi::*;

use super::Extension;
use crate::export::{borrow, guard};
use crate::{Device, Result};

/// Textures over a device's own memory. [`GantryTextureExtension`] has the full contract.
pub trait Textures: Device {
    /// `None` if the hardware cannot take these pixels.
    fn create_texture(
        &self,
        address: u64,
        layout: &GantryTextureLayout,
    ) -> Result<Option<NonZeroU64>>;

    /// # Safety
    ///
    /// The texture came from [`Self::create_texture`], and nothing uses it any more.
    unsafe fn destroy_texture(&self, texture: u64) -> Result<()>;
}

impl<D: Textures> Extension<D> {
    /// Offers the device's implementation of [`Textures`].
    pub fn textures() -> Self {
        Self::new(GANTRY_EXTENSION_TEXTURE, || GantryTextureExtension {
            create: Some(create::<D>),
            destroy: Some(destroy::<D>),
            ..GantryTextureExtension::empty()
        })
    }
}

unsafe extern "C" fn create<D: Textures>(
    device: *mut c_void,
    address: u64,
    layout: *const GantryTextureLayout,
    texture: *mut u64,
) -> GantryStatus {
    // SAFETY: the host passes a started device, a layout, and a place for the result.
    guard(|| unsafe {
        let created = borrow::<D>(device).create_texture(address, &*layout)?;
        texture.write(created.map_or(0, NonZeroU64::get));
        Ok(())
    })
}

unsafe extern "C" fn destroy<D: Textures>(device: *mut c_void, texture: u64) -> GantryStatus {
    // SAFETY: the host passes a started device, and a texture of that which is no longer used.
    guard(|| unsafe { borrow::<D>(device).destroy_texture(texture) })
}
