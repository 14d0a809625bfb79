//! Has Intel's compiler turn SPIR-V into a zebin, by the contract of `GANTRY_IMAGE_ZEBIN`.

use std::ffi::{CStr, CString, c_char, c_int};
use std::ptr::{null, null_mut};

use gantry_llvm::{Error, Result};
use libloading::Library;

use crate::spirv::Compiled;

const INPUT: &CStr = c"program.spv";
const OUTPUT: &str = "program";
const LOG: &str = "stdout.log";

/// The features that name the libraries. Without them, the system's are used.
const OCLOC_FEATURE: &str = "ocloc=";
const IGC_FEATURE: &str = "igc=";

/// Two ways to ask for a zebin. Releases up to mid-2022 refuse the first.
const ZEBIN_FORMAT: [&str; 2] = ["--format", "zebin"];
const OLD_ZEBIN_FORMAT: [&str; 2] = ["-internal_options", "-cl-intel-allow-zebin"];
const INVALID_COMMAND_LINE: c_int = -5150;

/// Both as `ocloc_api.h` declares them: arguments, sources, headers, then outputs.
#[rustfmt::skip]
type Invoke = unsafe extern "C" fn(
    u32, *const *const c_char,
    u32, *const *const u8, *const u64, *const *const c_char,
    u32, *const *const u8, *const u64, *const *const c_char,
    *mut u32, *mut *mut *mut u8, *mut *mut u64, *mut *mut *mut c_char,
) -> c_int;
type FreeOutput = unsafe extern "C" fn(
    *mut u32,
    *mut *mut *mut u8,
    *mut *mut u64,
    *mut *mut *mut c_char,
) -> c_int;

/// `device` is a name that Intel's compiler knows, such as `skl`.
pub fn compile(spirv: &Compiled, device: &str, features: &str) -> Result<Vec<u8>> {
    // Buffers are reached by 64-bit addresses, so that no kernel needs a binding table.
    let mut options = String::from("-cl-intel-greater-than-4GB-buffer-required");
    if spirv.needs_exact_division {
        options += " -cl-fp32-correctly-rounded-divide-sqrt";
    }
    let input = INPUT.to_string_lossy();
    let command = format!(
        "ocloc compile -q -spirv_input -file {input} -output {OUTPUT} -output_no_suffix -device"
    );
    let arguments = command.split(' ').chain([device, "-options", &options]);

    let named = |key| features.split(',').find_map(|it| it.strip_prefix(key));
    let ocloc = Ocloc::load(
        named(OCLOC_FEATURE).unwrap_or("libocloc.so"),
        named(IGC_FEATURE),
    )?;
    let invoke = |format| ocloc.invoke(arguments.clone().chain(format), &spirv.bytes);
    let (status, mut outputs) = match invoke(ZEBIN_FORMAT)? {
        (INVALID_COMMAND_LINE, _) => invoke(OLD_ZEBIN_FORMAT)?,
        outcome => outcome,
    };
    let is_binary = |name: &str| name.strip_suffix(".bin").unwrap_or(name) == OUTPUT;
    match outputs.iter().position(|(name, _)| is_binary(name)) {
        Some(binary) if status == 0 => Ok(outputs.swap_remove(binary).1),
        _ => {
            let log = outputs.iter().find(|(name, _)| name == LOG);
            let log = log
                .map(|(_, text)| String::from_utf8_lossy(text))
                .unwrap_or_default();
            let log = log.trim_end_matches(['\0', '\n']);
            Err(Error(format!(
                "Intel's compiler failed with status {status}:\n{log}"
            )))
        }
    }
}

struct Ocloc {
    invoke: Invoke,
    free_output: FreeOutput,
}

impl Ocloc {
    /// The libraries stay loaded, so a compiler's later builds start sooner.
    fn load(path: &str, igc: Option<&str>) -> Result<Self> {
        let unloadable = |error| Error(format!("Intel's compiler cannot be loaded: {error}"));
        // SAFETY: these are Intel's libraries, whose header gives the two signatures.
        unsafe {
            // `ocloc` asks for it by name, and this process has no library path to find it on.
            std::mem::forget(
                igc.map(|path| Library::new(path))
                    .transpose()
                    .map_err(unloadable)?,
            );
            let library = std::mem::ManuallyDrop::new(Library::new(path).map_err(unloadable)?);
            Ok(Self {
                invoke: *library.get(b"oclocInvoke").map_err(unloadable)?,
                free_output: *library.get(b"oclocFreeOutput").map_err(unloadable)?,
            })
        }
    }

    /// Runs a command on one input, all in memory. Returns its status and its named outputs.
    fn invoke<'a>(
        &self,
        arguments: impl Iterator<Item = &'a str>,
        input: &[u8],
    ) -> Result<(c_int, Vec<Output>)> {
        let arguments: std::result::Result<Vec<CString>, _> = arguments.map(CString::new).collect();
        let arguments = arguments.map_err(|error| Error(error.to_string()))?;
        let pointers: Vec<*const c_char> = arguments.iter().map(|word| word.as_ptr()).collect();
        let (mut count, mut data, mut sizes, mut names) = (0, null_mut(), null_mut(), null_mut());
        // SAFETY: the inputs outlive the call. It makes three arrays of `count` entries, which are
        // copied before they are freed.
        unsafe {
            #[rustfmt::skip]
            let status = (self.invoke)(
                pointers.len() as u32, pointers.as_ptr(),
                1, &input.as_ptr(), &(input.len() as u64), &INPUT.as_ptr(),
                0, null(), null(), null(),
                &mut count, &mut data, &mut sizes, &mut names,
            );
            let copy = |index: usize| {
                let name = CStr::from_ptr(*names.add(index)).to_string_lossy();
                let bytes =
                    std::slice::from_raw_parts(*data.add(index), *sizes.add(index) as usize);
                (name.into_owned(), bytes.to_vec())
            };
            let outputs = (0..count as usize).map(copy).collect();
            (self.free_output)(&mut count, &mut data, &mut sizes, &mut names);
            Ok((status, outputs))
        }
    }
}

/// A file's name and contents.
type Output = (String, Vec<u8>);
