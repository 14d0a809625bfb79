//! Launching a kernel of a program.

use std::sync::Arc;

use gantry_compiler::KernelInfo;
use gantry_core::{Arguments, Command, KernelLimits, Launch, Operation};
use gantry_os::fork::Generation;

use crate::autotuner::Autotuner;
use crate::baseline::{Baselines, Coming, Lookup};
use crate::printf::Printer;
use crate::sanitizer::Checker;
use crate::{Argument, Device, Error, ErrorKind, Event, Grid, Queue, Result, arguments, generator};

/// A kernel of a [`Program`](crate::Program). It keeps its code loaded.
#[derive(Clone)]
pub struct Kernel(Arc<Shared>);

struct Shared {
    generation: Generation,
    device: Device,
    info: KernelInfo,
    limits: KernelLimits,
    baselines: Baselines,
    autotuner: Option<Arc<Autotuner>>,
    printer: Option<Arc<Printer>>,
    checker: Option<Arc<Checker>>,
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
        device: Device,
        info: KernelInfo,
        limits: KernelLimits,
        baselines: Baselines,
        autotuner: Option<Arc<Autotuner>>,
        printer: Option<Arc<Printer>>,
        checker: Option<Arc<Checker>>,
    ) -> Self {
        Self(Arc::new(Shared {
            generation: Generation::current(),
            device,
            info: checker
                .as_ref()
                .map_or(info, |checker| checker.info.clone()),
            limits,
            baselines,
            autotuner,
            printer,
            checker,
        }))
    }

    /// What the compiler says about it: its name, its arguments and its needs.
    pub fn info(&self) -> &KernelInfo {
        &self.0.info
    }

    /// What it needs of its device, and the groups that it prefers.
    pub fn limits(&self) -> &KernelLimits {
        &self.0.limits
    }

    /// A good group size for a grid of `size`.
    pub fn choose_group(&self, size: [u64; 3]) -> [u32; 3] {
        // A kernel that cannot see its groups cannot see that the last is smaller.
        self.limits()
            .choose_group(self.0.device, size, !self.info().uses_groups)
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
        queue.enqueue(self.command(grid, arguments, local_bytes)?)
    }

    /// The command for a launch. It prints what the kernel prints before its event completes.
    ///
    /// If no code suits the launch yet, the command waits for the compiler. So add to its `wait_for`,
    /// and do not replace that.
    #[inline(always)]
    pub fn command(
        &self,
        grid: Grid,
        arguments: Arguments,
        dynamic_local_bytes: u64,
    ) -> Result<Command> {
        (self.choose(grid, arguments, dynamic_local_bytes)).map(|(command, _)| command)
    }

    /// As [`Self::command`]. Also says whether the launch is settled, and so may be repeated as it is.
    #[inline(always)]
    pub(crate) fn choose(
        &self,
        grid: Grid,
        arguments: Arguments,
        dynamic_local_bytes: u64,
    ) -> Result<(Command, bool)> {
        match &self.0.checker {
            Some(checker) => self.choose_checked(checker, grid, arguments, dynamic_local_bytes),
            None => self.choose_code(grid, arguments, dynamic_local_bytes),
        }
    }

    #[cold]
    fn choose_checked(
        &self,
        checker: &Arc<Checker>,
        grid: Grid,
        mut arguments: Arguments,
        dynamic_local_bytes: u64,
    ) -> Result<(Command, bool)> {
        self.expect_launch(&grid, &arguments, dynamic_local_bytes)?;
        let inspection = checker.inspect(grid, &mut arguments)?;
        let (command, _) = self.choose_code(grid, arguments, dynamic_local_bytes)?;
        Ok((inspection.attach_to(command), false))
    }

    #[inline(always)]
    fn choose_code(
        &self,
        grid: Grid,
        arguments: Arguments,
        dynamic_local_bytes: u64,
    ) -> Result<(Command, bool)> {
        gantry_core::check_not_inherited(self.0.generation, "the kernel")?;
        let baseline = match self.0.baselines.for_launch(&grid, arguments.bytes())? {
            Lookup::Ready(baseline) => baseline,
            Lookup::Coming(code) => {
                let command = self.command_after(code, grid, arguments, dynamic_local_bytes)?;
                return Ok((command, false));
            }
        };
        let launch = |arguments| {
            let mut launch = Launch::new(baseline.kernel.clone(), grid, arguments);
            launch.dynamic_local_bytes = dynamic_local_bytes;
            generator::describe(&mut launch, &"the baseline", baseline.remark.as_deref());
            launch
        };
        if let Some(printer) = &self.0.printer {
            return Ok((printer.command(launch(arguments))?, false));
        }
        // A launch is large, so it is tuned where it will stay.
        let mut command = Command::of(Operation::Launch(launch(arguments)));
        let is_settled = match (&self.0.autotuner, &mut command.operations[..]) {
            (Some(autotuner), [Operation::Launch(launch)]) => autotuner.tune(launch, baseline)?,
            _ => true,
        };
        Ok((command, is_settled))
    }

    /// Refuses a later launch that is beyond the limits, and otherwise has its code generated now.
    pub(crate) fn expect_launch(
        &self,
        grid: &Grid,
        arguments: &Arguments,
        dynamic_local_bytes: u64,
    ) -> Result<()> {
        gantry_core::check_not_inherited(self.0.generation, "the kernel")?;
        (self.limits()).check(self.0.device, &self.info().name, grid, dynamic_local_bytes)?;
        (self.0.baselines.for_launch(grid, arguments.bytes())).map(drop)
    }

    #[cold]
    fn command_after(
        &self,
        code: Coming,
        grid: Grid,
        arguments: Arguments,
        dynamic_local_bytes: u64,
    ) -> Result<Command> {
        (self.limits()).check(self.0.device, &self.info().name, &grid, dynamic_local_bytes)?;
        let (kernel, generated) = (self.clone(), code.event.clone());
        let make_command = move || {
            code.check()?;
            (kernel.choose_code(grid, arguments.clone(), dynamic_local_bytes))
                .map(|(command, _)| command)
        };
        // A launch that prints is several operations, so it cannot be deferred.
        if self.0.printer.is_some() {
            generated.wait()?;
            return make_command();
        }
        let make_operation = move || Ok(make_command()?.operations.swap_remove(0));
        Ok(Command {
            wait_for: vec![generated],
            ..Command::of(Operation::Deferred(Arc::new(make_operation)))
        })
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
