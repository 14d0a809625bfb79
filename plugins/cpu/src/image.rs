//! Kernels, and what the scheduler has learnt about them.

use std::sync::Arc;

use gantry_sdk::KernelInfo;
use gantry_sdk::native::Function;

use crate::history::History;

const PREFERRED_GROUP_SIZE: u32 = 1024;

pub(crate) struct Kernel {
    pub(crate) function: Function,
    pub(crate) history: Arc<History>,
}

impl Kernel {
    pub(crate) fn new(function: Function) -> Self {
        let history = Arc::default();
        Self { function, history }
    }

    pub(crate) fn info(&self) -> KernelInfo {
        let mut info = KernelInfo::default();
        if let Function::Compiled(description) = self.function {
            info.static_local_bytes = description.static_local_bytes;
            info.private_bytes = description.item_bytes;
            info.group_multiple = description.lanes;
            info.preferred_group_size = PREFERRED_GROUP_SIZE;
        }
        info
    }
}
