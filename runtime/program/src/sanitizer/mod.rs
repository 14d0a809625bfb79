//! The host's side of `gantry sanitize`.
//!
//! For each launch it tells a checked kernel the bounds of its arguments, and afterwards reports what
//! has failed. On the cpu device the kernel also calls a *watcher*, which finds races and reads of
//! unwritten memory. Front ends say what only they know through [`allocations`] and [`written`].

pub mod allocations;
mod context;
mod long_launches;
mod objects;
mod races;
mod shadow;
mod watcher;
mod wording;
pub mod written;

use std::collections::HashSet;
use std::sync::Arc;

use gantry_compiler::checks::{Checking, Checks};
use gantry_compiler::{KernelInfo, Target};
use gantry_core::abi::{GANTRY_IMAGE_AARCH64_OBJECT, GANTRY_IMAGE_X86_OBJECT};
use gantry_core::{Arguments, Command, Device, Grid, Result};
use gantry_findings::{Finding, Identity};
use gantry_os::sync::Mutex;

use context::Context;
use objects::Objects;
use watcher::Watcher;

pub(crate) fn checking_on(device: Device, target: &Target) -> Checking {
    let is_native = matches!(
        target.image,
        GANTRY_IMAGE_X86_OBJECT | GANTRY_IMAGE_AARCH64_OBJECT
    );
    if gantry_findings::is_thorough() && is_native && device.info().uses_host_memory() {
        Checking::Watched
    } else if gantry_findings::is_on() {
        Checking::Bounds
    } else {
        Checking::Off
    }
}

/// What is known of one checked kernel.
pub(crate) struct Checker {
    device: Device,
    checking: Checking,
    /// As the program has declared it: without the context, which is its last argument.
    pub(crate) info: KernelInfo,
    context_offset: u32,
    checks: Checks,
}

/// One launch of it.
struct Scene {
    checker: Arc<Checker>,
    grid: Grid,
    objects: Objects,
}

/// A launch whose findings have yet to be read.
pub(crate) struct Inspection {
    scene: Arc<Scene>,
    context: Context,
    /// The context holds its address.
    watcher: Option<Box<Watcher>>,
    /// What has been reported while it ran, once each.
    reported: Mutex<HashSet<Identity>>,
}

impl Checker {
    pub(crate) fn new(
        device: Device,
        checking: Checking,
        compiled: &KernelInfo,
        checks: Checks,
    ) -> Self {
        let mut info = compiled.clone();
        let context = info
            .arguments
            .pop()
            .expect("a checked kernel has a context");
        info.argument_block_size = info
            .arguments
            .last()
            .map_or(0, |last| last.offset + last.size);
        Self {
            device,
            checking,
            info,
            context_offset: context.offset,
            checks,
        }
    }

    pub(crate) fn is_watched(&self) -> bool {
        self.checking == Checking::Watched
    }

    /// Adds the context to a launch's arguments.
    pub(crate) fn inspect(
        self: &Arc<Self>,
        grid: Grid,
        arguments: &mut Arguments,
    ) -> Result<Inspection> {
        let scene = Arc::new(Scene {
            checker: Arc::clone(self),
            grid,
            objects: Objects::of(self, arguments)?,
        });
        written::assume_unseen_writes(self, arguments);
        let watcher = self
            .is_watched()
            .then(|| Box::new(Watcher::new(Arc::clone(&scene))));
        let context = Context::new(&scene, watcher.as_deref())?;
        arguments.grow_to(self.context_offset as usize + size_of::<u64>());
        arguments.bind(self.context_offset, context.buffer.whole(), true);
        Ok(Inspection {
            scene,
            context,
            watcher,
            reported: Mutex::default(),
        })
    }
}

impl Scene {
    /// The number of groups along each axis.
    fn groups(&self) -> [u64; 3] {
        [0, 1, 2].map(|axis| self.grid.size[axis].div_ceil(self.grid.group[axis].into()))
    }

    fn group_count(&self) -> u64 {
        self.groups().into_iter().fold(1, u64::saturating_mul)
    }

    fn group_size(&self) -> u64 {
        self.grid.group.into_iter().map(u64::from).product()
    }
}

impl Inspection {
    /// Has the launch's command report its findings before it completes.
    pub(crate) fn attach_to(self, mut command: Command) -> Command {
        let inspection = Arc::new(self);
        // Even an empty copy would keep the next kernel of an out-of-order queue from starting early.
        if inspection.scene.checker.device.info().uses_host_memory() {
            long_launches::watch(&inspection);
        } else {
            command.operations.push(inspection.context.download());
        }
        let print = command.epilogue.take();
        command.epilogue = Some(Box::new(move || {
            print.into_iter().for_each(|print| print());
            inspection.report();
        }));
        command
    }

    fn findings(&self) -> impl Iterator<Item = Finding> {
        let failures = self.context.failures().into_iter();
        let failed = failures.map(|failure| wording::of_failure(&self.scene, &failure));
        failed.chain(self.watcher.iter().flat_map(|watcher| watcher.findings()))
    }

    /// For a launch that is still running, and may never end.
    fn report_so_far(&self) {
        let mut reported = self.reported.lock();
        for finding in self.findings().filter(|it| reported.insert(it.identity())) {
            gantry_findings::report(Finding {
                count: 1,
                ..finding
            });
        }
    }

    fn report(&self) {
        let mut reported = self.reported.lock();
        let mut early = std::mem::take(&mut *reported);
        for mut finding in self.findings() {
            finding.count -= u64::from(early.remove(&finding.identity()));
            reported.insert(finding.identity());
            gantry_findings::report(finding);
        }
    }
}
