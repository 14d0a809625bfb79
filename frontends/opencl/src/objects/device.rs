//! The platform and its devices.

use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use gantry_compiler::Target;
use gantry_core::abi::{
    GANTRY_CAN_RUN_PARTIAL_GROUPS, GANTRY_CAN_SHARE_MEMORY, GANTRY_TARGET_LACKS_COHERENCE,
};
use gantry_core::log::{self, Level};
use gantry_core::{DeviceInfo, DeviceKind};
use opencl_sys::*;

use crate::boundary::{Object, Ref};
use crate::error::{Result, require};

pub(crate) struct Platform;

impl Platform {
    /// Loads no plugin, so the loader's search costs a program that uses another platform nothing.
    pub fn get() -> &'static Object<Self> {
        static PLATFORM: LazyLock<Ref<Platform>> = LazyLock::new(|| Object::new(Platform));
        &PLATFORM
    }

    /// Every device that the compiler can make code for, in the core's order.
    pub fn devices() -> Result<&'static [Ref<Device>]> {
        static DEVICES: OnceLock<Vec<Ref<Device>>> = OnceLock::new();
        let found = gantry_core::devices()?.devices.iter().copied();
        Ok(DEVICES.get_or_init(|| found.filter_map(Device::new).map(Object::new).collect()))
    }

    /// The devices of the given types, of which there is at least one.
    pub fn devices_of_type(types: cl_device_type) -> Result<Vec<&'static Object<Device>>> {
        const KNOWN: cl_device_type = CL_DEVICE_TYPE_DEFAULT
            | CL_DEVICE_TYPE_CPU
            | CL_DEVICE_TYPE_GPU
            | CL_DEVICE_TYPE_ACCELERATOR
            | CL_DEVICE_TYPE_CUSTOM;
        require!(
            types & KNOWN != 0,
            CL_INVALID_DEVICE_TYPE,
            "device_type {types:#x} names no type of device"
        );
        let mut matching = Vec::new();
        for (index, device) in Self::devices()?.iter().enumerate() {
            let default = if index == 0 {
                CL_DEVICE_TYPE_DEFAULT
            } else {
                0
            };
            if types & (device.device_type() | default) != 0 {
                matching.push(&**device);
            }
        }
        require!(
            !matching.is_empty(),
            CL_DEVICE_NOT_FOUND,
            "no device has device_type {types:#x}; `gantry devices` lists what was found"
        );
        Ok(matching)
    }
}

pub(crate) struct Device {
    pub core: gantry_core::Device,
    pub target: Target,
    pub compute_units: Range<u32>,
    /// How a sub-device came to be.
    pub partition: Option<Partition>,
}

pub(crate) struct Partition {
    pub parent: Ref<Device>,
    pub properties: Vec<u64>,
}

impl Device {
    fn new(core: gantry_core::Device) -> Option<Self> {
        let info = core.info();
        let target = gantry_program::target_of(core);
        if target.is_none() {
            let message = format!("{core} takes no image that OpenCL C can be compiled to");
            log::write(Level::Info, message);
        }
        Some(Self {
            core,
            target: Target {
                in_stages: true,
                ..target?
            },
            compute_units: 0..info.compute_units,
            partition: None,
        })
    }

    pub fn part_of(parent: &Object<Self>, compute_units: Range<u32>, properties: Vec<u64>) -> Self {
        Self {
            core: parent.core,
            target: parent.target.clone(),
            compute_units,
            partition: Some(Partition {
                parent: parent.share(),
                properties,
            }),
        }
    }

    pub fn parent(&self) -> Option<&Object<Self>> {
        self.partition.as_ref().map(|partition| &*partition.parent)
    }

    /// Zero if it cannot be partitioned.
    pub fn max_sub_devices(&self) -> u32 {
        let units = self.compute_units.len() as u32;
        if units > 1 && self.core.can_partition() {
            units
        } else {
            0
        }
    }

    pub fn info(&self) -> &'static DeviceInfo {
        self.core.info()
    }

    pub fn device_type(&self) -> cl_device_type {
        match self.info().kind {
            DeviceKind::Cpu => CL_DEVICE_TYPE_CPU,
            DeviceKind::Gpu => CL_DEVICE_TYPE_GPU,
            DeviceKind::Accelerator => CL_DEVICE_TYPE_ACCELERATOR,
        }
    }

    /// Whether kernels may use this extension or optional feature of OpenCL C.
    pub fn has(&self, name: &str) -> bool {
        self.target.language.has(name)
    }

    pub fn has_images(&self) -> bool {
        self.has("__opencl_c_images")
    }

    pub fn sub_group_size(&self) -> Option<usize> {
        let size = self.target.properties.sub_group_size as usize;
        self.has("__opencl_c_subgroups").then_some(size)
    }

    /// The sizes that a kernel may require, from the smallest.
    pub fn sub_group_sizes(&self) -> impl Iterator<Item = u32> {
        let sizes = self.target.properties.sub_group_sizes();
        sizes.filter(|_| self.has("__opencl_c_subgroups"))
    }

    pub fn reads_spirv(&self) -> bool {
        !self.target.language.spirv_versions.is_empty()
    }

    pub fn runs_partial_groups(&self) -> bool {
        self.info().can(GANTRY_CAN_RUN_PARTIAL_GROUPS)
    }

    pub fn uses_host_memory(&self) -> bool {
        self.info().uses_host_memory()
    }

    pub fn svm_capabilities(&self) -> cl_device_svm_capabilities {
        if self.uses_host_memory() {
            let has_atomics = self.has("__opencl_c_atomic_scope_all_devices");
            CL_DEVICE_SVM_COARSE_GRAIN_BUFFER
                | CL_DEVICE_SVM_FINE_GRAIN_BUFFER
                | CL_DEVICE_SVM_FINE_GRAIN_SYSTEM
                | if has_atomics {
                    CL_DEVICE_SVM_ATOMICS
                } else {
                    0
                }
        } else if !self.info().can(GANTRY_CAN_SHARE_MEMORY) {
            0
        } else if self.core.extensions().target.flags & GANTRY_TARGET_LACKS_COHERENCE != 0 {
            CL_DEVICE_SVM_COARSE_GRAIN_BUFFER
        } else {
            // Both sides reach the same bytes, so there is nothing for a map to do.
            CL_DEVICE_SVM_COARSE_GRAIN_BUFFER | CL_DEVICE_SVM_FINE_GRAIN_BUFFER
        }
    }

    /// In alphabetical order.
    pub fn extensions(&self) -> Vec<&str> {
        let listed = &self.target.language.extensions;
        let mut extensions: Vec<&str> = listed.iter().map(String::as_str).collect();
        extensions.sort_unstable();
        extensions
    }

    /// Those that the platform lists, which every device has too.
    pub const API_EXTENSIONS: [&str; 4] = [
        "cl_khr_create_command_queue",
        "cl_khr_extended_versioning",
        "cl_khr_icd",
        "cl_khr_suggested_local_work_size",
    ];
}

impl Object<Device> {
    /// This device, then those that it is a part of. What is made for one serves its parts too.
    pub fn lineage(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |device| device.parent())
    }
}
