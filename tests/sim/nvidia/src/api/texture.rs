//! Texture objects over pitched memory.

use std::ffi::{c_int, c_uint, c_void};
use std::sync::Arc;

use super::{Handle, Out, Table, in_context};
use crate::counters;
use crate::status::Status;
use crate::texture::{Format, Texture};

const PITCHED: c_int = 3;
const CLAMP_TO_EDGE: c_int = 1;
const LINEAR: c_int = 1;
const ADDRESS_ALIGNMENT: u64 = 512;
const PITCH_ALIGNMENT: u64 = 32;

static TEXTURES: Table<Texture> = Table::new("texture");

/// The start of a `CUDA_RESOURCE_DESC`.
#[repr(C)]
struct Resource {
    kind: c_int,
    address: u64,
    format: c_int,
    channels: c_uint,
    width: u64,
    height: u64,
    row_pitch: u64,
}

/// The start of a `CUDA_TEXTURE_DESC`.
#[repr(C)]
struct Sampling {
    addressing: [c_int; 3],
    filter: c_int,
    flags: c_uint,
}

pub fn texture(handle: u64) -> Arc<Texture> {
    TEXTURES.get(handle as Handle)
}

#[unsafe(no_mangle)]
extern "C" fn cuTexObjectCreate(
    handle: Out<Handle>,
    resource: &Resource,
    sampling: &Sampling,
    _view: *const c_void,
) -> Status {
    in_context("cuTexObjectCreate", |_| {
        let how = (
            resource.kind,
            sampling.addressing,
            sampling.filter,
            sampling.flags,
        );
        if how != (PITCHED, [CLAMP_TO_EDGE; 3], LINEAR, 0) {
            stop!("only a clamped, linear filter over pitched memory is simulated");
        }
        if !resource.address.is_multiple_of(ADDRESS_ALIGNMENT)
            || !resource.row_pitch.is_multiple_of(PITCH_ALIGNMENT)
        {
            return Err(Status::INVALID_VALUE);
        }
        handle.write(TEXTURES.add(Texture {
            address: resource.address,
            format: Format::numbered(resource.format).ok_or(Status::INVALID_VALUE)?,
            channels: resource.channels.into(),
            size: [resource.width, resource.height],
            row_pitch: resource.row_pitch,
        }));
        counters::TEXTURES.add(1);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuTexObjectDestroy(handle: Handle) -> Status {
    in_context("cuTexObjectDestroy", |_| {
        TEXTURES.remove(handle);
        Ok(())
    })
}
