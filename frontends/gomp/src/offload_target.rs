//! What differs between the kinds of code that gcc emits.

use std::ffi::{CStr, c_int, c_uint, c_void};

use gantry_core::abi::GantryImageKind;
use gantry_core::{Allocation, ErrorKind, Kernel, Launch, Module, Result};

use crate::console::Listener;
use crate::target::Target;

/// A function or variable of an image, as libgomp wants it: its first and its last address but one.
pub(crate) type AddressPair = [u64; 2];

/// Runs an image's destructors.
pub(crate) type Destructors = Box<dyn FnOnce(&Target) -> Result<()> + Send>;

/// An image as libgomp passes it.
#[derive(Clone, Copy)]
pub(crate) struct RegisteredImage {
    /// That of libgomp's interface in the high half, and that of the image's format in the low.
    pub(crate) version: c_uint,
    pub(crate) data: *const c_void,
    /// The host's addresses of its indirect functions.
    pub(crate) indirect_functions: *const u64,
}

impl RegisteredImage {
    pub(crate) fn format_version(&self) -> c_uint {
        self.version & 0xffff
    }

    /// From GCC 14 on, an image counts its indirect functions.
    pub(crate) fn counts_indirect_functions(&self) -> bool {
        self.version >> 16 >= 3
    }

    /// # Safety
    ///
    /// `count` is the image's own, if it has one.
    pub(crate) unsafe fn indirect_functions(&self, count: c_uint) -> &[u64] {
        if !self.counts_indirect_functions() || count == 0 {
            return &[];
        }
        // SAFETY: the caller's promise.
        unsafe { std::slice::from_raw_parts(self.indirect_functions, count as usize) }
    }
}

/// An image that is loaded on one device.
pub(crate) struct LoadedImage {
    /// Functions, then variables, then one pair for libgomp's own settings, which may be zero.
    pub(crate) table: Vec<AddressPair>,
    pub(crate) destructors: Option<Destructors>,
    /// Whatever the addresses in `table` point into.
    pub(crate) _owner: Box<dyn Send>,
}

/// What an OpenMP construct asks for. Zero leaves the choice open.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Teams {
    pub(crate) teams: u32,
    pub(crate) threads: u32,
}

/// A launch, and memory that it needs until it has run.
pub(crate) struct Prepared {
    pub(crate) launch: Launch,
    pub(crate) scratch: Option<Allocation>,
    pub(crate) listener: Option<Listener>,
}

/// One kind of device code, which gcc calls an offload target.
pub(crate) trait OffloadTarget: Sync {
    /// The name that `ACC_DEVICE_TYPE` knows.
    fn name(&self) -> &'static CStr;
    /// libgomp gives a plugin the images of its type.
    fn device_type(&self) -> c_int;
    /// What a device must load.
    fn image_kind(&self) -> GantryImageKind;

    /// Bytes that a program holds if it has an image of this kind. Host code needs no image.
    fn image_mark(&self) -> Option<&'static [u8]> {
        None
    }

    /// Whether kernels are the host's own functions.
    fn runs_host_code(&self) -> bool {
        false
    }

    /// # Safety
    ///
    /// `image` is what libgomp passed.
    unsafe fn load(&self, target: &Target, image: RegisteredImage) -> Result<LoadedImage>;

    /// A launch of an OpenMP region.
    ///
    /// # Safety
    ///
    /// `function` is what libgomp passed: a host function, or an address from a loaded image's table.
    unsafe fn openmp(
        &self,
        target: &Target,
        function: u64,
        variables: u64,
        teams: Teams,
    ) -> Result<Prepared>;

    /// A launch of an OpenACC region, with its gangs, workers and vector length.
    ///
    /// # Safety
    ///
    /// As for [`Self::openmp`].
    unsafe fn openacc(
        &self,
        target: &Target,
        function: u64,
        variables: u64,
        shape: [u32; 3],
    ) -> Result<Prepared>;
}

const ARGUMENT_DEVICE_MASK: usize = 0x7f;
const ARGUMENT_VALUE_FOLLOWS: usize = 0x80;
const ARGUMENT_TEAMS: usize = 1;
const ARGUMENT_THREAD_LIMIT: usize = 2;

impl Teams {
    /// # Safety
    ///
    /// `words` is null, or a launch's list of arguments.
    pub(crate) unsafe fn read(mut words: *const usize) -> Self {
        let mut teams = Self::default();
        // SAFETY: the list ends with a zero that is not a value.
        let mut next = || unsafe {
            let word = words.as_ref().copied().unwrap_or(0);
            words = words.wrapping_add(1);
            word
        };
        while let word @ 1.. = next() {
            let value = match word & ARGUMENT_VALUE_FOLLOWS {
                0 => word as isize >> 16,
                _ => next() as isize,
            };
            let value = value.clamp(0, i32::MAX as isize) as u32;
            match (word & ARGUMENT_DEVICE_MASK, word >> 8 & 0xff) {
                (0, ARGUMENT_TEAMS) => teams.teams = value,
                (0, ARGUMENT_THREAD_LIMIT) => teams.threads = value,
                _ => {}
            }
        }
        teams
    }

    /// The list that [`Self::read`] reads.
    pub(crate) fn to_words(self) -> [usize; 3] {
        let word = |id: usize, value: u32| (value as usize) << 16 | id << 8;
        [
            word(ARGUMENT_TEAMS, self.teams),
            word(ARGUMENT_THREAD_LIMIT, self.threads),
            0,
        ]
    }
}

/// The pair that libgomp fills with the device's number or, from GCC 13 on, its settings.
pub(crate) fn settings_pair(module: &Module) -> Result<AddressPair> {
    let name = match crate::libgomp::get().version {
        1 => "__gomp_device_num",
        _ => "__gomp_additional_icvs",
    };
    let global = module.global(name)?;
    Ok(global.map_or([0, 0], |it| [it.address, it.address + it.size]))
}

pub(crate) fn optional_kernel(module: &Module, name: &str) -> Result<Option<Kernel>> {
    match module.kernel(name) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}

/// A GPU kernel. Its address is what libgomp knows it by.
pub(crate) struct Function {
    pub(crate) kernel: Kernel,
    /// The OpenACC dimensions that it was compiled for, or zero.
    pub(crate) shape: [u32; 3],
}

impl Function {
    pub(crate) fn pair(&self) -> AddressPair {
        let address = std::ptr::from_ref(self) as u64;
        [address, address + 1]
    }

    /// Each dimension as compiled, else as asked for, else from `GOMP_OPENACC_DIM`, else zero.
    pub(crate) fn shape_for(&self, asked: [u32; 3]) -> [u32; 3] {
        [0, 1, 2].map(|axis| {
            // SAFETY: the axis is one of the three.
            let default = unsafe { (crate::libgomp::get().default_dimension)(axis as c_uint) };
            let choices = [self.shape[axis], asked[axis], default.max(0) as u32];
            choices.into_iter().find(|choice| *choice > 0).unwrap_or(0)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Teams;

    #[test]
    fn reads_inline_and_following_values_and_skips_other_devices() {
        let words = [
            0x180,
            0,
            7 << 16 | 0x205,
            0x280,
            100_000,
            3 << 16 | 0x100,
            0,
        ];
        let expected = Teams {
            teams: 3,
            threads: 100_000,
        };
        // SAFETY: each list ends with zero.
        unsafe {
            assert_eq!(Teams::read(words.as_ptr()), expected);
            assert_eq!(Teams::read(expected.to_words().as_ptr()), expected);
            assert_eq!(Teams::read(std::ptr::null()), Teams::default());
        }
    }
}
