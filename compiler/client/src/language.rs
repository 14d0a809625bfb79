//! The optional parts of OpenCL C that a device is offered.

use gantry_abi::*;
use serde::{Deserialize, Serialize};

use crate::Properties;

/// Extensions of the OpenCL API. They are listed here because each also defines a macro.
const FOR_THE_HOST: &[&str] = &[
    "cl_khr_command_buffer",
    "cl_khr_command_buffer_mutable_dispatch",
    "cl_khr_create_command_queue",
    "cl_khr_device_uuid",
    "cl_khr_extended_versioning",
    "cl_khr_icd",
    "cl_khr_il_program",
    "cl_khr_image2d_from_buffer",
    "cl_khr_suggested_local_work_size",
];

/// Extensions that only say what a SPIR-V module may hold.
const FOR_SPIRV: &[&str] = &[
    "cl_khr_expect_assume",
    "cl_khr_spirv_linkonce_odr",
    "cl_khr_spirv_no_integer_wrap_decoration",
    "cl_khr_spirv_queries",
];

/// C++ for OpenCL. It is the one extension that defines no macro.
pub const CXX_EXTENSION: &str = "cl_ext_cxx_for_opencl";

const FLOAT_ATOMICS: &[&str] = &[
    "cl_ext_float_atomics",
    "__opencl_c_ext_fp16_global_atomic_add",
    "__opencl_c_ext_fp16_global_atomic_load_store",
    "__opencl_c_ext_fp16_global_atomic_min_max",
    "__opencl_c_ext_fp16_local_atomic_add",
    "__opencl_c_ext_fp16_local_atomic_load_store",
    "__opencl_c_ext_fp16_local_atomic_min_max",
    "__opencl_c_ext_fp32_global_atomic_add",
    "__opencl_c_ext_fp32_global_atomic_min_max",
    "__opencl_c_ext_fp32_local_atomic_add",
    "__opencl_c_ext_fp32_local_atomic_min_max",
];

const DOUBLE_ATOMICS: &[&str] = &[
    "__opencl_c_ext_fp64_global_atomic_add",
    "__opencl_c_ext_fp64_global_atomic_min_max",
    "__opencl_c_ext_fp64_local_atomic_add",
    "__opencl_c_ext_fp64_local_atomic_min_max",
];

/// A clock that the whole device shares also serves the smaller scopes.
const KERNEL_CLOCK: &[&str] = &[
    "cl_khr_kernel_clock",
    "__opencl_c_kernel_clock_scope_device",
    "__opencl_c_kernel_clock_scope_sub_group",
    "__opencl_c_kernel_clock_scope_work_group",
];

/// Their functions work on any device, but only a CPU lists them. CLBlast takes a GPU that lists
/// `cl_intel_subgroups` to have sub-groups of 8, and does not require that size.
const INTEL_SUB_GROUPS: &[&str] = &[
    "cl_intel_spirv_subgroups",
    "cl_intel_subgroup_local_block_io",
    "cl_intel_subgroups",
    "cl_intel_subgroups_char",
    "cl_intel_subgroups_long",
    "cl_intel_subgroups_short",
];

/// What the built-in library provides on any device.
const EVERYWHERE: &[&str] = &[
    "cl_intel_required_subgroup_size",
    "cl_khr_3d_image_writes",
    "cl_khr_byte_addressable_store",
    "cl_khr_extended_bit_ops",
    "cl_khr_fp16",
    "cl_khr_global_int32_base_atomics",
    "cl_khr_global_int32_extended_atomics",
    "cl_khr_integer_dot_product",
    "cl_khr_local_int32_base_atomics",
    "cl_khr_local_int32_extended_atomics",
    "cl_khr_subgroup_ballot",
    "cl_khr_subgroup_clustered_reduce",
    "cl_khr_subgroup_extended_types",
    "cl_khr_subgroup_non_uniform_arithmetic",
    "cl_khr_subgroup_non_uniform_vote",
    "cl_khr_subgroup_rotate",
    "cl_khr_subgroup_shuffle",
    "cl_khr_subgroup_shuffle_relative",
    "__opencl_c_3d_image_writes",
    "__opencl_c_atomic_order_acq_rel",
    "__opencl_c_atomic_order_seq_cst",
    "__opencl_c_atomic_scope_device",
    "__opencl_c_generic_address_space",
    "__opencl_c_images",
    "__opencl_c_int64",
    "__opencl_c_integer_dot_product_input_4x8bit",
    "__opencl_c_integer_dot_product_input_4x8bit_packed",
    "__opencl_c_read_write_images",
    "__opencl_c_subgroups",
    "__opencl_c_work_group_collective_functions",
];

/// For each feature that a plugin can decline, a word in the names of all that goes with it.
const DECLINABLE: &[(u64, &str)] = &[
    (GANTRY_DECLINE_IMAGES, "image"),
    (GANTRY_DECLINE_FP16, "fp16"),
    (
        GANTRY_DECLINE_GENERIC_ADDRESS_SPACE,
        "generic_address_space",
    ),
    (GANTRY_DECLINE_SUB_GROUPS, "subgroup"),
    (
        GANTRY_DECLINE_WORK_GROUP_COLLECTIVES,
        "work_group_collective",
    ),
    (GANTRY_DECLINE_GLOBAL_VARIABLES, "global_variables"),
    // C++ for OpenCL 1.0 has both.
    (
        GANTRY_DECLINE_GENERIC_ADDRESS_SPACE | GANTRY_DECLINE_GLOBAL_VARIABLES,
        CXX_EXTENSION,
    ),
    (GANTRY_DECLINE_SUB_GROUPS, "clock_scope_sub_group"),
];

/// The optional parts of OpenCL C. A front end reports exactly these.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Language {
    /// Such as `cl_khr_fp64`.
    pub extensions: Vec<String>,
    /// Such as `__opencl_c_fp64`.
    pub features: Vec<String>,
    /// The versions of SPIR-V that can be read, as (major, minor).
    pub spirv_versions: Vec<(u8, u8)>,
    /// From the plugin: OpenCL C that is read before each program.
    pub built_ins: String,
    /// From the plugin: how the options of the device's own compiler begin.
    pub option_prefixes: Vec<String>,
}

impl Language {
    /// All that the compiler supports on such a device.
    pub fn supported(properties: &Properties, capabilities: GantryCapabilities) -> Self {
        let mut language = Self {
            spirv_versions: (0..=6).map(|minor| (1, minor)).collect(),
            ..Self::default()
        };
        language.add(EVERYWHERE);
        language.add(FOR_THE_HOST);
        language.add(FOR_SPIRV);
        language.add(FLOAT_ATOMICS);
        if capabilities & GANTRY_CAN_FP64 != 0 {
            language.add(&["cl_khr_fp64", "__opencl_c_fp64"]);
        }
        if capabilities & GANTRY_CAN_INT64_ATOMICS != 0 {
            language.add(&["cl_khr_int64_base_atomics", "cl_khr_int64_extended_atomics"]);
            if capabilities & GANTRY_CAN_FP64 != 0 {
                language.add(DOUBLE_ATOMICS);
            }
        }
        if properties.has_independent_sub_groups {
            language.add(&["cl_khr_subgroups"]);
        }
        if properties.has_vector_sub_groups {
            language.add(INTEL_SUB_GROUPS);
        }
        // Such a variable can keep a pointer from one launch to the next.
        if capabilities & GANTRY_CAN_KEEP_ADDRESSES != 0 {
            language.add(&["__opencl_c_program_scope_global_variables", CXX_EXTENSION]);
        }
        if properties.has_clock {
            language.add(KERNEL_CLOCK);
        }
        if properties.has_host_atomics {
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

    /// Adds those extensions and features that it lacks.
    pub fn add(&mut self, names: &[impl AsRef<str>]) {
        for name in names.iter().map(AsRef::as_ref) {
            if self.has(name) {
                continue;
            }
            if name.starts_with("__opencl_c_") {
                self.features.push(name.to_owned());
            } else {
                self.extensions.push(name.to_owned());
            }
        }
    }

    /// Removes the features of these `GANTRY_DECLINE_*` bits, with all that rests on them.
    pub fn decline(&mut self, declined: u64) {
        for (_, word) in DECLINABLE.iter().filter(|(bit, _)| declined & bit != 0) {
            self.extensions.retain(|name| !name.contains(word));
            self.features.retain(|name| !name.contains(word));
        }
    }
}
