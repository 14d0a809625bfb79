//! Kernels, and what the scheduler has learnt about them.

use std::sync::Arc;

use gantry_sdk::KernelInfo;
use gantry_sdk::native::{self, Function};

use crate::history::History;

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
        match &self.function {
            Function::Compiled(description) => native::kernel_info(description),
            Function::Foreign { .. } => KernelInfo::default(),
        }
    }
}
