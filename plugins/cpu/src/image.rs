//! Kernels, and what the scheduler has learnt about them.

use std::sync::Arc;

use gantry_sdk::KernelInfo;
use gantry_sdk::native::{self, Function};

use crate::cost::Cost;

pub(crate) struct Kernel {
    pub(crate) function: Function,
    pub(crate) cost: Arc<Cost>,
}

impl Kernel {
    pub(crate) fn new(function: Function) -> Self {
        let cost = Arc::default();
        Self { function, cost }
    }

    pub(crate) fn info(&self) -> KernelInfo {
        match &self.function {
            Function::Compiled(description) => native::kernel_info(description),
            Function::Foreign { .. } => KernelInfo::default(),
        }
    }
}
