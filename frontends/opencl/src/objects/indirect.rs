//! The memory that a launch reaches through bare pointers.

use gantry_core::{Allocation, Arguments, Device, Users, WeakAllocation};
use opencl_sys::*;

use super::kernel::Owned;
use super::{Context, Ownership, Unified};

/// What a kernel may reach besides its arguments, as `clSetKernelExecInfo` has said.
#[derive(Clone, Default)]
pub(crate) struct Indirect {
    pub shared: Vec<WeakAllocation>,
    pub unified: Vec<WeakAllocation>,
    /// For each [`Ownership`], whether it may reach all such allocations.
    pub reaches_all: [bool; Ownership::COUNT],
    pub device_addresses: Vec<u64>,
}

/// Collects what one launch needs for the memory behind its pointers.
pub(super) struct Pointees<'a> {
    context: &'a Context,
    device: Device,
    pub users: Vec<Users>,
}

impl<'a> Pointees<'a> {
    pub fn new(context: &'a Context, device: Device) -> Self {
        Self {
            context,
            device,
            users: Vec::new(),
        }
    }

    pub fn add_allocation(&mut self, allocation: Allocation, arguments: &mut Arguments) {
        self.users.extend(Unified::users_of(&allocation));
        arguments.keep(allocation);
    }

    /// Any address is allowed, since the kernel need not follow it.
    pub fn add_device_address(
        &mut self,
        address: u64,
        arguments: &mut Arguments,
        owned: &mut Owned,
    ) {
        let Some(buffer) = self.context.addressed_buffers.find(self.device, address) else {
            return;
        };
        if let Some(region) = buffer.region() {
            arguments.reach(region, !buffer.flags.has(CL_MEM_READ_ONLY));
        }
        owned.push(buffer);
    }

    pub fn add_indirect(
        &mut self,
        indirect: &Indirect,
        arguments: &mut Arguments,
        owned: &mut Owned,
    ) {
        let listed = indirect.shared.iter().chain(&indirect.unified);
        for allocation in listed.filter_map(WeakAllocation::upgrade) {
            self.add_allocation(allocation, arguments);
        }
        for &address in &indirect.device_addresses {
            self.add_device_address(address, arguments, owned);
        }
        for (users, is_reached) in self.context.indirect_users.iter().zip(indirect.reaches_all) {
            self.users.extend(is_reached.then(|| users.clone()));
        }
    }
}
