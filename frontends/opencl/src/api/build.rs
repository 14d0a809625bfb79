//! Building, compiling and linking. Each call does its work, and calls back, before it returns.

use std::collections::BTreeSet;
use std::ffi::{OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use gantry_compiler::{BinaryKind, Header, Options, Output, ProgramBinary, Stage, Target};
use opencl_sys::*;

use super::context::check_user_data;
use crate::boundary::{
    Array, CreatedWithError, Handle, Handles, Object, ObjectNotify, Text, UserPointer, entry_point,
};
use crate::error::{Result, error, refuse, require};
use crate::lock;
use crate::objects::{Build, Context, Device, Origin, Program};

type Compiled = Result<Output, gantry_compiler::Error>;

/// One build, compile or link of some of a program's devices.
struct Step<'a> {
    program: &'a Object<Program>,
    indices: Vec<usize>,
    stage: Stage,
    options: &'a [u8],
    pfn_notify: Option<ObjectNotify>,
    user_data: UserPointer,
}

impl Step<'_> {
    /// Runs `compiler` for each device. A failure leaves its cause in that device's log.
    fn run(self, compiler: impl Fn(usize, &Options, &Target) -> Compiled) -> Result<()> {
        let (bad_options, failure) = match self.stage {
            Stage::Compile => (CL_INVALID_COMPILER_OPTIONS, CL_COMPILE_PROGRAM_FAILURE),
            Stage::Link => (CL_INVALID_LINKER_OPTIONS, CL_LINK_PROGRAM_FAILURE),
            _ => (CL_INVALID_BUILD_OPTIONS, CL_BUILD_PROGRAM_FAILURE),
        };
        let (program, text) = (self.program, self.options);
        let mut outcome = Ok(());
        program.rebuild(&self.indices, |index| {
            let device = &program.devices[index];
            let options = Options::parse_for(text, self.stage, &device.target.language);
            let build = match options.map(|options| compiler(index, &options, &device.target)) {
                Ok(Ok(output)) => Build::load(device, text, output),
                Ok(Err(cause)) => Build::failed(text, cause.log),
                Err(cause) => {
                    outcome = Err(error!(bad_options, "options: {cause}"));
                    Build::failed(text, format!("error: {cause}\n"))
                }
            };
            if build.status == CL_BUILD_ERROR && outcome.is_ok() {
                outcome = Err(error!(
                    failure,
                    "on {}: {}",
                    device.core,
                    first_error(&build.log)
                ));
            }
            build
        })?;
        if let Some(notify) = self.pfn_notify {
            notify.call(program.handle(), self.user_data);
        }
        outcome
    }
}

fn first_error(log: &str) -> &str {
    let error = log.lines().find(|line| line.contains("error"));
    error
        .or(log.lines().next())
        .unwrap_or("the build log is empty")
}

/// Where the listed devices and their parts are among the program's. An empty list means all.
fn indices_of(program: &Program, device_list: &Handles<Device>) -> Result<Vec<usize>> {
    let listed = device_list.optional()?;
    if listed.is_empty() {
        return Ok((0..program.devices.len()).collect());
    }
    let mut indices = BTreeSet::new();
    for device in listed {
        indices.insert(program.index_of(device)?);
        let is_part = |index: &usize| {
            program.devices[*index]
                .lineage()
                .any(|whole| whole.is(device))
        };
        indices.extend((0..program.devices.len()).filter(is_part));
    }
    Ok(indices.into_iter().collect())
}

/// Compiles source or SPIR-V to an object.
fn compile_origin(
    origin: &Origin,
    headers: &[Header],
    options: &Options,
    target: &Target,
) -> Compiled {
    match origin {
        Origin::Source(source) => gantry_compiler::compile(source, headers, options, target),
        Origin::Spirv {
            module, constants, ..
        } => {
            let constants = lock(constants).clone();
            gantry_compiler::translate_spirv(module, &constants, options, target)
        }
        Origin::Binaries(_) | Origin::Link => unreachable!("the caller refuses these"),
    }
}

#[entry_point(clBuildProgram)]
fn build(
    program: Handle<Program>,
    device_list: Handles<Device>,
    options: Text,
    pfn_notify: Option<ObjectNotify>,
    user_data: UserPointer,
) -> Result<()> {
    // The callback may release the program.
    let program = &program.get()?.share();
    check_user_data(pfn_notify.is_some(), user_data)?;
    let indices = indices_of(program, &device_list)?;
    require!(
        !matches!(program.origin, Origin::Link),
        CL_INVALID_OPERATION,
        "program was made by clLinkProgram, so there is nothing to build it from"
    );
    let step = Step {
        program,
        indices,
        stage: Stage::Build,
        options: options.optional().unwrap_or_default(),
        pfn_notify,
        user_data,
    };
    step.run(|index, options, target| match &program.origin {
        Origin::Source(source) => gantry_compiler::build(source, options, target),
        Origin::Binaries(binaries) => gantry_compiler::lower(&binaries[index], target),
        origin => {
            let object = compile_origin(origin, &[], options, target)?;
            let mut output = gantry_compiler::lower(&object.binary, target)?;
            output.log.insert_str(0, &object.log);
            Ok(output)
        }
    })
}

#[entry_point(clCompileProgram)]
fn compile(
    program: Handle<Program>,
    device_list: Handles<Device>,
    options: Text,
    input_headers: Handles<Program>,
    header_include_names: Array<*const c_char>,
    pfn_notify: Option<ObjectNotify>,
    user_data: UserPointer,
) -> Result<()> {
    let program = &program.get()?.share();
    check_user_data(pfn_notify.is_some(), user_data)?;
    let indices = indices_of(program, &device_list)?;
    // SAFETY: `num_input_headers` counts both arrays.
    let headers = unsafe { headers_of(&input_headers, &header_include_names) }?;
    for header in input_headers.optional()? {
        (program.context).require_same(&header.context, "a program in input_headers")?;
    }
    require!(
        matches!(program.origin, Origin::Source(_) | Origin::Spirv { .. }),
        CL_INVALID_OPERATION,
        "program has neither source nor SPIR-V to compile"
    );
    let step = Step {
        program,
        indices,
        stage: Stage::Compile,
        options: options.optional().unwrap_or_default(),
        pfn_notify,
        user_data,
    };
    step.run(|_, options, target| compile_origin(&program.origin, &headers, options, target))
}

/// # Safety
/// `names` has an element for each of `programs`.
unsafe fn headers_of(
    programs: &Handles<Program>,
    names: &Array<*const c_char>,
) -> Result<Vec<Header>> {
    let programs = programs.optional()?;
    if programs.is_empty() {
        require!(
            names.is_null(),
            CL_INVALID_VALUE,
            "header_include_names is not NULL but its count is 0"
        );
        return Ok(Vec::new());
    }
    let mut headers = Vec::new();
    // SAFETY: the caller's promise.
    let names = unsafe { names.strings(programs.len(), None) }?;
    for (program, name) in programs.iter().zip(names) {
        let name = OsStr::from_bytes(name).to_owned();
        let Origin::Source(text) = &program.origin else {
            refuse!(
                CL_INVALID_OPERATION,
                "the program for the header {} has no source",
                name.display()
            );
        };
        headers.push(Header {
            name,
            text: text.clone(),
        });
    }
    Ok(headers)
}

#[entry_point(clLinkProgram, errcode)]
fn link(
    context: Handle<Context>,
    device_list: Handles<Device>,
    options: Text,
    input_programs: Handles<Program>,
    pfn_notify: Option<ObjectNotify>,
    user_data: UserPointer,
) -> Result<CreatedWithError> {
    let context = context.get()?;
    check_user_data(pfn_notify.is_some(), user_data)?;
    let mut devices = Vec::new();
    for device in device_list.optional()? {
        context.require_device(device)?;
        devices.push(device.share());
    }
    if devices.is_empty() {
        devices.clone_from(&context.devices);
    }
    let programs = input_programs.required()?;
    for program in &programs {
        context.require_same(&program.context, "a program in input_programs")?;
    }
    let inputs: Vec<_> = devices
        .iter()
        .map(|device| inputs_for(device, &programs))
        .collect::<Result<_>>()?;
    let indices: Vec<usize> = (0..devices.len())
        .filter(|&index| !inputs[index].is_empty())
        .collect();
    require!(
        !indices.is_empty(),
        CL_INVALID_OPERATION,
        "input_programs holds no compiled object or library"
    );
    let options = options.optional().unwrap_or_default();
    for &index in &indices {
        Options::parse_for(options, Stage::Link, &devices[index].target.language)
            .map_err(|cause| error!(CL_INVALID_LINKER_OPTIONS, "options: {cause}"))?;
    }

    let program = &Program::create(context, devices, Origin::Link);
    let handle = program.share().into_handle();
    let step = Step {
        program,
        indices,
        stage: Stage::Link,
        options,
        pfn_notify,
        user_data,
    };
    let outcome = step.run(|index, options, target| {
        let binaries: Vec<&ProgramBinary> = inputs[index].iter().map(Arc::as_ref).collect();
        gantry_compiler::link(&binaries, options, target)
    });
    Ok(CreatedWithError(handle, outcome))
}

/// The objects and libraries for one device: one from every program, or none at all.
fn inputs_for(
    device: &Object<Device>,
    programs: &[&Object<Program>],
) -> Result<Vec<Arc<ProgramBinary>>> {
    let input_of = |program: &&Object<Program>| {
        let build = program.builds().swap_remove(program.index_of(device).ok()?);
        let is_ready = build.status != CL_BUILD_IN_PROGRESS;
        build
            .binary
            .filter(|binary| is_ready && binary.kind != BinaryKind::Executable)
    };
    let inputs: Vec<_> = programs.iter().filter_map(input_of).collect();
    require!(
        inputs.is_empty() || inputs.len() == programs.len(),
        CL_INVALID_OPERATION,
        "only {} of the {} input_programs are compiled objects or libraries for {}",
        inputs.len(),
        programs.len(),
        device.core
    );
    Ok(inputs)
}
