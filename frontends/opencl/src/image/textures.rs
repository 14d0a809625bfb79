//! The textures through which devices filter one image.

use std::sync::Mutex;

use gantry_core::abi::GantryTextureLayout;
use gantry_core::{Device, Region, Texture};

use super::{Format, Shape, ShapeKind};
use crate::error::Result;
use crate::lock;

/// Each is made by the first launch that could use it. `None` if that device has none to offer.
#[derive(Default)]
pub(crate) struct Textures(Mutex<Vec<(Device, Option<Texture>)>>);

impl Textures {
    /// The handle of the texture on `device`, if there can be one.
    pub fn handle(
        &self,
        device: Device,
        pixels: &Region,
        format: Format,
        shape: Shape,
    ) -> Result<Option<u64>> {
        let Some(layout) = layout(format, shape).filter(|_| device.has_textures()) else {
            return Ok(None);
        };
        let known = || {
            let textures = lock(&self.0);
            let (_, texture) = textures.iter().find(|(owner, _)| *owner == device)?;
            Some(texture.as_ref().map(Texture::handle))
        };
        if known().is_none() {
            // No lock is held over a hook, so another thread may add one too. The first is used.
            let texture = Texture::new(device, pixels.clone(), &layout)?;
            lock(&self.0).push((device, texture));
        }
        Ok(known().flatten())
    }
}

fn layout(format: Format, shape: Shape) -> Option<GantryTextureLayout> {
    let channel_type = format.texture_channel_type()?;
    (shape.kind == ShapeKind::Plane).then(|| GantryTextureLayout {
        row_pitch: shape.row_pitch as u64,
        width: shape.size[0] as u32,
        height: shape.size[1] as u32,
        channels: format.channels() as u32,
        channel_type,
    })
}
