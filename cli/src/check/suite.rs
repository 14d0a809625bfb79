//! The list of tests, simplest first.

use gantry_core::Device;

use super::{
    extensions, graphs, interop, kernels, memory, memory_extension, openmp, queues, textures,
};

pub(super) struct Test {
    pub name: &'static str,
    /// Completes the sentence "It checks that".
    pub claim: &'static str,
    pub run: fn(Device) -> anyhow::Result<()>,
}

macro_rules! tests {
    ($($module:ident::$name:ident: $claim:literal,)*) => {
        pub(super) const TESTS: &[Test] = &[$(Test {
            name: stringify!($name),
            claim: $claim,
            run: $module::$name,
        },)*];
    };
}

tests! {
    memory::description: "the device starts and stops, and its limits agree with each other",
    memory::allocations: "allocations are aligned to 128 bytes and do not overlap",
    memory::copies: "copies in each direction move exactly their bytes, at any size and offset",
    memory::rectangles: "copies of rows and slices leave the gaps between them alone",
    memory::fills: "fills repeat patterns of each size over exactly their range",
    memory::shared_memory: "host and device see each other's writes to shared memory",
    memory::out_of_memory: "running out of memory is reported as that, and is survived",
    kernels::bad_images: "a damaged image is refused, and the device goes on working",
    kernels::missing_names: "an unknown kernel or variable is reported as not found",
    kernels::work_item_ids: "every work-item of a 3D grid runs once, with its own ids",
    kernels::arguments: "scalars, vectors and structs arrive at their offsets",
    kernels::promises: "a kernel with restrict, a required group size and relaxed math works",
    kernels::local_memory: "static and dynamic local memory are separate, and barriers hold",
    kernels::atomics: "atomic updates from many groups all count",
    kernels::calls_and_tables: "real calls and constant tables work without optimisation",
    kernels::partial_groups: "the last group may be smaller than the others",
    kernels::double_precision: "doubles have 53 bits",
    kernels::printing: "a kernel is given the printf buffer",
    openmp::shared_objects: "clang's OpenMP images run with all their parameters, and each load has its own variables",
    openmp::host_functions: "gcc's OpenMP regions run with all their parameters, on a thread of the plugin's",
    extensions::native_images: "the device says which of clang's images it takes, and refuses a damaged one",
    extensions::sub_groups: "sub-groups have the size that programs are told",
    extensions::large_arguments: "the largest argument block arrives whole",
    extensions::identity: "the UUID is the device's own, and the PCI address and queries are possible",
    extensions::language: "programs build with the plugin's changes, in each version of OpenCL C",
    memory_extension::pinned_copies: "copies to and from pinned memory move exactly their bytes",
    memory_extension::mirrored_memory: "a kernel sees what the host has unmapped, and the host what it maps",
    memory_extension::pinned_for_kernels: "kernels reach memory that another device has allocated",
    memory_extension::peer_copies: "a copy's source may lie on a connected device",
    interop::native_queues: "native queues are distinct, and idle when new",
    textures::filtering: "a texture filters linearly, and clamps to the edge",
    graphs::graph_versions: "a graph runs its own launches in order, beside another version and in two queues",
    queues::order: "a queue runs its operations in order",
    queues::polling: "work ends without a blocking wait, and is not counted before it has",
    queues::two_queues: "a queue waits for another's operations",
    queues::threads: "several threads can use one device, and wait on one queue",
    queues::timing: "operations have times on the host's clock, in order",
    queues::partition: "a queue that is limited to the first or the last compute unit works",
    queues::early_release: "what a running kernel uses is released only afterwards",
    queues::exit_with_work: "the process can exit while work is unfinished",
}
