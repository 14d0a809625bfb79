//! How each release of clang passes a region its parameters. All differences between them are here.

use bytemuck::cast_slice;
use gantry_core::{Allocation, Device, MemoryKind, Result};

use crate::failure::refusal;

const WORD_BYTES: u64 = 8;
/// The launch environment, padded for the reduction buffer that follows it.
pub(crate) const ENVIRONMENT_BYTES: u64 = 128;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum LaunchAbi {
    /// Clang 18 to 22: the launch environment is a first parameter, which no item stands for.
    EnvironmentFirst,
    /// Clang 23: it is the last item. Host code takes one pointer, to pointers to the parameters.
    EnvironmentLast,
}

impl LaunchAbi {
    /// `version` is that of the kernel arguments.
    pub(crate) fn of(version: u32) -> Result<Self> {
        match version {
            2 | 3 => Ok(Self::EnvironmentFirst),
            5 => Ok(Self::EnvironmentLast),
            _ => Err(refusal(format_args!(
                "the program passes kernel arguments of version {version}, and Gantry reads \
                 versions 2, 3 and 5 (clang 18 to 23)"
            ))),
        }
    }

    /// Adds the launch environment's address to the values of the items.
    pub(crate) fn add_environment(self, parameters: &mut Vec<u64>, environment: u64) {
        match (self, parameters.last_mut()) {
            (Self::EnvironmentLast, Some(last)) => *last = environment,
            _ => parameters.insert(0, environment),
        }
    }

    /// How many teams' results the reduction buffer holds. `compiled` is the kernel's own figure,
    /// which later kernels do not have.
    pub(crate) fn reduction_slots(self, compiled: u32, teams: u64) -> u64 {
        match self {
            Self::EnvironmentFirst => compiled.into(),
            Self::EnvironmentLast => teams,
        }
    }

    /// Clang's `KernelLaunchEnvironmentTy`, with its counters at zero.
    pub(crate) fn environment(self, reduction_buffer: u64, dynamic_group_bytes: u32) -> [u64; 4] {
        match self {
            Self::EnvironmentFirst => [0, reduction_buffer, 0, 0],
            Self::EnvironmentLast => [reduction_buffer, 0, u64::from(dynamic_group_bytes) << 32, 0],
        }
    }

    /// The one argument of a region that is host code, if it does not take the parameters themselves.
    pub(crate) fn parameter_table(
        self,
        device: Device,
        parameters: &[u64],
    ) -> Result<Option<Allocation>> {
        if self == Self::EnvironmentFirst {
            return Ok(None);
        }
        let count = parameters.len() as u64;
        let table = Allocation::new(device, MemoryKind::Device, 2 * count * WORD_BYTES)?;
        let pointers = (count..2 * count).map(|index| table.address() + index * WORD_BYTES);
        let words: Vec<u64> = pointers.chain(parameters.iter().copied()).collect();
        // SAFETY: the table is that large.
        unsafe { device.write(table.address(), cast_slice(&words)) }?;
        Ok(Some(table))
    }
}

/// Whether the file that holds `address` describes a strided section in bytes, and not in
/// rows. Nothing in the call says so, but the file names the runtime that it was built for.
pub(crate) fn describes_sections_in_bytes(address: usize) -> bool {
    gantry_os::needs_library(address, c"libomptarget.so.23.1")
}
