//! How images and samplers are passed to a kernel. An image is an ordinary buffer of pixels in
//! OpenCL's host layout, which the built-in library reads and writes, so it works on any device.

/// What an image takes of the argument block.
pub const ARGUMENT_BYTES: usize = size_of::<u64>() + ImageDescriptor::SIZE;

/// Where in those a 2D image has the handle of its texture, or zero. It needs no slice pitch.
pub const TEXTURE_OFFSET: usize = 2 * size_of::<u64>();

/// The argument's last bytes, which hold its channel order and type.
pub const FORMAT_BYTES: usize = 2 * size_of::<u32>();

/// The shape and format of an image. In the argument block it follows the address of the pixels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ImageDescriptor {
    /// Bytes from one row to the next: less than 4 GiB.
    pub row_pitch: u64,
    /// Bytes from one slice of a 3D image, or one layer of a 1D or 2D array, to the next. Zero for
    /// other images; see [`TEXTURE_OFFSET`].
    pub slice_pitch: u64,
    pub width: u32,
    /// 1 for an image without height.
    pub height: u32,
    /// 1 for an image without depth.
    pub depth: u32,
    /// 1 for an image that is no array.
    pub array_size: u32,
    /// OpenCL's `cl_channel_order` value.
    pub channel_order: u32,
    /// OpenCL's `cl_channel_type` value.
    pub channel_type: u32,
}

impl ImageDescriptor {
    pub const SIZE: usize = 40;

    /// The bytes for the argument block: the fields in order, little-endian.
    pub fn to_bytes(&self) -> [u8; Self::SIZE] {
        let mut bytes = [0; Self::SIZE];
        bytes[..8].copy_from_slice(&self.row_pitch.to_le_bytes());
        bytes[8..16].copy_from_slice(&self.slice_pitch.to_le_bytes());
        let words = [
            self.width,
            self.height,
            self.depth,
            self.array_size,
            self.channel_order,
            self.channel_type,
        ];
        for (slot, word) in bytes[16..].chunks_exact_mut(4).zip(words) {
            slot.copy_from_slice(&word.to_le_bytes());
        }
        bytes
    }
}

/// What a coordinate outside the image reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Addressing {
    None = 0,
    ClampToEdge = 2,
    Clamp = 4,
    Repeat = 6,
    MirroredRepeat = 8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Filter {
    Nearest = 0x10,
    Linear = 0x20,
}

/// A sampler argument: the same bits as a sampler constant in OpenCL C.
pub fn sampler(normalised_coordinates: bool, addressing: Addressing, filter: Filter) -> u32 {
    u32::from(normalised_coordinates) | addressing as u32 | filter as u32
}
