//! Creating and describing programs.

use std::ffi::c_char;
use std::sync::{Arc, Mutex};

use gantry_compiler::{BinaryKind, ProgramBinary, SpecConstant};
use opencl_sys::*;

use crate::boundary::{
    Answered, Array, Bytes, Handle, Handles, Info, Out, Ref, SizedBytes, entry_point,
};
use crate::error::{Result, error, refuse, require};
use crate::objects::{Build, Context, Device, Origin, Program};
use crate::{lock, spirv};

#[entry_point(clCreateProgramWithSource, errcode)]
fn create_with_source(
    context: Handle<Context>,
    count: cl_uint,
    strings: Array<*const c_char>,
    lengths: Array<usize>,
) -> Result<Ref<Program>> {
    let (context, count) = (context.get()?, count as usize);
    require!(count > 0, CL_INVALID_VALUE, "count is 0");
    let mut source = Vec::new();
    // SAFETY: both arrays have `count` elements.
    for mut piece in unsafe { strings.strings(count, lengths.optional(count)) }? {
        // Many programs count the terminator in the length.
        while let [rest @ .., 0] = piece {
            piece = rest;
        }
        source.extend_from_slice(piece);
    }
    Ok(Program::create(
        context,
        context.devices.clone(),
        Origin::Source(source),
    ))
}

#[entry_point(clCreateProgramWithIL, errcode)]
fn create_with_il(context: Handle<Context>, il: Bytes) -> Result<Ref<Program>> {
    let context = context.get()?;
    require_spirv(&context.devices)?;
    let module = il.required()?;
    let origin = Origin::Spirv {
        constant_sizes: spirv::constant_sizes(module)?,
        module: module.to_vec(),
        constants: Mutex::default(),
    };
    Ok(Program::create(context, context.devices.clone(), origin))
}

fn require_spirv(devices: &[Ref<Device>]) -> Result<()> {
    require!(
        devices.iter().any(|device| device.reads_spirv()),
        CL_INVALID_OPERATION,
        "no device in the context reads SPIR-V"
    );
    Ok(())
}

#[entry_point(clSetProgramSpecializationConstant)]
fn set_specialisation_constant(
    program: Handle<Program>,
    spec_id: cl_uint,
    spec_value: SizedBytes,
) -> Result<()> {
    let program = program.get()?;
    require_spirv(&program.devices)?;
    let Origin::Spirv {
        constant_sizes,
        constants,
        ..
    } = &program.origin
    else {
        refuse!(CL_INVALID_PROGRAM, "program was not created from SPIR-V");
    };
    let Some(&size) = constant_sizes.get(&spec_id) else {
        refuse!(
            CL_INVALID_SPEC_ID,
            "the module has no constant with spec_id {spec_id}"
        );
    };
    require!(
        spec_value.size == size,
        CL_INVALID_VALUE,
        "spec_size is {}, but constant {spec_id} has {size} bytes",
        spec_value.size
    );
    let Some(bytes) = spec_value.get() else {
        refuse!(CL_INVALID_VALUE, "spec_value is NULL");
    };
    let bits = bytes
        .iter()
        .rev()
        .fold(0, |bits, &byte| bits << 8 | u64::from(byte));
    let mut constants = lock(constants);
    constants.retain(|constant| constant.id != spec_id);
    constants.push(SpecConstant { id: spec_id, bits });
    Ok(())
}

#[entry_point(clCreateProgramWithBinary, errcode)]
fn create_with_binary(
    context: Handle<Context>,
    device_list: Handles<Device>,
    lengths: Array<usize>,
    binaries: Array<*const c_char>,
    binary_status: Out<cl_int>,
) -> Result<Ref<Program>> {
    let context = context.get()?;
    let devices = device_list.required()?;
    for device in &devices {
        context.require_device(device)?;
    }
    let count = devices.len();
    // SAFETY: each array has an element for each device.
    let (lengths, _) = unsafe { (lengths.required(count)?, binaries.required(count)?) };
    let mut decoded = Vec::new();
    for (index, &length) in lengths.iter().enumerate() {
        // SAFETY: the index is a device's, and the length is its binary's.
        let bytes = unsafe { binaries.bytes_at(index, length) };
        let binary = bytes.and_then(|bytes| decode(index, bytes));
        let status = (binary.as_ref()).map_or_else(|error| error.code(), |_| CL_SUCCESS);
        // SAFETY: the index is a device's.
        unsafe { binary_status.set_element(index, status) };
        decoded.push(binary);
    }
    let origin = Origin::Binaries(decoded.into_iter().collect::<Result<_>>()?);
    Ok(Program::create(
        context,
        devices.iter().map(|device| device.share()).collect(),
        origin,
    ))
}

fn decode(index: usize, bytes: &[u8]) -> Result<Arc<ProgramBinary>> {
    require!(!bytes.is_empty(), CL_INVALID_VALUE, "lengths[{index}] is 0");
    ProgramBinary::decode(bytes)
        .map(Arc::new)
        .map_err(|cause| error!(CL_INVALID_BINARY, "binaries[{index}]: {cause}"))
}

#[entry_point(clRetainProgram)]
fn retain(program: Handle<Program>) -> Result<()> {
    program.retain()
}

#[entry_point(clReleaseProgram)]
fn release(program: Handle<Program>) -> Result<()> {
    program.release()
}

#[entry_point(clGetProgramInfo)]
fn get_info(program: Handle<Program>, param_name: cl_uint, info: Info) -> Result<Answered> {
    let program = program.get()?;
    let binaries = || -> Vec<Vec<u8>> {
        let encode = |build: Build| {
            build
                .binary
                .map(|binary| binary.encode())
                .unwrap_or_default()
        };
        program.builds().into_iter().map(encode).collect()
    };
    match (param_name, &program.origin) {
        (CL_PROGRAM_REFERENCE_COUNT, _) => info.value(program.reference_count()),
        (CL_PROGRAM_CONTEXT, _) => info.handle(program.context.handle()),
        (CL_PROGRAM_NUM_DEVICES, _) => info.value(program.devices.len() as cl_uint),
        (CL_PROGRAM_DEVICES, _) => info.handles(&program.devices),
        (CL_PROGRAM_SOURCE, Origin::Source(source)) => info.text(source),
        (CL_PROGRAM_SOURCE, _) => info.text(""),
        (CL_PROGRAM_IL, Origin::Spirv { module, .. }) => info.array(module),
        (CL_PROGRAM_IL, _) => info.array::<u8>(&[]),
        (CL_PROGRAM_BINARY_SIZES, _) => {
            info.array(&binaries().iter().map(Vec::len).collect::<Vec<_>>())
        }
        (CL_PROGRAM_BINARIES, _) => {
            program.expect_reload();
            info.blobs(&binaries())
        }
        (CL_PROGRAM_NUM_KERNELS, _) => info.value(program.kernel_names()?.len()),
        (CL_PROGRAM_KERNEL_NAMES, _) => info.text(program.kernel_names()?.join(";")),
        (CL_PROGRAM_SCOPE_GLOBAL_CTORS_PRESENT | CL_PROGRAM_SCOPE_GLOBAL_DTORS_PRESENT, _) => {
            info.boolean(false)
        }
        _ => info.unknown(param_name),
    }
}

#[entry_point(clGetProgramBuildInfo)]
fn get_build_info(
    program: Handle<Program>,
    device: Handle<Device>,
    param_name: cl_uint,
    info: Info,
) -> Result<Answered> {
    let program = program.get()?;
    let build = program
        .builds()
        .swap_remove(program.index_of(device.get()?)?);
    match param_name {
        CL_PROGRAM_BUILD_STATUS => info.value(build.status),
        CL_PROGRAM_BUILD_OPTIONS => info.text(&build.options),
        CL_PROGRAM_BUILD_LOG => info.text(&build.log),
        CL_PROGRAM_BINARY_TYPE => {
            info.value::<cl_uint>(match build.binary.map(|binary| binary.kind) {
                None => CL_PROGRAM_BINARY_TYPE_NONE,
                Some(BinaryKind::Object) => CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT,
                Some(BinaryKind::Library) => CL_PROGRAM_BINARY_TYPE_LIBRARY,
                Some(BinaryKind::Executable) => CL_PROGRAM_BINARY_TYPE_EXECUTABLE,
            })
        }
        CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE => info.value(
            build
                .executable
                .map_or(0, |executable| executable.global_variable_bytes as usize),
        ),
        _ => info.unknown(param_name),
    }
}
