//! What the compiler tells a front end about a built program.

use std::ops::Range;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::checks::Checks;
use crate::image::FORMAT_BYTES;
use crate::printf::Format;

/// A program lowered for one target.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Executable {
    /// The device image, of the target's kind. Under [`Target::in_stages`](crate::Target) it may
    /// be empty, which leaves every kernel to a [`Generator`](crate::Generator).
    #[serde(with = "serde_bytes")]
    pub image: Vec<u8>,
    /// Absent if no code can be generated after the build.
    pub intermediate: Option<Intermediate>,
    /// For the device's own compiler; see `GantryImage.options`.
    pub device_options: String,
    /// In source order.
    pub kernels: Vec<KernelInfo>,
    /// One entry for each `printf` call; see [`crate::printf`].
    pub printf_formats: Vec<Format>,
    /// One for each of `kernels` if the target asks for checks. Each then has one more argument.
    pub checks: Vec<Checks>,
    /// The total size of the program-scope variables in global memory.
    pub global_variable_bytes: u64,
    /// What the code generator says about each kernel, such as why it is not vectorised.
    pub remarks: Vec<String>,
}

/// What a [`Generator`](crate::Generator) starts from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Intermediate {
    #[serde(with = "serde_bytes")]
    pub bitcode: Vec<u8>,
    /// A hash of the program binary, so it is the same for a program that was loaded from that.
    pub digest: [u8; 32],
}

/// Code that was generated after the build.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Generated {
    #[serde(with = "serde_bytes")]
    pub image: Vec<u8>,
    /// Another number of lanes that may well be faster, as only a measurement can tell.
    pub promising_lanes: Option<u32>,
    /// How it uses a CPU's vectors, for a person to read.
    pub remark: Option<String>,
    /// How long the compiler took.
    pub time: Duration,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct KernelInfo {
    /// The name in the source.
    pub name: String,
    /// The kernel's attributes, as `CL_KERNEL_ATTRIBUTES` reports them.
    pub attributes: String,
    pub required_group_size: Option<[u32; 3]>,
    pub group_size_hint: Option<[u32; 3]>,
    /// The device has this size, or else the kernel uses no sub-group function.
    pub required_sub_group_size: Option<u32>,
    /// How many sub-groups each work-group must have.
    pub required_sub_group_count: Option<u32>,
    /// The size that its sub-group functions see.
    pub sub_group_size: u32,
    /// On a CPU: work-items exchange values in their sub-group, so each vector must be one sub-group.
    pub needs_lockstep: bool,
    /// Local memory that the kernel declares itself, apart from its local arguments.
    pub static_local_bytes: u64,
    /// Private memory of one work-item that did not become registers.
    pub private_bytes: u64,
    pub uses_barriers: bool,
    pub uses_printf: bool,
    /// Whether it may filter a 2D image, and so could use a texture.
    pub may_filter: bool,
    /// Whether a work-item may end at a trap or at `unreachable`.
    pub may_stop: bool,
    /// False only if the kernel cannot wait for the host or another kernel: it has no volatile
    /// load, fence or inline assembly, and uses the result of no atomic operation.
    pub may_wait: bool,
    /// Whether the kernel can tell how work-items are grouped: it uses a local or group id, the
    /// size or number of groups, a barrier or local memory.
    pub uses_groups: bool,
    /// Whether the global size must be a multiple of the group size.
    pub requires_uniform_groups: bool,
    /// Whether denormal numbers may count as zero.
    pub may_flush_denormals: bool,
    /// The bytes that the arguments take in the argument block.
    pub argument_block_size: u32,
    pub arguments: Vec<ArgumentInfo>,
}

impl KernelInfo {
    pub fn has_argument(&self, kind: ArgumentKind) -> bool {
        self.arguments.iter().any(|each| each.kind == kind)
    }

    /// Whether no sub-group spans two rows of its group, in a grid that is `width` wide.
    pub fn has_sub_groups_in_rows(&self, group: [u32; 3], width: u64) -> bool {
        let is_whole = |items: u64| items.is_multiple_of(self.sub_group_size.into());
        group[1..] == [1, 1] || (is_whole(group[0].into()) && is_whole(width))
    }

    /// Where the global and constant arguments are in the argument block.
    pub fn pointer_offsets(&self) -> impl Iterator<Item = u32> {
        let buffers = self.arguments.iter().filter(|each| each.is_buffer());
        buffers.map(|each| each.offset)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ArgumentInfo {
    /// Empty if the program does not say, as SPIR-V need not.
    pub name: String,
    /// The type as declared, without qualifiers: `float4*`, `uint`, `image2d_t`.
    pub type_name: String,
    pub address: AddressQualifier,
    pub access: AccessQualifier,
    pub qualifiers: TypeQualifiers,
    pub kind: ArgumentKind,
    /// Where the argument starts in the argument block.
    pub offset: u32,
    pub size: u32,
    /// False only if the kernel certainly never writes through this buffer or image.
    pub may_write: bool,
    /// Whether it is a scalar of an integer type.
    pub is_integer: bool,
}

impl ArgumentInfo {
    /// Where the argument block has the part of it that code can be specialised for: an integer, a
    /// sampler, or an image's format.
    pub fn key(&self) -> Option<Range<usize>> {
        let (start, end) = (self.offset as usize, (self.offset + self.size) as usize);
        match self.kind {
            ArgumentKind::Image => Some(end - FORMAT_BYTES..end),
            ArgumentKind::Sampler => Some(start..end),
            _ => self.is_integer.then_some(start..end),
        }
    }

    /// Whether it points to global or constant memory.
    pub fn is_buffer(&self) -> bool {
        matches!(self.kind, ArgumentKind::Global | ArgumentKind::Constant)
    }
}

/// What the argument block holds for an argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ArgumentKind {
    /// The value's bytes.
    Value,
    /// An 8-byte device address.
    Global,
    /// An 8-byte device address.
    Constant,
    /// An 8-byte offset into the group's dynamic local memory, a multiple of 128.
    Local,
    /// The 8-byte device address of the pixels, then an [`crate::image::ImageDescriptor`].
    Image,
    /// Four bytes from [`crate::image::sampler`].
    Sampler,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum AddressQualifier {
    Private,
    Global,
    Constant,
    Local,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum AccessQualifier {
    None,
    ReadOnly,
    WriteOnly,
    ReadWrite,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TypeQualifiers {
    pub is_const: bool,
    pub is_restrict: bool,
    pub is_volatile: bool,
}
