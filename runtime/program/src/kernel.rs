//! Launching a kernel of a program.

use std::sync::Arc;

use gantry_compiler::KernelInfo;
use gantry_core::{Command, Launch, Operation};

use crate::autotuner::Autotuner;
use crate::printf::Printer;
use crate::{Argument, Error, ErrorKind, Event, Grid, Queue, Result, arguments};

/// A kernel of a [`Program`](crate::Program). It keeps its code loaded.
#[derive(Clone)]
pub struct Kernel(Arc<Shared>);

struct Shared {
    code: gantry_core::Kernel,
    info: KernelInfo,
    autotuner: Option<Arc<Autotuner>>,
    printer: Option<Arc<Printer>>,
}

/// The work-items of a launch: a [`Grid`], or an array of one to three sizes.
pub trait Shape {
    /// The grid for `kernel`, with a group size chosen for it if none is given.
    fn grid_for(self, kernel: &Kernel) -> Grid;
}

impl Shape for Grid {
    fn grid_for(self, _: &Kernel) -> Grid {
        self
    }
}

impl<const DIMENSIONS: usize> Shape for [usize; DIMENSIONS] {
    fn grid_for(self, kernel: &Kernel) -> Grid {
        let size = std::array::from_fn(|axis| self.get(axis).map_or(1, |&size| size as u64));
        Grid {
            dimensions: DIMENSIONS as u32,
            offset: [0; 3],
            size,
            group: (kernel.info().required_group_size).unwrap_or_else(|| kernel.choose_group(size)),
        }
    }
}

impl Kernel {
    pub(crate) fn new(
        code: gantry_core::Kernel,
        info: KernelInfo,
        autotuner: Option<Arc<Autotuner>>,
        printer: Option<Arc<Printer>>,
    ) -> Self {
        Self(Arc::new(Shared {
            code,
            info,
            autotuner,
            printer,
        }))
    }

    /// What the compiler says about it: its name, its arguments and its needs.
    pub fn info(&self) -> &KernelInfo {
        &self.0.info
    }

    /// Its code on the device, which a [`Launch`] names.
    pub fn code(&self) -> &gantry_core::Kernel {
        &self.0.code
    }

    /// A good group size for a grid of `size`.
    pub fn choose_group(&self, size: [u64; 3]) -> [u32; 3] {
        // A kernel that cannot see its groups cannot see that the last is smaller.
        self.code().choose_group(size, !self.info().uses_groups)
    }

    /// Checks the arguments against the kernel's parameters, and queues a launch.
    pub fn launch(
        &self,
        queue: &Queue,
        shape: impl Shape,
        values: &[&dyn Argument],
    ) -> Result<Event> {
        let grid = shape.grid_for(self);
        self.check_groups(&grid)?;
        let (arguments, local_bytes) = arguments::lay_out(self.info(), values)?;
        let mut launch = Launch::new(self.code().clone(), grid, arguments);
        launch.dynamic_local_bytes = local_bytes;
        queue.enqueue(self.command(launch)?)
    }

    /// The command for a launch of [`Self::code`]. It prints what the kernel prints before its event
    /// completes, and may run a specialisation in the kernel's place.
    #[inline]
    pub fn command(&self, mut launch: Launch) -> Result<Command> {
        if let Some(printer) = &self.0.printer {
            return printer.command(launch);
        }
        if let Some(autotuner) = &self.0.autotuner {
            autotuner.tune(&mut launch)?;
        }
        Ok(Command::of(Operation::Launch(launch)))
    }

    fn check_groups(&self, grid: &Grid) -> Result<()> {
        let (info, Grid { size, group, .. }) = (self.info(), *grid);
        let is_uniform = (0..3).all(|axis| size[axis].is_multiple_of(group[axis].into()));
        let rule = match info.required_group_size {
            Some(required) if required != group => {
                format!("requires groups of {required:?}, not {group:?}")
            }
            _ if !is_uniform && info.requires_uniform_groups && info.uses_groups => {
                format!("needs groups that divide its grid, and {group:?} does not divide {size:?}")
            }
            _ => return Ok(()),
        };
        Err(Error::new(
            ErrorKind::InvalidArgument,
            format!("kernel {} {rule}", info.name),
        ))
    }
}
