//! Images are buffers of pixels in the host's layout, so they work on any device.

mod format;
mod shape;

pub(crate) use format::Format;
pub(crate) use shape::{Limits, Shape, ShapeKind};
