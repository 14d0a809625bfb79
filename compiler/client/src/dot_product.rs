//! Which devices have an instruction for the dot product of four bytes.

use gantry_abi::{GANTRY_IMAGE_AMDGPU, GANTRY_IMAGE_PTX};

use crate::Target;

/// The first compute capability with `dp4a`.
const FIRST_NVIDIA_CAPABILITY: u32 = 61;

/// How the names of AMD's processors with `v_dot4_i32_i8` and `v_dot4_u32_u8` begin.
const AMD_WITH_LIKE_SIGNS: [&str; 8] = [
    "gfx906", "gfx908", "gfx90a", "gfx94", "gfx95", "gfx1011", "gfx1012", "gfx103",
];
/// The same for `v_dot4_i32_iu8`.
const AMD_WITH_ANY_SIGNS: [&str; 2] = ["gfx11", "gfx12"];

/// The back ends use these instructions, and the front end reports them as accelerated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum DotInstructions {
    None,
    /// For two signed vectors, and for two unsigned ones.
    LikeSigns,
    AnySigns,
}

impl DotInstructions {
    pub fn of(target: &Target) -> Self {
        let name = target.architecture.as_str();
        let is_among = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
        let capability = name.trim_start_matches("sm_").parse().ok();
        match target.image {
            GANTRY_IMAGE_PTX if capability >= Some(FIRST_NVIDIA_CAPABILITY) => Self::AnySigns,
            GANTRY_IMAGE_AMDGPU if is_among(&AMD_WITH_ANY_SIGNS) => Self::AnySigns,
            GANTRY_IMAGE_AMDGPU if is_among(&AMD_WITH_LIKE_SIGNS) => Self::LikeSigns,
            _ => Self::None,
        }
    }
}
