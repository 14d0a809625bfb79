//! The dimensions of an image, and where its pixels lie.

use opencl_sys::*;

use crate::error::{Result, error, refuse, require};
use crate::rectangle::{Extent, Rectangle};

/// The largest images. They are the same on every device.
pub(crate) struct Limits;

impl Limits {
    pub const SIDE_2D: usize = 16384;
    pub const SIDE_3D: usize = 2048;
    pub const LAYERS: usize = 2048;
    pub const BUFFER_PIXELS: usize = 1 << 24;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub(crate) enum ShapeKind {
    Line = CL_MEM_OBJECT_IMAGE1D,
    BufferLine = CL_MEM_OBJECT_IMAGE1D_BUFFER,
    LineArray = CL_MEM_OBJECT_IMAGE1D_ARRAY,
    Plane = CL_MEM_OBJECT_IMAGE2D,
    PlaneArray = CL_MEM_OBJECT_IMAGE2D_ARRAY,
    Volume = CL_MEM_OBJECT_IMAGE3D,
}

impl ShapeKind {
    pub fn from_c(image_type: cl_mem_object_type) -> Option<Self> {
        use ShapeKind::*;
        [Line, BufferLine, LineArray, Plane, PlaneArray, Volume]
            .into_iter()
            .find(|&kind| kind as u32 == image_type)
    }

    pub fn has_height(self) -> bool {
        matches!(self, Self::Plane | Self::PlaneArray | Self::Volume)
    }

    pub fn is_array(self) -> bool {
        matches!(self, Self::LineArray | Self::PlaneArray)
    }

    pub fn has_slices(self) -> bool {
        self.is_array() || self == Self::Volume
    }

    /// The kernel parameter type that takes such an image.
    pub fn type_name(self) -> &'static str {
        match self {
            Self::Line => "image1d_t",
            Self::BufferLine => "image1d_buffer_t",
            Self::LineArray => "image1d_array_t",
            Self::Plane => "image2d_t",
            Self::PlaneArray => "image2d_array_t",
            Self::Volume => "image3d_t",
        }
    }

    fn limits(self) -> [usize; 3] {
        match self {
            Self::Line => [Limits::SIDE_2D, 1, 1],
            Self::BufferLine => [Limits::BUFFER_PIXELS, 1, 1],
            Self::LineArray => [Limits::SIDE_2D, 1, Limits::LAYERS],
            Self::Plane => [Limits::SIDE_2D, Limits::SIDE_2D, 1],
            Self::PlaneArray => [Limits::SIDE_2D, Limits::SIDE_2D, Limits::LAYERS],
            Self::Volume => [Limits::SIDE_3D; 3],
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Shape {
    pub kind: ShapeKind,
    /// Width, height and slices; 1 where unused. An array's layers are always its slices.
    pub size: [usize; 3],
    pub pixel_bytes: usize,
    pub row_pitch: usize,
    pub slice_pitch: usize,
}

impl Shape {
    /// The shape with the description's pitches, or packed where those are 0.
    pub fn new(description: &cl_image_desc, pixel_bytes: usize) -> Result<Self> {
        const INVALID: cl_int = CL_INVALID_IMAGE_DESCRIPTOR;
        let Some(kind) = ShapeKind::from_c(description.image_type) else {
            refuse!(
                INVALID,
                "image_type {:#x} is no type of image",
                description.image_type
            );
        };
        require!(
            description.num_mip_levels == 0 && description.num_samples == 0,
            INVALID,
            "num_mip_levels and num_samples must be 0"
        );
        let height = if kind.has_height() {
            description.image_height
        } else {
            1
        };
        let slices = match kind {
            ShapeKind::Volume => description.image_depth,
            _ if kind.is_array() => description.image_array_size,
            _ => 1,
        };
        let (size, limits) = ([description.image_width, height, slices], kind.limits());
        require!(
            !size.contains(&0),
            INVALID,
            "the image's size {size:?} has a zero in it"
        );
        require!(
            size.iter().zip(limits).all(|(&side, limit)| side <= limit),
            CL_INVALID_IMAGE_SIZE,
            "the image's size {size:?} exceeds the limit for an {}, {limits:?}",
            kind.type_name()
        );
        let slice_pitch = if kind.has_slices() {
            description.image_slice_pitch
        } else {
            0
        };
        let pitches = [description.image_row_pitch, slice_pitch];
        let extent = Extent([size[0] * pixel_bytes, height, slices]);
        let Rectangle {
            row_pitch,
            slice_pitch,
            ..
        } = Rectangle::with_any_slice_pitch("image_", [0; 3], pitches, extent)
            .map_err(|error| error.with_code(INVALID))?;
        require!(
            row_pitch.is_multiple_of(pixel_bytes),
            INVALID,
            "image_row_pitch ({row_pitch}) is not a multiple of the {pixel_bytes} bytes of a pixel"
        );
        require!(
            u32::try_from(row_pitch).is_ok(),
            CL_INVALID_IMAGE_SIZE,
            "image_row_pitch ({row_pitch}) is 4 GiB or more"
        );
        require!(
            slice_pitch.checked_mul(slices).is_some(),
            CL_INVALID_IMAGE_SIZE,
            "image_slice_pitch ({slice_pitch}) makes the image larger than the address space"
        );
        Ok(Self {
            kind,
            size,
            pixel_bytes,
            row_pitch,
            slice_pitch,
        })
    }

    /// The same pixels with no padding.
    pub fn packed(self) -> Self {
        let Rectangle {
            row_pitch,
            slice_pitch,
            ..
        } = Rectangle::packed(0, self.whole().extent);
        Self {
            row_pitch,
            slice_pitch,
            ..self
        }
    }

    pub fn bytes(&self) -> usize {
        self.slice_pitch * self.size[2]
    }

    pub fn whole(&self) -> Rectangle {
        self.locate([0; 3], self.size)
    }

    /// The pixels that an application's origin and region name.
    pub fn rectangle(&self, origin: [usize; 3], region: [usize; 3]) -> Result<Rectangle> {
        Extent::new(region)?;
        let in_our_order = |[x, y, z]: [usize; 3]| match self.kind {
            ShapeKind::LineArray => [x, z, y],
            _ => [x, y, z],
        };
        let size = in_our_order(self.size);
        let fits = |axis: usize| {
            origin[axis]
                .checked_add(region[axis])
                .is_some_and(|end| end <= size[axis])
        };
        if !(0..3).all(fits) {
            return Err(error!(
                CL_INVALID_VALUE,
                "origin {origin:?} and region {region:?} reach outside an image of size {size:?}"
            ));
        }
        Ok(self.locate(in_our_order(origin), in_our_order(region)))
    }

    fn locate(&self, [x, y, z]: [usize; 3], [width, rows, slices]: [usize; 3]) -> Rectangle {
        Rectangle {
            offset: x * self.pixel_bytes + y * self.row_pitch + z * self.slice_pitch,
            row_pitch: self.row_pitch,
            slice_pitch: self.slice_pitch,
            extent: Extent([width * self.pixel_bytes, rows, slices]),
        }
    }
}
