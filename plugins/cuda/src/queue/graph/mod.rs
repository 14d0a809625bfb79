//! Recorded launches, as CUDA graphs.
//!
//! The driver runs an executable graph only once at a time, whatever the stream. So each queue has
//! one of its own. Successive versions of a recording share those, and a run first updates the nodes
//! that differ from the version that ran last.
//!
//! `cuGraphInstantiate` now and then waits for the whole GPU. So a run that has no executable graph lets
//! its own queue drain, and makes one if the GPU is then idle. Otherwise it launches the nodes one by one.

mod executable;

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use gantry_sdk::abi::{GANTRY_DEVICE_LOST, GANTRY_LOG_WARNING};
use gantry_sdk::extension::Graphs;
use gantry_sdk::release::Urgency;
use gantry_sdk::submission::{Issue, Readiness, Submitter};
use gantry_sdk::{Error, Launch, Result, host, lock};

use super::launch::{Piece, launch_piece, pieces_of};
use super::{CudaQueue, after_partial_work};
use crate::code::{Function, Kernel};
use crate::context::Stream;
use crate::device::CudaDevice;
use crate::other_users;
use executable::Executable;

/// A single launch gains too little to pay for its executable graph.
const MIN_NODES: usize = 2;
/// The most nodes that are unfinished in one stream. Nodes that are launched one by one, or that have
/// been updated, take room in it, and the driver makes its caller wait when there is none.
const MAX_NODES: usize = 512;

pub(crate) struct Graph {
    nodes: Arc<[Node]>,
    /// One of its kernels that may wait for the host, if it has any.
    waiting_kernel: Option<Arc<Kernel>>,
    /// Those that no thread is using just now.
    executables: Arc<Mutex<Vec<Executable>>>,
}

/// One call of the driver's launch function.
struct Node {
    function: Function,
    piece: Piece,
    arguments: Box<[u8]>,
    /// An executable graph may outlast the host's hold on the function.
    _kernel: Arc<Kernel>,
}

/// The operation number and the node count of each graph in a stream, until it is seen to complete.
#[derive(Default)]
pub(super) struct UnfinishedGraphs(VecDeque<(u64, usize)>);

impl UnfinishedGraphs {
    pub(super) fn has_any_after(&self, completed: u64) -> bool {
        (self.0.back()).is_some_and(|&(operation, _)| operation > completed)
    }
}

impl Graphs for CudaDevice {
    type Graph = Arc<Graph>;

    fn create_graph(
        &'static self,
        launches: &[(&Arc<Kernel>, Launch<'_>)],
        earlier: Option<&Arc<Graph>>,
    ) -> Result<Option<Arc<Graph>>> {
        // Making an executable graph might wait for that user's kernels, and those for the host.
        if other_users::evidence(self.context).is_some() {
            return Ok(None);
        }
        let mut nodes = Vec::with_capacity(launches.len());
        for (kernel, launch) in launches {
            // A launch of its own waits for the idle GPU that loading needs, and holds up no earlier one.
            let is_ready = |it: &Function| self.stack.has_room_for(it.stack_bytes);
            let Some(function) = kernel.function().filter(is_ready) else {
                return Err(Error::busy("a kernel has yet to run for the first time"));
            };
            for piece in pieces_of(launch) {
                if function.is_foreign || nodes.len() == MAX_NODES {
                    return Ok(None);
                }
                nodes.push(Node {
                    function,
                    piece,
                    arguments: launch.arguments.into(),
                    _kernel: Arc::clone(kernel),
                });
            }
        }
        if nodes.len() < MIN_NODES {
            return Ok(None);
        }
        let waiting = launches.iter().find(|(_, launch)| launch.may_wait);
        Ok(Some(Arc::new(Graph {
            nodes: nodes.into(),
            waiting_kernel: waiting.map(|(kernel, _)| Arc::clone(kernel)),
            executables: earlier.map_or_else(Arc::default, |it| Arc::clone(&it.executables)),
        })))
    }

    unsafe fn run_graph(queue: &Submitter<CudaQueue>, graph: &Arc<Graph>) -> Result<()> {
        // SAFETY: the host's promise.
        unsafe { queue.add_shared(graph) }
    }
}

impl Issue<CudaQueue> for Graph {
    fn readiness(&self, queue: &CudaQueue) -> Result<Readiness> {
        let is_ready = match &self.waiting_kernel {
            Some(kernel) => queue.is_ready_for(kernel, true)?,
            None => queue.device.idle().admits(false),
        };
        if !is_ready {
            return Ok(Readiness::NotYet);
        }
        if !self.has_executable_for(queue) {
            return Ok(Readiness::After(lock(&queue.tracked.progress).submitted));
        }
        let room_after = queue.room_after()?.max(self.room_for_nodes_after(queue)?);
        Ok(room_after.map_or(Readiness::Ready, Readiness::After))
    }

    unsafe fn issue(&self, queue: &CudaQueue) -> Result<()> {
        let executable = match self.executable_for(queue) {
            Ok(executable) => executable,
            Err(error) if error.status() == GANTRY_DEVICE_LOST => return Err(error),
            // The operation may have been accepted already, and then its failure would lose the device.
            Err(error) => {
                let message = format_args!("cuda: a graph's launches run one by one: {error}");
                host::log(GANTRY_LOG_WARNING, message);
                None
            }
        };
        // SAFETY: the caller's promise.
        let issue = |stream: &Stream| unsafe {
            match &executable {
                Some(executable) => executable.launch(stream),
                None => self.launch_each(stream),
            }
        };
        let added = queue.add_and_note(queue.is_timed, issue, |progress| {
            if self.waiting_kernel.is_some() {
                progress.last_waiting = progress.submitted;
            }
            (progress.graphs.0).push_back((progress.submitted, self.nodes.len()));
        });
        lock(&self.executables).extend(executable);
        added
    }
}

impl Graph {
    /// The number of operations that must have completed for the stream to take these nodes.
    fn room_for_nodes_after(&self, queue: &CudaQueue) -> Result<Option<u64>> {
        let mut progress = lock(&queue.tracked.progress);
        let completed = progress.completed;
        let unfinished = &mut progress.graphs.0;
        unfinished.retain(|&(operation, _)| operation > completed);
        let mut total = self.nodes.len();
        let in_the_way = unfinished.iter().rev().find_map(|&(operation, nodes)| {
            total += nodes;
            (total > MAX_NODES).then_some(operation)
        });
        // Without an event between two graphs, a wait for the first would last until both had ended.
        if let Some(&(latest, _)) = unfinished.back() {
            progress.ensure_mark(&queue.tracked.stream, latest)?;
        }
        Ok(in_the_way)
    }

    /// The index of the queue's own executable graph, or else of one whose queue is gone.
    fn find_executable(all: &[Executable], queue: &CudaQueue) -> Option<usize> {
        let own = all.iter().position(|it| it.belongs_to(&queue.tracked));
        own.or_else(|| all.iter().position(Executable::has_lost_its_queue))
    }

    fn has_executable_for(&self, queue: &CudaQueue) -> bool {
        let all = lock(&self.executables);
        Self::find_executable(&all, queue).is_some_and(|index| all[index].can_take(&self.nodes))
    }

    /// Takes an executable graph for the queue and gives it these nodes, or makes one if the GPU is idle.
    fn executable_for(&self, queue: &CudaQueue) -> Result<Option<Executable>> {
        let mut all = lock(&self.executables);
        let found = Self::find_executable(&all, queue).map(|index| all.swap_remove(index));
        drop(all);
        if let Some(executable) = found.filter(|it| it.can_take(&self.nodes)) {
            return executable.update(&queue.tracked, &self.nodes).map(Some);
        }
        let device = queue.device;
        let make = || {
            // A script may open the driver, and `other_users` cannot see that.
            if other_users::evidence(device.context).is_some() || device.context.has_work()? {
                return Ok(None);
            }
            Executable::new(device, &queue.tracked, &self.nodes).map(Some)
        };
        device
            .idle()
            .try_run(Urgency::Low, make)
            .unwrap_or(Ok(None))
    }

    /// # Safety
    ///
    /// What the arguments point at outlives the launches.
    unsafe fn launch_each(&self, stream: &Stream) -> Result<()> {
        for (index, node) in self.nodes.iter().enumerate() {
            // SAFETY: the caller's promise.
            unsafe { launch_piece(stream, &node.function, &node.piece, &node.arguments) }
                .map_err(|error| after_partial_work(stream, index > 0, error))?;
        }
        Ok(())
    }
}
