//! The machine's GPUs, and what the bundled plugins need to drive them.

use std::fmt;
use std::path::{Path, PathBuf};

use crate::devices::Found;

const PCI_FOLDER: &str = "/sys/bus/pci/devices";
/// How the PCI classes of displays and of accelerators begin.
const GPU_CLASSES: [&str; 2] = ["0x03", "0x12"];

/// The hardware behind one of the bundled plugins.
pub struct Family {
    pub plugin: &'static str,
    pub vendor: &'static str,
    pub vendor_id: u32,
    /// How the names of the vendor's libraries begin.
    libraries: &'static [&'static str],
    /// Completes the sentence "The plugin needs".
    pub needs: &'static str,
}

const FAMILIES: [Family; 4] = [
    Family {
        plugin: "cuda",
        vendor: "NVIDIA",
        vendor_id: 0x10de,
        libraries: &["libcuda.so"],
        needs: "NVIDIA's driver with its libcuda.so.1, which Debian has in nvidia-driver and \
            libcuda1; in a container, pass the GPU through",
    },
    Family {
        plugin: "hsa",
        vendor: "AMD",
        vendor_id: 0x1002,
        libraries: &["libhsa-runtime64.so"],
        needs: "the amdgpu kernel driver, access to /dev/kfd, and the package libhsa-runtime64-1 \
            or AMD's hsa-rocr; RDNA3, MI300 and later need ROCm 6 or later",
    },
    Family {
        plugin: "i915",
        vendor: "Intel",
        vendor_id: 0x8086,
        libraries: &["libocloc", "libigc.so"],
        needs: "a GPU from Skylake to Raptor Lake on the i915 kernel driver, access to its render \
            node, and the package intel-ocloc (before Tiger Lake, intel-ocloc-legacy; on Debian 12, \
            intel-opencl-icd)",
    },
    Family {
        plugin: "levelzero",
        vendor: "Intel",
        vendor_id: 0x8086,
        libraries: &["libze_loader.so", "libze_intel_gpu", "libigc.so"],
        needs: "access to the GPU's render node, and the packages libze1 and libze-intel-gpu1 \
            (before Tiger Lake, libze-intel-gpu-legacy1-1; on Debian 12, intel-opencl-icd)",
    },
];

pub fn family_of(plugin: &str) -> Option<&'static Family> {
    FAMILIES.iter().find(|family| family.plugin == plugin)
}

/// The vendors' libraries that this process has loaded, or that a device's features name for the
/// compiler process. Links are resolved, so most names end in the version.
pub fn vendors_libraries(devices: &[Found]) -> Vec<PathBuf> {
    let loaded = gantry_os::mappings().into_iter().filter_map(|(_, it)| it);
    let features = devices.iter().flat_map(|it| it.features.split(','));
    let named = features.filter_map(|it| Path::new(it.split_once('=')?.1).canonicalize().ok());
    let is_a_vendors = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().as_encoded_bytes();
        let mut starts = FAMILIES.iter().flat_map(|family| family.libraries);
        starts.any(|start| name.starts_with(start.as_bytes()))
    };
    let mut libraries: Vec<PathBuf> = loaded.chain(named).filter(is_a_vendors).collect();
    libraries.sort();
    libraries.dedup();
    libraries
}

/// A GPU on the PCI bus, from a vendor that a bundled plugin serves.
pub struct Gpu {
    address: String,
    pub vendor_id: u32,
    vendor: &'static str,
    device_id: u32,
    kernel_driver: Option<String>,
}

pub fn gpus() -> Vec<Gpu> {
    let entries = std::fs::read_dir(PCI_FOLDER)
        .into_iter()
        .flatten()
        .flatten();
    let mut gpus: Vec<Gpu> = entries.filter_map(|it| Gpu::read(&it.path())).collect();
    gpus.sort_by(|one, other| one.address.cmp(&other.address));
    gpus
}

impl Gpu {
    fn read(folder: &Path) -> Option<Self> {
        let read = |name| std::fs::read_to_string(folder.join(name)).ok();
        let number = |name| u32::from_str_radix(read(name)?.trim().strip_prefix("0x")?, 16).ok();
        let last_part = |path: &Path| Some(path.file_name()?.to_string_lossy().into_owned());
        let (class, vendor_id) = (read("class")?, number("vendor")?);
        GPU_CLASSES.iter().find(|it| class.starts_with(*it))?;
        let driver = folder.join("driver").read_link().ok();
        Some(Self {
            address: last_part(folder)?,
            vendor_id,
            vendor: FAMILIES.iter().find(|it| it.vendor_id == vendor_id)?.vendor,
            device_id: number("device")?,
            kernel_driver: driver.and_then(|it| last_part(&it)),
        })
    }

    /// A device that gives no address may be any GPU of its vendor.
    pub fn may_be(&self, device: &Found) -> bool {
        device.kind == "gpu"
            && device.vendor_id == self.vendor_id
            && (device.pci_address.as_ref()).is_none_or(|it| *it == self.address)
    }
}

impl fmt::Display for Gpu {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (address, vendor) = (&self.address, self.vendor);
        let ids = format!("{:04x}:{:04x}", self.vendor_id, self.device_id);
        let driver = self.kernel_driver.as_deref().unwrap_or("none");
        write!(out, "{address} {vendor} [{ids}], kernel driver {driver}")
    }
}
