//! What the kernel driver shows without AMD's runtime.

use std::fs;
use std::io::ErrorKind;

use gantry_sdk::{Error, Result};

const DEVICE: &str = "/dev/kfd";
/// Under WSL, AMD's runtime reaches the Windows driver through this instead.
const WSL_DEVICE: &str = "/dev/dxg";
const NODES: &str = "/sys/devices/virtual/kfd/kfd/topology/nodes";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum KernelDriver {
    Amdgpu,
    Wsl,
}

impl KernelDriver {
    /// Looking first names the cause, and spares other machines the loading of the runtime.
    pub(crate) fn find() -> Result<Self> {
        let open = |path| fs::File::options().read(true).write(true).open(path);
        let Err(error) = open(DEVICE) else {
            return Ok(Self::Amdgpu);
        };
        Err(Error::failed(match error.kind() {
            ErrorKind::NotFound if open(WSL_DEVICE).is_ok() => return Ok(Self::Wsl),
            ErrorKind::NotFound => format!("there is no {DEVICE}: no AMD GPU, or no amdgpu driver"),
            ErrorKind::PermissionDenied => {
                format!(
                    "no permission to open {DEVICE}: join the group that owns it, usually render"
                )
            }
            _ => format!("cannot open {DEVICE}: {error}"),
        }))
    }

    /// What to install, for the end of a refusal.
    pub(crate) fn advice(self) -> String {
        if self == Self::Wsl {
            return "under WSL, an AMD GPU needs the runtime of AMD's ROCm for WSL".into();
        }
        let processors = processors();
        let subject = if processors.is_empty() {
            "an AMD GPU".into()
        } else {
            processors.join(" and ")
        };
        format!(
            "{subject} needs a ROCr that knows it: the package hsa-rocr of a current ROCm, or \
             libhsa-runtime64-1; ROCM_PATH chooses among several"
        )
    }
}

/// The GPUs' processors, such as `gfx1100`, each once.
fn processors() -> Vec<String> {
    let nodes = fs::read_dir(NODES).into_iter().flatten().flatten();
    let processor = |node: fs::DirEntry| {
        let properties = fs::read_to_string(node.path().join("properties")).ok()?;
        let mut lines = properties.lines();
        let version = lines.find_map(|line| line.strip_prefix("gfx_target_version "))?;
        let version: u32 = version.parse().ok().filter(|&version| version != 0)?;
        let (major, minor, stepping) = (version / 10_000, version / 100 % 100, version % 100);
        Some(format!("gfx{major}{minor}{stepping:x}"))
    };
    let mut names: Vec<String> = nodes.filter_map(processor).collect();
    names.sort();
    names.dedup();
    names
}
