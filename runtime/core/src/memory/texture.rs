//! Textures: views of a buffer that a device's hardware filters.

use gantry_abi::GantryTextureLayout;

use crate::plugin::required;
use crate::{Device, Error, ErrorKind, Region, Result};

/// A view of a buffer's copy on one device. A launch that uses it must also bind that buffer.
pub struct Texture {
    device: Device,
    handle: u64,
    _pixels: Region,
}

impl Texture {
    /// `None` if the device has no hardware for these pixels.
    pub fn new(
        device: Device,
        pixels: Region,
        layout: &GantryTextureLayout,
    ) -> Result<Option<Self>> {
        if !device.has_textures() {
            return Ok(None);
        }
        if layout.row_pitch.saturating_mul(layout.height.into()) > pixels.size {
            let message = format!("{layout:?} goes beyond its {} bytes", pixels.size);
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        let (address, mut handle) = (pixels.address_on(device)?, 0);
        let create = required(device.texture_extension().create);
        // SAFETY: the pixels lie in an allocation, and the output is a valid place.
        device.call("making a texture", |state| unsafe {
            create(state, address, layout, &mut handle)
        })?;
        Ok((handle != 0).then(|| Self {
            device,
            handle,
            _pixels: pixels,
        }))
    }

    /// What a kernel knows it by.
    pub fn handle(&self) -> u64 {
        self.handle
    }
}

impl Drop for Texture {
    fn drop(&mut self) {
        let destroy = required(self.device.texture_extension().destroy);
        // SAFETY: whoever launches with the handle keeps the texture until the launch has ended.
        (self.device).release("destroying a texture", |state| unsafe {
            destroy(state, self.handle)
        });
    }
}
