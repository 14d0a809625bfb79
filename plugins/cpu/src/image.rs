//! Kernels, and what the scheduler has learnt about them.

use std::sync::Arc;

use gantry_sdk::KernelInfo;
use gantry_sdk::native::{self, Function};

use crate::cost::Cost;

pub(crate) struct Kernel {
    pub(crate) function: Function,
    pub(crate) cost: Arc<Cost>,
    /// Present under `gantry trace`.
    pub(crate) traced_name: Option<Arc<str>>,
}

impl Kernel {
    pub(crate) fn new(function: Function, name: &str) -> Self {
        Self {
            function,
            cost: Arc::default(),
            traced_name: gantry_trace::is_on().then(|| name.into()),
        }
    }

    pub(crate) fn info(&self) -> KernelInfo {
        match &self.function {
            Function::Compiled(description) => native::kernel_info(description),
            Function::Foreign { .. } => KernelInfo::default(),
        }
    }
}
