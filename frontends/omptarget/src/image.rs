//! What an embedded image is, and which devices can run it.

use std::fmt;

use gantry_core::abi::*;
use gantry_core::{Device, DeviceInfo, Error, ErrorKind, Result};
use gantry_os::processor::{ARCHITECTURE, ELF_MACHINE};
use memchr::memmem;
use object::LittleEndian;
use object::elf::{ELFMAG, EM_AMDGPU, EM_CUDA, FileHeader64};

/// From this ABI version on, a cubin has its architecture in the second byte of its flags.
const CUBIN_ABI_V2: u8 = 8;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    HostSharedObject,
    /// With its architecture, such as 90.
    Cubin(u32),
    NvptxBitcode,
    AmdBitcode,
    /// With its processor, such as `gfx90a` or `gfx10-3-generic`.
    AmdCodeObject(String),
    /// With its `e_machine`. Only a plugin can know it.
    OtherElf(u16),
    /// Only a plugin can know its triple.
    OtherBitcode,
    Unknown,
}

impl Format {
    pub(crate) fn of(bytes: &[u8]) -> Self {
        if bytes.starts_with(b"BC\xc0\xde") {
            let names = |triple: &str| memmem::find(bytes, triple.as_bytes()).is_some();
            // With the dash, since the names of function variants also list architectures.
            return match (names("nvptx64-"), names("amdgcn-amd-amdhsa")) {
                (true, _) => Self::NvptxBitcode,
                (_, true) => Self::AmdBitcode,
                _ => Self::OtherBitcode,
            };
        }
        let header = object::from_bytes::<FileHeader64<LittleEndian>>(bytes);
        let Some((header, _)) = header.ok().filter(|_| bytes.starts_with(&ELFMAG)) else {
            return Self::Unknown;
        };
        match header.e_machine.get(LittleEndian) {
            ELF_MACHINE => Self::HostSharedObject,
            EM_CUDA => {
                let [first, second, ..] = header.e_flags.get(LittleEndian).to_le_bytes();
                let is_v2 = header.e_ident.abi_version >= CUBIN_ABI_V2;
                Self::Cubin(if is_v2 { second } else { first }.into())
            }
            EM_AMDGPU => Self::AmdCodeObject(amd_processor(bytes).unwrap_or_default()),
            machine => Self::OtherElf(machine),
        }
    }

    /// The kind that a device must load, once the image has been lowered.
    pub(crate) fn kind(&self) -> GantryImageKind {
        match self {
            Self::HostSharedObject => GANTRY_IMAGE_SHARED_OBJECT,
            Self::Cubin(_) => GANTRY_IMAGE_CUBIN,
            Self::NvptxBitcode => GANTRY_IMAGE_PTX,
            Self::AmdBitcode | Self::AmdCodeObject(_) => GANTRY_IMAGE_AMDGPU,
            Self::OtherElf(_) | Self::OtherBitcode => GANTRY_IMAGE_NATIVE,
            Self::Unknown => 0,
        }
    }

    /// `bytes` is the image that has this format.
    pub(crate) fn runs_on(&self, bytes: &[u8], device: Device) -> bool {
        let (native, device) = (&device.extensions().native_image, device.info());
        let architecture = device.architecture.split(':').next().unwrap_or_default();
        device.accepts(self.kind())
            && match self {
                // A cubin also runs on later chips of its own generation.
                Self::Cubin(built_for) => (architecture.strip_prefix("sm_"))
                    .and_then(|number| number.parse::<u32>().ok())
                    .is_some_and(|own| own / 10 == built_for / 10 && own >= *built_for),
                Self::AmdCodeObject(processor) => {
                    let mut features = device.features.split(',');
                    processor == architecture
                        || features.any(|each| each.strip_prefix("generic=") == Some(processor))
                }
                Self::OtherElf(machine) => {
                    *machine != 0 && u32::from(*machine) == native.elf_machine
                }
                Self::OtherBitcode => {
                    let triple = native.bitcode_triple.as_bytes();
                    !triple.is_empty() && memmem::find(bytes, triple).is_some()
                }
                _ => true,
            }
    }

    /// Whether the image holds clang's runtime for GPUs.
    pub(crate) fn has_gpu_runtime(&self, device: Device) -> bool {
        if self.kind() == GANTRY_IMAGE_NATIVE {
            device.extensions().native_image.flags & GANTRY_NATIVE_HAS_GPU_RUNTIME != 0
        } else {
            *self != Self::HostSharedObject
        }
    }

    /// The bytes that `device` loads, if they are not the image's own.
    pub(crate) fn lower(&self, bytes: &[u8], device: &DeviceInfo) -> Result<Option<Vec<u8>>> {
        if !matches!(self, Self::NvptxBitcode | Self::AmdBitcode) {
            return Ok(None);
        }
        let failed = |cause: String| Error::new(ErrorKind::Failed, cause);
        let (architecture, features) = (&device.architecture, &device.features);
        let target = gantry_compiler::Target::for_device(
            self.kind(),
            device.capabilities,
            architecture,
            features,
        )
        .ok_or_else(|| failed(format!("the compiler has no target {architecture}")))?;
        let lowered = gantry_compiler::lower_foreign(bytes, &target);
        lowered
            .map(Some)
            .map_err(|error| failed(format!("its bitcode does not compile: {error}")))
    }
}

impl fmt::Display for Format {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::HostSharedObject => out.write_str(ARCHITECTURE),
            Self::Cubin(architecture) => write!(out, "sm_{architecture}"),
            Self::NvptxBitcode => out.write_str("nvptx64 bitcode"),
            Self::AmdBitcode => out.write_str("amdgcn bitcode"),
            Self::AmdCodeObject(processor) => out.write_str(processor),
            Self::OtherElf(machine) => write!(out, "ELF for machine {machine}"),
            Self::OtherBitcode => out.write_str("bitcode for neither nvptx64 nor amdgcn"),
            Self::Unknown => out.write_str("neither ELF nor bitcode"),
        }
    }
}

/// From the target id in a code object's metadata.
fn amd_processor(bytes: &[u8]) -> Option<String> {
    let start = memmem::find(bytes, b"--gfx")? + "--".len();
    let is_part = |byte: &&u8| byte.is_ascii_alphanumeric() || **byte == b'-';
    let name = bytes[start..].iter().take_while(is_part);
    Some(name.map(|byte| char::from(*byte)).collect())
}

/// Every distinct name in `bytes` that starts with `prefix`. This reads string tables and PTX alike.
pub(crate) fn identifiers(bytes: &[u8], prefix: &str) -> Vec<String> {
    let is_part = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_$".contains(byte);
    let names = memmem::find_iter(bytes, prefix).map(|start| {
        let rest = bytes[start + prefix.len()..].iter().take_while(is_part);
        prefix
            .chars()
            .chain(rest.map(|byte| char::from(*byte)))
            .collect()
    });
    let mut names: Vec<String> = names.collect();
    names.sort();
    names.dedup();
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    fn elf(machine: u16, abi_version: u8, flags: u32, rest: &[u8]) -> Vec<u8> {
        let mut bytes = vec![0; 64];
        bytes[..4].copy_from_slice(b"\x7fELF");
        bytes[8] = abi_version;
        bytes[18..20].copy_from_slice(&machine.to_le_bytes());
        bytes[48..52].copy_from_slice(&flags.to_le_bytes());
        [&bytes, rest].concat()
    }

    #[test]
    fn reads_the_architecture_of_both_cubin_layouts_and_of_a_code_object() {
        assert_eq!(
            Format::of(&elf(EM_CUDA, 7, 0x005a_055a, b"")),
            Format::Cubin(90)
        );
        assert_eq!(
            Format::of(&elf(EM_CUDA, 8, 0x0600_5a04, b"")),
            Format::Cubin(90)
        );
        let amd = elf(EM_AMDGPU, 3, 0, b"amdgcn-amd-amdhsa--gfx90a:xnack-\xae");
        assert_eq!(Format::of(&amd), Format::AmdCodeObject("gfx90a".into()));
        assert_eq!(
            Format::of(&elf(243, 0, 0, b"")).to_string(),
            "ELF for machine 243"
        );
        assert_eq!(Format::of(b"\x7fELF").kind(), 0);
    }
}
