//! Contexts.

use std::sync::{Arc, OnceLock};

use gantry_core::{LossListener, Users, callbacks};
use opencl_sys::*;

use super::device_address::AddressedBuffers;
use super::{Destructors, Device, Ownership};
use crate::boundary::{ContextNotify, Object, Ref, UserPointer};
use crate::error::{Result, require};

/// The application's callback for errors.
#[derive(Clone, Copy)]
pub(crate) struct Listener {
    pub notify: ContextNotify,
    pub data: UserPointer,
}

pub(crate) struct Context {
    pub destructors: Destructors,
    pub devices: Vec<Ref<Device>>,
    pub properties: Vec<u64>,
    /// Shared virtual memory, and unified shared memory.
    pub shared_memory: gantry_core::Heap,
    /// For each [`Ownership`], the launches that may use any such allocation.
    pub indirect_users: [Users; Ownership::COUNT],
    pub addressed_buffers: AddressedBuffers,
    pub callback_scope: callbacks::Scope,
    listener: Option<Listener>,
    /// The core holds this only weakly.
    on_loss: OnceLock<Arc<LossListener>>,
}

impl Context {
    /// Starts the devices. Each is listed once, however often it is given.
    pub fn create(
        given: &[&Object<Device>],
        properties: Vec<u64>,
        listener: Option<Listener>,
    ) -> Result<Ref<Self>> {
        let mut devices: Vec<Ref<Device>> = Vec::new();
        for device in given {
            let started = device.core.start().map_err(crate::error::Error::from);
            started.map_err(|error| error.with_code(CL_DEVICE_NOT_AVAILABLE))?;
            if !devices.iter().any(|known| known.is(device)) {
                devices.push(device.share());
            }
        }
        let context = Object::new(Self {
            destructors: Destructors::default(),
            devices,
            properties,
            shared_memory: gantry_core::Heap::new(None),
            indirect_users: Default::default(),
            addressed_buffers: AddressedBuffers::default(),
            callback_scope: callbacks::Scope::separate(),
            listener,
            on_loss: OnceLock::new(),
        });
        if listener.is_some() {
            let tell = context.teller();
            let on_loss = context
                .on_loss
                .get_or_init(|| Arc::new(move |_, error| tell(error)));
            for device in context.core_devices() {
                device.on_loss(on_loss);
            }
        } else {
            (context.core_devices().into_iter()).for_each(gantry_core::Device::print_loss);
        }
        Ok(context)
    }

    pub fn has_listener(&self) -> bool {
        self.listener.is_some()
    }

    /// Passes a message to the application's callback. No lock may be held.
    pub fn tell(&self, message: &str) {
        if let Some(Listener { notify, data }) = self.listener {
            notify.call(message, data);
        }
    }

    /// The distinct devices of the core; sub-devices share their parent's.
    pub fn core_devices(&self) -> Vec<gantry_core::Device> {
        let mut distinct = Vec::new();
        for device in &self.devices {
            if !distinct.contains(&device.core) {
                distinct.push(device.core);
            }
        }
        distinct
    }

    pub fn require_device(&self, device: &Object<Device>) -> Result<()> {
        let is_listed = |device: &Object<Device>| self.devices.iter().any(|known| known.is(device));
        require!(
            device.lineage().any(is_listed),
            CL_INVALID_DEVICE,
            "device {} is not in the context",
            device.core
        );
        Ok(())
    }

    pub fn require_images(&self) -> Result<()> {
        require!(
            self.devices.iter().any(|device| device.has_images()),
            CL_INVALID_OPERATION,
            "no device in the context supports images"
        );
        Ok(())
    }

    /// Refuses unless some device has this extension.
    pub fn require_extension(&self, name: &str) -> Result<()> {
        require!(
            self.devices.iter().any(|device| device.has(name)),
            CL_INVALID_OPERATION,
            "no device in the context has {name}"
        );
        Ok(())
    }

    /// Refuses unless some device has this capability of shared virtual memory.
    pub fn require_svm(&self, capability: cl_device_svm_capabilities) -> Result<()> {
        require!(
            self.devices
                .iter()
                .any(|device| device.svm_capabilities() & capability != 0),
            CL_INVALID_OPERATION,
            "no device in the context has {capability:#x} in CL_DEVICE_SVM_CAPABILITIES"
        );
        Ok(())
    }

    /// Refuses a size that is zero, or too large for every device.
    pub fn check_allocation_size(&self, size: usize, code: cl_int) -> Result<()> {
        let limits = self
            .devices
            .iter()
            .map(|device| device.info().max_allocation_bytes);
        let limit = limits.max().unwrap_or(0);
        require!(size > 0, code, "size is 0");
        require!(
            size as u64 <= limit,
            code,
            "a size of {size} bytes exceeds CL_DEVICE_MAX_MEM_ALLOC_SIZE, {limit}"
        );
        Ok(())
    }
}

impl Object<Context> {
    /// A function that passes the core's errors to the callback for as long as the context lives.
    pub fn teller(&self) -> impl Fn(&gantry_core::Error) + Send + Sync + use<> {
        let context = self.downgrade();
        move |error| {
            if let Some(context) = context.upgrade() {
                context.tell(&error.to_string());
            }
        }
    }

    /// Refuses the argument called `name`, whose context is `other`, unless that is this one.
    pub fn require_same(&self, other: &Self, name: &str) -> Result<()> {
        require!(
            self.is(other),
            CL_INVALID_CONTEXT,
            "{name} belongs to another context"
        );
        Ok(())
    }
}
