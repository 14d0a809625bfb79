//! Programs, and what has been built from them for each device.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use gantry_compiler::cache::Key;
use gantry_compiler::{Output, ProgramBinary, SpecConstant};
use opencl_sys::*;

use super::{Context, Device};
use crate::boundary::{Object, Ref};
use crate::error::{Result, error, require};
use crate::lock;

/// What a program was created from.
pub(crate) enum Origin {
    Source(Vec<u8>),
    Spirv {
        module: Vec<u8>,
        constant_sizes: HashMap<u32, usize>,
        constants: Mutex<Vec<SpecConstant>>,
    },
    /// One for each device.
    Binaries(Vec<Arc<ProgramBinary>>),
    Link,
}

/// Code that is loaded on a device.
pub(crate) struct Executable {
    pub core: gantry_program::Program,
    pub global_variable_bytes: u64,
}

/// The result of the latest build, compile or link for one device.
#[derive(Clone)]
pub(crate) struct Build {
    pub status: cl_build_status,
    pub options: Vec<u8>,
    pub log: String,
    pub binary: Option<Arc<ProgramBinary>>,
    pub executable: Option<Arc<Executable>>,
    /// Where the kernel cache has all this.
    pub origin: Option<Key>,
}

impl Build {
    fn empty(status: cl_build_status, options: &[u8], log: String) -> Self {
        let options = options.to_owned();
        Self {
            status,
            options,
            log,
            binary: None,
            executable: None,
            origin: None,
        }
    }

    pub fn failed(options: &[u8], log: String) -> Self {
        Self::empty(CL_BUILD_ERROR, options, log)
    }

    /// Loads the compiler's output on the device, if it is an executable.
    pub fn load(device: &Device, options: &[u8], output: Output) -> Self {
        let mut build = Self::empty(CL_BUILD_SUCCESS, options, output.log);
        if let Some(executable) = output.executable {
            let global_variable_bytes = executable.global_variable_bytes;
            // SAFETY: in OpenCL, the application answers for what its kernels touch.
            let core = match unsafe {
                gantry_program::Program::load(device.core, &device.target, executable)
            } {
                Ok(core) => core,
                Err(error) => {
                    return Self::failed(options, format!("{}error: {error}\n", build.log));
                }
            };
            build.log += core.log();
            build.executable = Some(Arc::new(Executable {
                core,
                global_variable_bytes,
            }));
        }
        build.binary = Some(Arc::new(output.binary));
        build.origin = output.origin;
        build
    }
}

pub(crate) struct Program {
    pub context: Ref<Context>,
    pub devices: Vec<Ref<Device>>,
    pub origin: Origin,
    state: Mutex<State>,
}

struct State {
    /// One for each device.
    builds: Vec<Build>,
    attached_kernels: usize,
}

impl Program {
    pub fn create(
        context: &Object<Context>,
        devices: Vec<Ref<Device>>,
        origin: Origin,
    ) -> Ref<Self> {
        let mut builds = vec![Build::empty(CL_BUILD_NONE, b"", String::new()); devices.len()];
        if let Origin::Binaries(binaries) = &origin {
            for (build, binary) in builds.iter_mut().zip(binaries) {
                build.binary = Some(Arc::clone(binary));
            }
        }
        let state = Mutex::new(State {
            builds,
            attached_kernels: 0,
        });
        Object::new(Self {
            context: context.share(),
            devices,
            origin,
            state,
        })
    }

    pub fn index_of(&self, device: &Object<Device>) -> Result<usize> {
        let position =
            |device: &Object<Device>| self.devices.iter().position(|known| known.is(device));
        let index = device.lineage().find_map(position);
        index.ok_or_else(|| {
            error!(
                CL_INVALID_DEVICE,
                "device {} is not one of the program's", device.core
            )
        })
    }

    /// A copy of the builds, one for each device.
    pub fn builds(&self) -> Vec<Build> {
        lock(&self.state).builds.clone()
    }

    /// Replaces the builds of the devices with these indices by what `build` gives for each.
    pub fn rebuild(&self, indices: &[usize], mut build: impl FnMut(usize) -> Build) -> Result<()> {
        self.begin_build(indices)?;
        let _unfinished = FailUnfinished {
            program: self,
            indices,
        };
        for &index in indices {
            let built = build(index);
            // The old module is unloaded after the lock is released.
            let _old = std::mem::replace(&mut lock(&self.state).builds[index], built);
        }
        Ok(())
    }

    fn begin_build(&self, indices: &[usize]) -> Result<()> {
        let mut state = lock(&self.state);
        require!(
            state.attached_kernels == 0,
            CL_INVALID_OPERATION,
            "program still has {} kernel object(s); release them before building again",
            state.attached_kernels
        );
        require!(
            indices
                .iter()
                .all(|&index| state.builds[index].status != CL_BUILD_IN_PROGRESS),
            CL_INVALID_OPERATION,
            "an earlier build of program has not finished"
        );
        for &index in indices {
            state.builds[index].status = CL_BUILD_IN_PROGRESS;
        }
        Ok(())
    }

    /// Spares a later run the compiler, because the application is about to save the binaries.
    pub fn expect_reload(&self) {
        for (device, build) in self.devices.iter().zip(self.builds()) {
            if let Some((binary, origin)) = build.binary.zip(build.origin) {
                gantry_compiler::prepare_to_lower(&binary, &origin, &device.target);
            }
        }
    }

    /// The devices that have an executable, of which there is at least one.
    pub fn executables(&self) -> Result<Vec<(&Object<Device>, Arc<Executable>)>> {
        let state = lock(&self.state);
        let built: Vec<_> = (self.devices.iter().zip(&state.builds))
            .filter(|(_, build)| build.status == CL_BUILD_SUCCESS)
            .filter_map(|(device, build)| Some((&**device, build.executable.clone()?)))
            .collect();
        require!(
            !built.is_empty(),
            CL_INVALID_PROGRAM_EXECUTABLE,
            "program has not been built into an executable for any device"
        );
        Ok(built)
    }

    /// The kernels of every device, in source order.
    pub fn kernel_names(&self) -> Result<Vec<String>> {
        let executables = self.executables()?;
        let all = executables
            .iter()
            .flat_map(|(_, executable)| executable.core.kernel_names());
        let mut seen = HashSet::new();
        Ok(all
            .filter(|kernel| seen.insert(*kernel))
            .map(str::to_owned)
            .collect())
    }

    pub(super) fn attach_kernel(&self) {
        lock(&self.state).attached_kernels += 1;
    }

    pub(super) fn detach_kernel(&self) {
        lock(&self.state).attached_kernels -= 1;
    }
}

/// Keeps a panic from leaving a build in progress for ever.
struct FailUnfinished<'a> {
    program: &'a Program,
    indices: &'a [usize],
}

impl Drop for FailUnfinished<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let mut state = lock(&self.program.state);
            for &index in self.indices {
                state.builds[index].status = CL_BUILD_ERROR;
            }
        }
    }
}
