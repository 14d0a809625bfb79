//! What an embedded image is, and which devices can run it.

use std::fmt;

use gantry_core::abi::*;
use gantry_core::{DeviceInfo, Error, ErrorKind, Result};
use memchr::memmem;
use object::LittleEndian;
use object::elf::{ELFMAG, EM_AMDGPU, EM_CUDA, EM_X86_64, FileHeader64};

/// From this ABI version on, a cubin has its architecture in the second byte of its flags.
const CUBIN_ABI_V2: u8 = 8;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    X86SharedObject,
    /// With its architecture, such as 90.
    Cubin(u32),
    NvptxBitcode,
    AmdBitcode,
    /// With its processor, such as `gfx90a`.
    AmdCodeObject(String),
    Unknown(String),
}

impl Format {
    pub(crate) fn of(bytes: &[u8]) -> Self {
        if bytes.starts_with(b"BC\xc0\xde") {
            let names = |triple: &str| memmem::find(bytes, triple.as_bytes()).is_some();
            return match (names("nvptx64"), names("amdgcn-amd-amdhsa")) {
                (true, _) => Self::NvptxBitcode,
                (_, true) => Self::AmdBitcode,
                _ => Self::Unknown("bitcode for neither nvptx64 nor amdgcn".into()),
            };
        }
        let header = object::from_bytes::<FileHeader64<LittleEndian>>(bytes);
        let Some((header, _)) = header.ok().filter(|_| bytes.starts_with(&ELFMAG)) else {
            return Self::Unknown("neither ELF nor bitcode".into());
        };
        match header.e_machine.get(LittleEndian) {
            EM_X86_64 => Self::X86SharedObject,
            EM_CUDA => {
                let [first, second, ..] = header.e_flags.get(LittleEndian).to_le_bytes();
                let is_v2 = header.e_ident.abi_version >= CUBIN_ABI_V2;
                Self::Cubin(if is_v2 { second } else { first }.into())
            }
            EM_AMDGPU => {
                let target = identifiers(bytes, "--gfx").into_iter().next();
                Self::AmdCodeObject(target.unwrap_or_default().trim_start_matches('-').into())
            }
            machine => Self::Unknown(format!("ELF for machine {machine}")),
        }
    }

    /// The kind that a device must load, once the image has been lowered.
    pub(crate) fn kind(&self) -> GantryImageKind {
        match self {
            Self::X86SharedObject => GANTRY_IMAGE_SHARED_OBJECT,
            Self::Cubin(_) => GANTRY_IMAGE_CUBIN,
            Self::NvptxBitcode => GANTRY_IMAGE_PTX,
            Self::AmdBitcode | Self::AmdCodeObject(_) => GANTRY_IMAGE_AMDGPU,
            Self::Unknown(_) => 0,
        }
    }

    pub(crate) fn runs_on(&self, device: &DeviceInfo) -> bool {
        let architecture = device.architecture.split(':').next().unwrap_or_default();
        device.accepts(self.kind())
            && match self {
                // A cubin also runs on later chips of its own generation.
                Self::Cubin(built_for) => (architecture.strip_prefix("sm_"))
                    .and_then(|number| number.parse::<u32>().ok())
                    .is_some_and(|own| own / 10 == built_for / 10 && own >= *built_for),
                Self::AmdCodeObject(processor) => processor == architecture,
                _ => true,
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
            Self::X86SharedObject => out.write_str("x86-64"),
            Self::Cubin(architecture) => write!(out, "sm_{architecture}"),
            Self::NvptxBitcode => out.write_str("nvptx64 bitcode"),
            Self::AmdBitcode => out.write_str("amdgcn bitcode"),
            Self::AmdCodeObject(text) | Self::Unknown(text) => out.write_str(text),
        }
    }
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
            Format::of(&elf(183, 0, 0, b"")).to_string(),
            "ELF for machine 183"
        );
        assert_eq!(Format::of(b"\x7fELF").kind(), 0);
    }
}
