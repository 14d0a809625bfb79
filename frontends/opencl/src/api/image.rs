//! Creating and describing images.

use opencl_sys::*;

use crate::boundary::{
    Answered, Handle, In, Info, Listing, Object, Properties, Ref, UserPointer, entry_point,
};
use crate::error::{Error, Result, refuse, require};
use crate::image::{Format, Shape, ShapeKind};
use crate::objects::{Context, Image, Memory, MemoryFlags, Storage};

#[entry_point(clCreateImage, errcode)]
fn create(
    context: Handle<Context>,
    flags: cl_mem_flags,
    image_format: In<cl_image_format>,
    image_desc: In<cl_image_desc>,
    host_ptr: UserPointer,
) -> Result<Ref<Memory>> {
    let description = image_desc.optional();
    new_image(context.get()?, flags, &image_format, description, host_ptr).map(Object::new)
}

#[entry_point(clCreateImageWithProperties, errcode)]
fn create_with_properties(
    context: Handle<Context>,
    properties: Properties,
    flags: cl_mem_flags,
    image_format: In<cl_image_format>,
    image_desc: In<cl_image_desc>,
    host_ptr: UserPointer,
) -> Result<Ref<Memory>> {
    let context = context.get()?;
    let properties = empty_properties(&properties)?;
    let description = image_desc.optional();
    let image = new_image(context, flags, &image_format, description, host_ptr)?;
    Ok(Object::new(Memory {
        properties,
        ..image
    }))
}

#[entry_point(clCreateImage2D, errcode)]
fn create_2d(
    context: Handle<Context>,
    flags: cl_mem_flags,
    image_format: In<cl_image_format>,
    image_width: usize,
    image_height: usize,
    image_row_pitch: usize,
    host_ptr: UserPointer,
) -> Result<Ref<Memory>> {
    let description = describe(
        ShapeKind::Plane,
        [image_width, image_height, 0],
        [image_row_pitch, 0],
    );
    let image = new_image(
        context.get()?,
        flags,
        &image_format,
        Some(description),
        host_ptr,
    );
    image.map(Object::new).map_err(without_descriptor)
}

#[entry_point(clCreateImage3D, errcode)]
fn create_3d(
    context: Handle<Context>,
    flags: cl_mem_flags,
    image_format: In<cl_image_format>,
    image_width: usize,
    image_height: usize,
    image_depth: usize,
    image_row_pitch: usize,
    image_slice_pitch: usize,
    host_ptr: UserPointer,
) -> Result<Ref<Memory>> {
    let size = [image_width, image_height, image_depth];
    let description = describe(
        ShapeKind::Volume,
        size,
        [image_row_pitch, image_slice_pitch],
    );
    let image = new_image(
        context.get()?,
        flags,
        &image_format,
        Some(description),
        host_ptr,
    );
    image.map(Object::new).map_err(without_descriptor)
}

fn describe(kind: ShapeKind, size: [usize; 3], pitches: [usize; 2]) -> cl_image_desc {
    cl_image_desc {
        image_type: kind as cl_mem_object_type,
        image_width: size[0],
        image_height: size[1],
        image_depth: size[2],
        image_array_size: 0,
        image_row_pitch: pitches[0],
        image_slice_pitch: pitches[1],
        num_mip_levels: 0,
        num_samples: 0,
        buffer: std::ptr::null_mut(),
    }
}

/// The OpenCL 1.1 calls have no descriptor to blame.
fn without_descriptor(error: Error) -> Error {
    match error.code() {
        CL_INVALID_IMAGE_DESCRIPTOR => error.with_code(CL_INVALID_IMAGE_SIZE),
        _ => error,
    }
}

fn new_image(
    context: &Object<Context>,
    flags: cl_mem_flags,
    format: &In<cl_image_format>,
    description: Option<cl_image_desc>,
    host_ptr: UserPointer,
) -> Result<Memory> {
    context.require_images()?;
    let own_flags = MemoryFlags::new(flags)?;
    let Some(format) = format.optional() else {
        refuse!(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, "image_format is NULL");
    };
    let format = Format::new(&format)?;
    let Some(description) = description else {
        refuse!(CL_INVALID_IMAGE_DESCRIPTOR, "image_desc is NULL");
    };
    let image = Image {
        format,
        shape: Shape::new(&description, format.pixel_bytes())?,
    };
    own_flags.check_host_pointer(host_ptr)?;
    // SAFETY: the descriptor's member is null or a handle.
    let parent = unsafe { Handle::<Memory>::new("image_desc's mem_object", description.buffer) };
    if !parent.is_null() || image.shape.kind == ShapeKind::BufferLine {
        let parent = parent
            .get()
            .map_err(|error| error.with_code(CL_INVALID_IMAGE_DESCRIPTOR))?;
        context.require_same(&parent.context, "image_desc's mem_object")?;
        return view_of(parent, flags, image);
    }
    require!(
        !host_ptr.is_null()
            || (description.image_row_pitch == 0 && description.image_slice_pitch == 0),
        CL_INVALID_IMAGE_DESCRIPTOR,
        "the image has a row or slice pitch, but host_ptr is NULL"
    );
    with_own_storage(context, own_flags, image, host_ptr)
}

fn with_own_storage(
    context: &Object<Context>,
    flags: MemoryFlags,
    given: Image,
    host_ptr: UserPointer,
) -> Result<Memory> {
    let shape = if flags.has(CL_MEM_USE_HOST_PTR) {
        given.shape
    } else {
        given.shape.packed()
    };
    context.check_allocation_size(shape.bytes(), CL_INVALID_IMAGE_SIZE)?;
    let storage = if shape.bytes() == given.shape.bytes() {
        // SAFETY: the application vouches for an image of this shape at `host_ptr`.
        unsafe { Storage::new(context, flags, shape.bytes(), host_ptr) }?
    } else {
        let mut pixels = Vec::new();
        require!(
            pixels.try_reserve_exact(shape.bytes()).is_ok(),
            CL_OUT_OF_HOST_MEMORY,
            "the host could not allocate {} bytes",
            shape.bytes()
        );
        for row in given.shape.whole().rows() {
            // SAFETY: as above. Only an image with a host pointer can have padding.
            pixels.extend_from_slice(unsafe {
                std::slice::from_raw_parts(host_ptr.0.cast::<u8>().add(row.start), row.len())
            });
        }
        Storage::with_contents(context, &pixels)?
    };
    Ok(Memory {
        image: Some(Image { shape, ..given }),
        ..Memory::new(context, flags, storage, shape.bytes())
    })
}

/// An image over a buffer's bytes, or over another 2D image's pixels in a different order.
fn view_of(parent: &Object<Memory>, flags: cl_mem_flags, mut image: Image) -> Result<Memory> {
    const INVALID: cl_int = CL_INVALID_IMAGE_DESCRIPTOR;
    let flags = parent.flags.inherit(flags)?;
    match (image.shape.kind, parent.image) {
        (ShapeKind::BufferLine | ShapeKind::Plane, None) => {}
        (ShapeKind::Plane, Some(original)) if original.shape.kind == ShapeKind::Plane => {
            require!(
                original.shape.size == image.shape.size,
                INVALID,
                "the image's size is not that of mem_object"
            );
            require!(
                original.format.channel_type == image.format.channel_type
                    && original.format.pixel_bytes() == image.format.pixel_bytes(),
                CL_INVALID_IMAGE_FORMAT_DESCRIPTOR,
                "image_format differs from that of mem_object in more than its channel order"
            );
            image.shape = original.shape;
        }
        (kind, _) => refuse!(
            INVALID,
            "an {} cannot be made from this mem_object",
            kind.type_name()
        ),
    }
    let size = image.shape.bytes();
    require!(
        size <= parent.size,
        CL_INVALID_IMAGE_SIZE,
        "the image takes {size} bytes, and mem_object has {}",
        parent.size
    );
    Ok(Memory {
        image: Some(image),
        ..Memory::within(parent, flags, 0, size)
    })
}

#[entry_point(clGetSupportedImageFormats)]
fn get_supported_formats(
    context: Handle<Context>,
    flags: cl_mem_flags,
    image_type: cl_mem_object_type,
    image_formats: Listing<cl_image_format>,
) -> Result<()> {
    let devices = &context.get()?.devices;
    let flags_are_read_write = flags & CL_MEM_KERNEL_READ_AND_WRITE != 0;
    let flags = MemoryFlags::new(flags & !CL_MEM_KERNEL_READ_AND_WRITE)?;
    let Some(kind) = ShapeKind::from_c(image_type) else {
        refuse!(
            CL_INVALID_VALUE,
            "image_type {image_type:#x} is no type of image"
        );
    };
    image_formats.require_room(1)?;
    let writes_volumes = kind == ShapeKind::Volume && !flags.has(CL_MEM_READ_ONLY);
    let is_supported = devices.iter().any(|device| {
        device.has_images()
            && (!flags_are_read_write || device.has("__opencl_c_read_write_images"))
            && (!writes_volumes || device.has("__opencl_c_3d_image_writes"))
    });
    let formats: Vec<_> = Format::all()
        .filter(|_| is_supported)
        .map(Format::to_c)
        .collect();
    image_formats.fill(formats.into_iter());
    Ok(())
}

#[entry_point(clGetImageInfo)]
fn get_info(image: Handle<Memory>, param_name: cl_uint, info: Info) -> Result<Answered> {
    let memory = image.get()?;
    let Image { format, shape } = memory.require_image("image")?;
    let only_if = |applies: bool, value: usize| if applies { value } else { 0 };
    let kind = shape.kind;
    match param_name {
        CL_IMAGE_FORMAT => info.value(format.to_c()),
        CL_IMAGE_ELEMENT_SIZE => info.value(shape.pixel_bytes),
        CL_IMAGE_ROW_PITCH => info.value(shape.row_pitch),
        CL_IMAGE_SLICE_PITCH => info.value(only_if(kind.has_slices(), shape.slice_pitch)),
        CL_IMAGE_WIDTH => info.value(shape.size[0]),
        CL_IMAGE_HEIGHT => info.value(only_if(kind.has_height(), shape.size[1])),
        CL_IMAGE_DEPTH => info.value(only_if(kind == ShapeKind::Volume, shape.size[2])),
        CL_IMAGE_ARRAY_SIZE => info.value(only_if(kind.is_array(), shape.size[2])),
        CL_IMAGE_BUFFER => match &memory.parent {
            Some(parent) => info.handle(parent.handle()),
            None => info.null_handle(),
        },
        CL_IMAGE_NUM_MIP_LEVELS | CL_IMAGE_NUM_SAMPLES => info.value::<cl_uint>(0),
        _ => info.unknown(param_name),
    }
}

/// OpenCL defines no property of images.
fn empty_properties(properties: &Properties) -> Result<Vec<u64>> {
    let properties = properties.to_vec();
    if let [name, _, ..] = properties[..] {
        refuse!(
            CL_INVALID_PROPERTY,
            "properties holds {name:#x}, which is not supported"
        );
    }
    Ok(properties)
}
