//! Images are buffers of pixels in the host's layout, so they work on any device.

mod format;
mod shape;
mod textures;

pub(crate) use format::Format;
pub(crate) use shape::{Limits, Shape, ShapeKind};
pub(crate) use textures::Textures;
