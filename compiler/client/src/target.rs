//! The device that a program is built for, and the language that it is offered.

use gantry_abi::{
    GANTRY_CAN_FP64, GANTRY_CAN_INT64_ATOMICS, GANTRY_CAN_KEEP_ADDRESSES, GANTRY_IMAGE_AMDGPU,
    GANTRY_IMAGE_BITCODE, GANTRY_IMAGE_PTX, GANTRY_IMAGE_SPIRV, GANTRY_IMAGE_X86_OBJECT,
    GANTRY_IMAGE_ZEBIN, GantryCapabilities, GantryGrid, GantryImageKind,
};
use serde::{Deserialize, Serialize};

/// The kinds of image that the compiler makes, best first.
const IMAGE_KINDS: [GantryImageKind; 6] = [
    GANTRY_IMAGE_X86_OBJECT,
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
/// From `sm_70` on, unless the plugin gives the feature `small-parameters` for an old driver.
const LARGE_PTX_ARGUMENT_BYTES: u32 = 32764 - size_of::<GantryGrid>() as u32;

/// Extensions of the OpenCL API. They are listed here because each also defines a macro.
const FOR_THE_HOST: &[&str] = &[
    "cl_khr_create_command_queue",
    "cl_khr_extended_versioning",
    "cl_khr_icd",
    "cl_khr_il_program",
    "cl_khr_image2d_from_buffer",
    "cl_khr_suggested_local_work_size",
];

/// What the built-in library provides on any device.
const EVERYWHERE: &[&str] = &[
    "cl_khr_3d_image_writes",
    "cl_khr_byte_addressable_store",
    "cl_khr_fp16",
    "cl_khr_global_int32_base_atomics",
    "cl_khr_global_int32_extended_atomics",
    "cl_khr_local_int32_base_atomics",
    "cl_khr_local_int32_extended_atomics",
    "cl_khr_subgroup_ballot",
    "cl_khr_subgroup_extended_types",
    "cl_khr_subgroup_non_uniform_vote",
    "cl_khr_subgroup_shuffle",
    "cl_khr_subgroup_shuffle_relative",
    "__opencl_c_3d_image_writes",
    "__opencl_c_atomic_order_acq_rel",
    "__opencl_c_atomic_order_seq_cst",
    "__opencl_c_atomic_scope_device",
    "__opencl_c_generic_address_space",
    "__opencl_c_images",
    "__opencl_c_int64",
    "__opencl_c_read_write_images",
    "__opencl_c_subgroups",
    "__opencl_c_work_group_collective_functions",
];

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Target {
    /// One `GANTRY_IMAGE_*` bit.
    pub image: GantryImageKind,
    /// From the plugin: `x86-64-v4`, `sm_90`, `gfx90a`.
    pub architecture: String,
    /// From the plugin: comma-separated refinements of the architecture.
    pub features: String,
    pub language: Language,
    /// Asks for text to read in place of an image to load, where the target has such a form.
    pub as_assembly: bool,
    /// The caller can ask for a kernel's code later, so a build may leave that out.
    pub in_stages: bool,
}

/// The optional parts of OpenCL C. A front end reports exactly these.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Language {
    /// Such as `cl_khr_fp64`.
    pub extensions: Vec<String>,
    /// Such as `__opencl_c_fp64`.
    pub features: Vec<String>,
    /// The versions of SPIR-V that can be read, as (major, minor).
    pub spirv_versions: Vec<(u8, u8)>,
    /// The work-items in a sub-group. Only the last one of a work-group can have fewer.
    pub sub_group_size: u32,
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
        Some(Self {
            image,
            architecture: architecture.to_owned(),
            features: features.to_owned(),
            language: Language::supported(image, capabilities),
            as_assembly: false,
            in_stages: false,
        })
    }

    /// A device with every capability, known only by its architecture's name.
    pub fn for_architecture(name: &str) -> Option<Self> {
        let is_nvidia = |capability| NVIDIA_CAPABILITIES.contains(&capability);
        let image = match name {
            "skl" | "icllp" | "tgllp" => GANTRY_IMAGE_ZEBIN,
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

    /// The largest argument block that a kernel may have, where the target limits that.
    pub fn max_argument_bytes(&self) -> Option<u32> {
        let capability: u32 = self.architecture.strip_prefix("sm_")?.parse().ok()?;
        let has_old_driver = self.features.split(',').any(|it| it == "small-parameters");
        Some(if capability < 70 || has_old_driver {
            SMALL_PTX_ARGUMENT_BYTES
        } else {
            LARGE_PTX_ARGUMENT_BYTES
        })
    }
}

impl Language {
    /// What the compiler supports for this kind of image on a device with these capabilities.
    pub fn supported(image: GantryImageKind, capabilities: GantryCapabilities) -> Self {
        let mut language = Self {
            sub_group_size: if image == GANTRY_IMAGE_PTX { 32 } else { 1 },
            spirv_versions: (0..=6).map(|minor| (1, minor)).collect(),
            ..Self::default()
        };
        language.add(EVERYWHERE);
        language.add(FOR_THE_HOST);
        if capabilities & GANTRY_CAN_FP64 != 0 {
            language.add(&["cl_khr_fp64", "__opencl_c_fp64"]);
        }
        if capabilities & GANTRY_CAN_INT64_ATOMICS != 0 {
            language.add(&["cl_khr_int64_base_atomics", "cl_khr_int64_extended_atomics"]);
        }
        // The extension also promises that sub-groups can wait for one another, as warps can.
        if image == GANTRY_IMAGE_PTX {
            language.add(&["cl_khr_subgroups"]);
        }
        // Such a variable can keep a pointer from one launch to the next.
        if capabilities & GANTRY_CAN_KEEP_ADDRESSES != 0 {
            language.add(&["__opencl_c_program_scope_global_variables"]);
        }
        // Only a CPU's atomics are also atomic towards the host.
        if image == GANTRY_IMAGE_X86_OBJECT {
            language.add(&["__opencl_c_atomic_scope_all_devices"]);
        }
        language
    }

    /// Whether `name` is one of the extensions or features.
    pub fn has(&self, name: &str) -> bool {
        self.names().any(|known| known == name)
    }

    /// The extensions, then the features.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let all = self.extensions.iter().chain(&self.features);
        all.map(String::as_str)
    }

    fn add(&mut self, names: &[&str]) {
        for &name in names {
            let list = if name.starts_with("__opencl_c_") {
                &mut self.features
            } else {
                &mut self.extensions
            };
            list.push(name.to_owned());
        }
    }
}
