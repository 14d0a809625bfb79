//! The device that a program is built for.

use gantry_abi::*;
use serde::{Deserialize, Serialize};

use crate::Language;
use crate::checks::Checking;

/// The kinds of image that the compiler makes, best first.
const IMAGE_KINDS: [GantryImageKind; 7] = [
    GANTRY_IMAGE_X86_OBJECT,
    GANTRY_IMAGE_AARCH64_OBJECT,
    GANTRY_IMAGE_PTX,
    GANTRY_IMAGE_AMDGPU,
    GANTRY_IMAGE_ZEBIN,
    GANTRY_IMAGE_SPIRV,
    GANTRY_IMAGE_BITCODE,
];

/// The compute capabilities of NVIDIA's GPUs since Maxwell. A device may report a later one.
const NVIDIA_CAPABILITIES: &[&str] = &[
    "50", "52", "53", "60", "61", "62", "70", "72", "75", "80", "86", "87", "88", "89", "90",
    "100", "101", "103", "107", "110", "120", "121",
];

/// The argument block that fits beside the grid in the 4 KiB of parameters that all of NVIDIA's
/// GPUs and drivers take.
pub const SMALL_PTX_ARGUMENT_BYTES: u32 = 4096 - size_of::<GantryGrid>() as u32;
/// From `sm_70` on, with the driver of CUDA 12.1.
const LARGE_PTX_ARGUMENT_BYTES: u32 = 32764 - size_of::<GantryGrid>() as u32;
const WARP_SIZE: u32 = 32;
const CPU_SUB_GROUP_SIZES: u32 = 1 + 4 + 8 + 16 + 32 + 64;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Target {
    /// One `GANTRY_IMAGE_*` bit.
    pub image: GantryImageKind,
    /// From the plugin: `x86-64-v4`, `sm_90`, `gfx90a`.
    pub architecture: String,
    /// From the plugin: comma-separated refinements of the architecture.
    pub features: String,
    pub properties: Properties,
    pub language: Language,
    /// Asks for text to read in place of an image to load, where the target has such a form.
    pub as_assembly: bool,
    /// The caller can ask for a kernel's code later, so a build may leave that out.
    pub in_stages: bool,
    pub checking: Checking,
}

/// How kernels run on a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Properties {
    /// The work-items in a sub-group. Only the last one of a work-group can have fewer.
    pub sub_group_size: u32,
    /// The sum of the other sizes that a kernel may require, which are powers of two.
    pub other_sub_group_sizes: u32,
    /// One sub-group can wait for another.
    pub has_independent_sub_groups: bool,
    /// A sub-group is the lanes of a CPU's vector.
    pub has_vector_sub_groups: bool,
    /// Atomics are also atomic towards the host.
    pub has_host_atomics: bool,
    /// Every device of this kind has a clock that all its work-items share.
    pub has_clock: bool,
    /// Float division and `sqrt` can be correctly rounded.
    pub can_divide_exactly: bool,
    /// The largest argument block that a kernel may have.
    pub max_argument_bytes: u32,
    /// The most work-items in one group.
    pub max_group_size: u32,
}

impl Properties {
    /// Whether a kernel that requires sub-groups of this size gets them.
    pub fn has_sub_group_size(&self, size: u32) -> bool {
        size.is_power_of_two() && size & (self.sub_group_size | self.other_sub_group_sizes) != 0
    }

    /// The sizes that a kernel may require, from the smallest.
    pub fn sub_group_sizes(&self) -> impl Iterator<Item = u32> {
        let powers = (0..u32::BITS).map(|bit| 1 << bit);
        powers.filter(|&size| self.has_sub_group_size(size))
    }

    /// What Gantry's code of this kind has on any device, until a plugin says more.
    fn of_image(image: GantryImageKind, architecture: &str) -> Self {
        let least = Self {
            sub_group_size: 1,
            other_sub_group_sizes: 0,
            has_independent_sub_groups: false,
            has_vector_sub_groups: false,
            has_host_atomics: false,
            has_clock: matches!(image, GANTRY_IMAGE_PTX | GANTRY_IMAGE_AMDGPU),
            can_divide_exactly: false,
            max_argument_bytes: u32::MAX,
            max_group_size: u32::MAX,
        };
        match image {
            GANTRY_IMAGE_X86_OBJECT | GANTRY_IMAGE_AARCH64_OBJECT => Self {
                sub_group_size: register_lanes(architecture),
                other_sub_group_sizes: CPU_SUB_GROUP_SIZES - register_lanes(architecture),
                has_independent_sub_groups: true,
                has_vector_sub_groups: true,
                has_host_atomics: true,
                can_divide_exactly: true,
                ..least
            },
            GANTRY_IMAGE_ZEBIN => Self {
                sub_group_size: 16,
                other_sub_group_sizes: 8 + 32,
                ..least
            },
            GANTRY_IMAGE_PTX => Self {
                sub_group_size: WARP_SIZE,
                has_independent_sub_groups: true,
                can_divide_exactly: true,
                max_argument_bytes: match architecture.trim_start_matches("sm_").parse() {
                    Ok(70..=u32::MAX) => LARGE_PTX_ARGUMENT_BYTES,
                    _ => SMALL_PTX_ARGUMENT_BYTES,
                },
                ..least
            },
            GANTRY_IMAGE_AMDGPU => Self {
                // A wave. Later processors can run both sizes, and are faster with the smaller.
                sub_group_size: if architecture.starts_with("gfx9") {
                    64
                } else {
                    32
                },
                has_independent_sub_groups: true,
                ..least
            },
            _ => least,
        }
    }
}

/// The 32-bit elements in a CPU's vector register.
pub fn register_lanes(architecture: &str) -> u32 {
    match architecture {
        "x86-64-v4" => 16,
        "x86-64-v3" => 8,
        _ => 4,
    }
}

impl Target {
    /// The best target for a device as its plugin describes it, with all the language that works
    /// there. There is none if the compiler makes no kind of image that the device takes.
    pub fn for_device(
        image_kinds: u32,
        capabilities: GantryCapabilities,
        architecture: &str,
        features: &str,
    ) -> Option<Self> {
        let image = IMAGE_KINDS
            .into_iter()
            .find(|kind| image_kinds & kind != 0)?;
        let properties = Properties::of_image(image, architecture);
        Some(Self {
            image,
            architecture: architecture.to_owned(),
            features: features.to_owned(),
            properties,
            language: Language::supported(&properties, capabilities),
            as_assembly: false,
            in_stages: false,
            checking: Checking::Off,
        })
    }

    /// A device with every capability, known only by its architecture's name.
    pub fn for_architecture(name: &str) -> Option<Self> {
        let is_nvidia = |capability| NVIDIA_CAPABILITIES.contains(&capability);
        let image = match name {
            "skl" | "icllp" | "tgllp" => GANTRY_IMAGE_ZEBIN,
            "aarch64" => GANTRY_IMAGE_AARCH64_OBJECT,
            "spirv" => GANTRY_IMAGE_SPIRV,
            "bitcode" => GANTRY_IMAGE_BITCODE,
            _ if name.strip_prefix("sm_").is_some_and(is_nvidia) => GANTRY_IMAGE_PTX,
            // These two back ends refuse a processor that they do not know.
            _ if name.starts_with("x86-64") => GANTRY_IMAGE_X86_OBJECT,
            _ if name.starts_with("gfx") => GANTRY_IMAGE_AMDGPU,
            _ => return None,
        };
        Self::for_device(image, GantryCapabilities::MAX, name, "")
    }

    /// Takes over what the device's plugin says.
    pub fn refine(&mut self, said: &GantryTargetExtension) {
        let properties = &mut self.properties;
        // Every other back end knows its own sizes.
        if self.image == GANTRY_IMAGE_BITCODE {
            properties.sub_group_size = said.sub_group_size.max(1);
        } else if self.image == GANTRY_IMAGE_SPIRV && said.sub_group_sizes != 0 {
            properties.sub_group_size = said.sub_group_size;
            properties.other_sub_group_sizes = said.sub_group_sizes as u32 & !said.sub_group_size;
        }
        if said.max_argument_bytes != 0 {
            properties.max_argument_bytes =
                said.max_argument_bytes.min(properties.max_argument_bytes);
        }
        properties.can_divide_exactly |= said.flags & GANTRY_TARGET_CAN_DIVIDE_EXACTLY != 0;
    }
}
