//! The constants and structs of `ze_api.h` that the plugin uses.
//!
//! They are declared here so that the plugin builds without that header. A test compares the two.

use std::ffi::{c_char, c_void};

pub(crate) type Status = u32;

/// Any of the driver's objects.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct Handle(usize);

impl Handle {
    pub(crate) const NONE: Self = Self(0);

    pub(crate) fn is_none(self) -> bool {
        self == Self::NONE
    }
}

/// Each has the header's name, without `ZE_`.
macro_rules! constants {
    ($($name:ident = $value:expr;)*) => {
        $(pub(crate) const $name: u32 = $value;)*
        #[cfg(test)]
        const CONSTANTS: &[(&str, u32)] = &[$((stringify!($name), $name)),*];
    };
}

constants! {
    RESULT_SUCCESS = 0;
    RESULT_NOT_READY = 1;
    RESULT_ERROR_DEVICE_LOST = 0x7000_0001;
    RESULT_ERROR_OUT_OF_HOST_MEMORY = 0x7000_0002;
    RESULT_ERROR_OUT_OF_DEVICE_MEMORY = 0x7000_0003;
    RESULT_ERROR_MODULE_BUILD_FAILURE = 0x7000_0004;
    RESULT_ERROR_DEVICE_REQUIRES_RESET = 0x7000_0006;
    RESULT_ERROR_INSUFFICIENT_PERMISSIONS = 0x7001_0000;
    RESULT_ERROR_DEPENDENCY_UNAVAILABLE = 0x7002_0000;
    RESULT_ERROR_UNINITIALIZED = 0x7800_0001;
    RESULT_ERROR_UNSUPPORTED_FEATURE = 0x7800_0003;
    RESULT_ERROR_UNSUPPORTED_SIZE = 0x7800_0009;

    INIT_FLAG_GPU_ONLY = 1;
    DEVICE_TYPE_GPU = 1;
    DEVICE_PROPERTY_FLAG_INTEGRATED = 1;
    DEVICE_MODULE_FLAG_FP64 = 2;
    DEVICE_MODULE_FLAG_INT64_ATOMICS = 4;
    DEVICE_MODULE_FLAG_DP4A = 8;
    MEMORY_ACCESS_CAP_FLAG_CONCURRENT = 4;
    COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE = 1;
    COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY = 2;
    COMMAND_QUEUE_MODE_ASYNCHRONOUS = 2;
    EVENT_POOL_FLAG_HOST_VISIBLE = 1;
    EVENT_SCOPE_FLAG_HOST = 4;
    RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE = 1;
    MODULE_FORMAT_IL_SPIRV = 0;
    MODULE_FORMAT_NATIVE = 1;
    KERNEL_INDIRECT_ACCESS_FLAG_HOST = 1;
    KERNEL_INDIRECT_ACCESS_FLAG_DEVICE = 2;
}

/// Each struct starts with its `ze_structure_type_t` and a pointer to its extensions. The default
/// value has that type, and is otherwise zero.
macro_rules! structs {
    ($($name:ident = $in_header:literal, $kind:literal { $($field:ident: $ty:ty,)* })*) => {
        $(
            #[derive(Clone, Copy)]
            #[repr(C)]
            pub(crate) struct $name {
                pub(crate) kind: u32,
                pub(crate) next: usize,
                $(pub(crate) $field: $ty,)*
            }

            impl Default for $name {
                fn default() -> Self {
                    // SAFETY: every field is made of integers or raw pointers.
                    Self { kind: $kind, ..unsafe { std::mem::zeroed() } }
                }
            }
        )*
        #[cfg(test)]
        const STRUCTS: &[(&str, u32, usize)] = &[$(($in_header, $kind, size_of::<$name>())),*];
    };
}

structs! {
    DriverProperties = "driver_properties", 0x1 {
        uuid: [u8; 16],
        version: u32,
    }
    DeviceProperties = "device_properties", 0x3 {
        device_type: u32,
        vendor_id: u32,
        device_id: u32,
        flags: u32,
        sub_device_id: u32,
        clock_mhz: u32,
        max_allocation_bytes: u64,
        max_hardware_contexts: u32,
        max_queue_priority: u32,
        threads_per_unit: u32,
        physical_simd_width: u32,
        units_per_subslice: u32,
        subslices_per_slice: u32,
        slices: u32,
        timer_resolution: u64,
        timestamp_bits: u32,
        kernel_timestamp_bits: u32,
        uuid: [u8; 16],
        name: [u8; 256],
    }
    ComputeProperties = "device_compute_properties", 0x4 {
        max_group_size: u32,
        max_group_extent: [u32; 3],
        max_group_count: [u32; 3],
        local_memory_bytes: u32,
        sub_group_size_count: u32,
        sub_group_sizes: [u32; 8],
    }
    ModuleProperties = "device_module_properties", 0x5 {
        spirv_version: u32,
        flags: u32,
        float_flags: [u32; 3],
        max_argument_bytes: u32,
        printf_buffer_bytes: u32,
        native_kernel_uuid: [u8; 16],
    }
    QueueGroupProperties = "command_queue_group_properties", 0x6 {
        flags: u32,
        max_fill_pattern_bytes: usize,
        queues: u32,
    }
    MemoryProperties = "device_memory_properties", 0x7 {
        flags: u32,
        clock_mhz: u32,
        bus_width: u32,
        bytes: u64,
        name: [u8; 256],
    }
    AccessProperties = "device_memory_access_properties", 0x8 {
        to_host_memory: u32,
        to_other_memory: [u32; 4],
    }
    CacheProperties = "device_cache_properties", 0x9 {
        flags: u32,
        bytes: u64,
    }
    PciProperties = "pci_ext_properties", 0x1_0008 {
        address: [u32; 4],
        speed: [u64; 2],
    }
    KernelProperties = "kernel_properties", 0x1e {
        argument_count: u32,
        required_group_size: [u32; 3],
        required_sub_group_count: u32,
        required_sub_group_size: u32,
        max_sub_group_size: u32,
        max_sub_group_count: u32,
        local_bytes: u32,
        private_bytes: u32,
        spill_bytes: u32,
        uuid: [u8; 32],
    }
    ContextDescription = "context_desc", 0xd {
        flags: u32,
    }
    QueueDescription = "command_queue_desc", 0xe {
        group: u32,
        index: u32,
        flags: u32,
        mode: u32,
        priority: u32,
    }
    ListDescription = "command_list_desc", 0xf {
        group: u32,
        flags: u32,
    }
    EventPoolDescription = "event_pool_desc", 0x10 {
        flags: u32,
        count: u32,
    }
    EventDescription = "event_desc", 0x11 {
        index: u32,
        signal_scope: u32,
        wait_scope: u32,
    }
    FenceDescription = "fence_desc", 0x12 {
        flags: u32,
    }
    DeviceMemoryDescription = "device_mem_alloc_desc", 0x15 {
        flags: u32,
        ordinal: u32,
    }
    HostMemoryDescription = "host_mem_alloc_desc", 0x16 {
        flags: u32,
    }
    RelaxedLimits = "relaxed_allocation_limits_exp_desc", 0x2_0001 {
        flags: u32,
    }
    ModuleDescription = "module_desc", 0x1b {
        format: u32,
        size: usize,
        bytes: *const u8,
        options: *const c_char,
        constants: *const c_void,
    }
    KernelDescription = "kernel_desc", 0x1d {
        flags: u32,
        name: *const c_char,
    }
}

/// `ze_driver_extension_properties_t`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct ExtensionProperties {
    pub(crate) name: [u8; 256],
    pub(crate) version: u32,
}

impl Default for ExtensionProperties {
    fn default() -> Self {
        let name = [0; _];
        Self { name, version: 0 }
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::process::{Command, Stdio};

    #[test]
    fn the_declarations_agree_with_the_header() {
        let mut claims = Vec::new();
        for (name, value) in super::CONSTANTS {
            claims.push(format!("ZE_{name} == {value}"));
        }
        for (name, kind, size) in super::STRUCTS {
            claims.push(format!("sizeof(ze_{name}_t) == {size}"));
            let name = name.to_uppercase();
            claims.push(format!("ZE_STRUCTURE_TYPE_{name} == {kind}"));
        }
        let mut compiler = Command::new("cc")
            .args("-fsyntax-only -include level_zero/ze_api.h -x c -".split(' '))
            .stdin(Stdio::piped())
            .spawn()
            .unwrap();
        for claim in claims {
            let source = compiler.stdin.as_mut().unwrap();
            writeln!(source, "_Static_assert({claim}, \"{claim}\");").unwrap();
        }
        assert!(compiler.wait().unwrap().success());
    }
}
