//! Recordings: steps that are described once, and run many times as one command.
//!
//! A launch is *settled* once every run of it would be the same: its code exists, it does not print,
//! and the autotuner has nothing left to measure. Consecutive settled launches form a [`Graph`]. The
//! others are made anew for each run, so a recorded kernel is tuned like any other.

use std::any::Any;
use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, OnceLock};

use gantry_core::{Arguments, Command, Graph, GraphCache, Launch, Operation, Users};
use gantry_os::sync::Mutex;

use crate::{Device, Grid, Kernel, Result};

/// One entry of a [`Recording`].
#[derive(Clone)]
pub struct Step(Arc<Contents>);

/// What a [`Step`] adds to the commands that run it.
#[derive(Default)]
pub struct Resources {
    /// Dropped once no recording and no command has the step.
    pub keep_alive: Option<Box<dyn Any + Send>>,
    /// See [`Command::counted_in`].
    pub counted_in: Vec<Users>,
}

struct Contents {
    work: Work,
    counted_in: Vec<Users>,
    /// Last, so that it outlives the memory which the work names.
    _keep_alive: Mutex<Option<Box<dyn Any + Send>>>,
}

enum Work {
    Operations(Vec<Operation>),
    Launch(Box<RecordedLaunch>),
}

struct RecordedLaunch {
    kernel: Kernel,
    grid: Grid,
    arguments: Arguments,
    dynamic_local_bytes: u64,
    settled: OnceLock<Launch>,
}

impl Step {
    /// Copies or fills.
    pub fn operations(operations: Vec<Operation>, resources: Resources) -> Self {
        Self::new(Work::Operations(operations), resources)
    }

    /// A launch, as [`Kernel::command`] takes it. One that is beyond the kernel's limits is refused.
    pub fn launch(
        kernel: &Kernel,
        grid: Grid,
        arguments: Arguments,
        dynamic_local_bytes: u64,
        resources: Resources,
    ) -> Result<Self> {
        kernel.expect_launch(&grid, &arguments, dynamic_local_bytes)?;
        let launch = RecordedLaunch {
            kernel: kernel.clone(),
            grid,
            arguments,
            dynamic_local_bytes,
            settled: OnceLock::new(),
        };
        Ok(Self::new(Work::Launch(Box::new(launch)), resources))
    }

    fn new(work: Work, resources: Resources) -> Self {
        Self(Arc::new(Contents {
            work,
            counted_in: resources.counted_in,
            _keep_alive: Mutex::new(resources.keep_alive),
        }))
    }

    /// The command for one run of a launch that has not settled. For any other step, `None`.
    fn unsettled_command(&self) -> Result<Option<Command>> {
        let Work::Launch(launch) = &self.0.work else {
            return Ok(None);
        };
        if launch.settled.get().is_some() {
            return Ok(None);
        }
        let (arguments, local_bytes) = (launch.arguments.clone(), launch.dynamic_local_bytes);
        let (command, is_settled) = (launch.kernel).choose(launch.grid, arguments, local_bytes)?;
        if let (true, [Operation::Launch(chosen)]) = (is_settled, &command.operations[..]) {
            let _ = launch.settled.set(chosen.clone());
            return Ok(None);
        }
        Ok(Some(command))
    }
}

/// Steps that run in order on one device.
pub struct Recording {
    device: Device,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// For the steps as they are now. The first run after a change makes it.
    plan: Option<Arc<Plan>>,
    /// Unfinished commands share them, so a change copies the list.
    steps: Arc<Vec<Step>>,
    caches: Arc<Caches>,
}

/// By the index of each graph's first step.
type Caches = BTreeMap<usize, GraphCache>;

struct Plan {
    parts: Vec<Part>,
    /// The indices of the steps that have a [`Part::Unsettled`].
    unsettled: Vec<usize>,
    counted_in: Vec<Users>,
}

enum Part {
    Fixed(Box<Operation>),
    Unsettled,
}

impl Recording {
    /// An empty recording.
    pub fn new(device: Device) -> Self {
        let state = Mutex::default();
        Self { device, state }
    }

    /// Adds a step at the end, and returns its index.
    pub fn push(&self, step: Step) -> usize {
        self.change(|steps| {
            steps.push(step);
            steps.len() - 1
        })
    }

    /// Puts each step at its index, which [`Self::push`] has given. Commands that have been made
    /// already keep the old steps.
    pub fn replace(&self, new_steps: Vec<(usize, Step)>) {
        let replaced = self.change(|steps| {
            let swap = |(index, step)| std::mem::replace::<Step>(&mut steps[index], step);
            Vec::from_iter(new_steps.into_iter().map(swap))
        });
        drop(replaced);
    }

    fn change<T>(&self, edit: impl FnOnce(&mut Vec<Step>) -> T) -> T {
        let mut state = self.state.lock();
        let stale = state.plan.take();
        let (shared, outcome) = if let Some(steps) = Arc::get_mut(&mut state.steps) {
            (None, edit(steps))
        } else {
            let shared = Arc::clone(&state.steps);
            (Some(shared), edit(Arc::make_mut(&mut state.steps)))
        };
        // Dropping these may call a hook or the application.
        drop(state);
        drop((stale, shared));
        outcome
    }

    /// The command for one run. As with [`Kernel::command`], add to its `wait_for`, and do not replace
    /// that.
    pub fn command(&self) -> Result<Command> {
        let state = self.state.lock();
        let (steps, known) = (Arc::clone(&state.steps), state.plan.clone());
        drop(state);

        let candidates = match &known {
            Some(plan) => plan.unsettled.clone(),
            None => Vec::from_iter(0..steps.len()),
        };
        let (mut unsettled, mut commands) = (Vec::new(), Vec::new());
        for index in candidates {
            if let Some(command) = steps[index].unsettled_command()? {
                unsettled.push(index);
                commands.push(command);
            }
        }
        let plan = match known {
            Some(plan) if plan.unsettled == unsettled => plan,
            _ => self.make_plan(&steps, unsettled)?,
        };
        let mut command = plan.assemble(commands);
        command.keep_alive = Some(Box::new(steps));
        Ok(command)
    }

    fn make_plan(&self, steps: &Arc<Vec<Step>>, unsettled: Vec<usize>) -> Result<Arc<Plan>> {
        let old_caches = Arc::clone(&self.state.lock().caches);
        let settled = |index: usize| match &steps.get(index)?.0.work {
            Work::Launch(launch) if unsettled.binary_search(&index).is_err() => {
                launch.settled.get()
            }
            _ => None,
        };
        let (mut parts, mut caches, mut index) = (Vec::new(), Caches::new(), 0);
        while let Some(step) = steps.get(index) {
            let run = (index..index + Graph::MAX_LAUNCHES).map_while(settled);
            let launches = Vec::from_iter(run.cloned());
            let count = launches.len().max(1);
            match &step.0.work {
                Work::Operations(operations) => {
                    parts.extend(operations.iter().cloned().map(Box::new).map(Part::Fixed));
                }
                Work::Launch(_) if launches.is_empty() => parts.push(Part::Unsettled),
                Work::Launch(_) => {
                    let cache = old_caches.get(&index).cloned().unwrap_or_default();
                    let graph = Graph::new(self.device, launches, &cache)?;
                    parts.push(Part::Fixed(Box::new(Operation::Graph(graph))));
                    caches.insert(index, cache);
                }
            }
            index += count;
        }

        let mut known = HashSet::new();
        let all_users = steps.iter().flat_map(|step| &step.0.counted_in);
        let counted_in = Vec::from_iter(all_users.filter(|it| known.insert(it.id())).cloned());
        let plan = Arc::new(Plan {
            parts,
            unsettled,
            counted_in,
        });
        let mut state = self.state.lock();
        let is_current = Arc::ptr_eq(&state.steps, steps);
        let replaced = is_current.then(|| {
            let caches = std::mem::replace(&mut state.caches, Arc::new(caches));
            (state.plan.replace(Arc::clone(&plan)), caches)
        });
        drop(state);
        drop(replaced);
        Ok(plan)
    }
}

impl Plan {
    /// `unsettled` has a command for each [`Part::Unsettled`], in order.
    fn assemble(&self, unsettled: Vec<Command>) -> Command {
        let (mut whole, mut epilogues) = (Command::default(), Vec::new());
        let mut unsettled = unsettled.into_iter();
        whole.counted_in.clone_from(&self.counted_in);
        whole.operations.reserve_exact(self.parts.len());
        for part in &self.parts {
            match part {
                Part::Fixed(operation) => whole.operations.push(Operation::clone(operation)),
                Part::Unsettled => {
                    let command = unsettled.next().expect("each such part has its command");
                    whole.wait_for.extend(command.wait_for);
                    whole.operations.extend(command.operations);
                    epilogues.extend(command.epilogue);
                }
            }
        }
        if !epilogues.is_empty() {
            whole.epilogue = Some(Box::new(|| epilogues.into_iter().for_each(|each| each())));
        }
        whole
    }
}
