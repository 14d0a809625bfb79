//! The driver's objects for a graph: a chain of kernel nodes, and its executable form.

use std::ffi::c_void;
use std::sync::{Arc, Weak};

use gantry_sdk::Result;

use super::Node;
use crate::context::{Context, Stream};
use crate::device::{CudaDevice, log_release};
use crate::driver::{EdgeData, Handle, KernelNode, Status};
use crate::queue::progress::Tracked;

/// Lets a kernel be set up while the one before it ends: `CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC`,
/// with `CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC`.
const START_EARLY: EdgeData = EdgeData {
    from_port: 1,
    to_port: 0,
    kind: 1,
    reserved: [0; 5],
};

pub(super) struct Executable {
    device: &'static CudaDevice,
    /// The stream that has launched it last.
    queue: Weak<Tracked>,
    handle: Option<Handle>,
    /// The graph that it was made from, whose nodes name its own.
    source: Handle,
    node_handles: Vec<Handle>,
    /// What `source` holds, and what a launch now runs.
    original: Arc<[Node]>,
    current: Arc<[Node]>,
}

impl Executable {
    /// The GPU must be idle.
    pub(super) fn new(
        device: &'static CudaDevice,
        queue: &Arc<Tracked>,
        nodes: &Arc<[Node]>,
    ) -> Result<Self> {
        let (context, mut source) = (device.context, Handle::default());
        // SAFETY: the output is a valid place.
        context.call(|cuda| unsafe { (cuda.graph_create)(&mut source, 0) })?;
        let mut executable = Self {
            device,
            queue: Arc::downgrade(queue),
            handle: None,
            source,
            node_handles: Vec::with_capacity(nodes.len()),
            original: Arc::clone(nodes),
            current: Arc::clone(nodes),
        };
        for node in nodes.iter() {
            let before = executable.node_handles.last();
            let added = add_node(context, source, before, node)?;
            executable.node_handles.push(added);
        }
        let mut handle = Handle::default();
        // SAFETY: the graph is alive, and the output is a valid place.
        context.call(|cuda| unsafe { (cuda.graph_instantiate)(&mut handle, source, 0) })?;
        executable.handle = Some(handle);
        Ok(executable)
    }

    pub(super) fn belongs_to(&self, queue: &Arc<Tracked>) -> bool {
        self.queue.as_ptr() == Arc::as_ptr(queue)
    }

    pub(super) fn has_lost_its_queue(&self) -> bool {
        self.queue.strong_count() == 0
    }

    /// Whether `nodes` need the same edges. Only a node's own parameters can be updated.
    pub(super) fn can_take(&self, nodes: &Arc<[Node]>) -> bool {
        let starts_early = |node: &Node| node.function.may_start_early;
        Arc::ptr_eq(&self.current, nodes)
            || (self.original.iter().map(starts_early)).eq(nodes.iter().map(starts_early))
    }

    /// Launches that have been made already keep the old nodes.
    pub(super) fn update(mut self, queue: &Arc<Tracked>, nodes: &Arc<[Node]>) -> Result<Self> {
        self.queue = Arc::downgrade(queue);
        if Arc::ptr_eq(&self.current, nodes) {
            return Ok(self);
        }
        let (context, executable) = (self.device.context, self.handle.unwrap_or_default());
        for ((old, new), &handle) in self
            .current
            .iter()
            .zip(nodes.iter())
            .zip(&self.node_handles)
        {
            if old.function.handle != new.function.handle
                || old.piece != new.piece
                || old.arguments != new.arguments
            {
                // SAFETY: the node is one of the source's, and the driver copies the description.
                context.call(|cuda| unsafe {
                    describe(new, |it| (cuda.graph_update_kernel)(executable, handle, it))
                })?;
            }
        }
        self.current = Arc::clone(nodes);
        Ok(self)
    }

    /// # Safety
    ///
    /// What the nodes' arguments point at outlives the launch.
    pub(super) unsafe fn launch(&self, stream: &Stream) -> Result<()> {
        let executable = self.handle.unwrap_or_default();
        // SAFETY: both are alive, and the rest is the caller's promise.
        stream.call(|cuda, stream| unsafe { (cuda.graph_launch)(executable, stream) })
    }
}

impl Drop for Executable {
    fn drop(&mut self) {
        let (context, handle, source) = (self.device.context, self.handle, self.source);
        let kernels = [&self.original, &self.current].map(Arc::clone);
        // It may be running, and it owns device memory, whose release may wait for the whole GPU.
        self.device.release.defer(0, move || {
            // SAFETY: both are ours, and the GPU is idle.
            unsafe {
                if let Some(handle) = handle {
                    log_release(context.call(|cuda| (cuda.graph_destroy_executable)(handle)));
                }
                log_release(context.call(|cuda| (cuda.graph_destroy)(source)));
            }
            drop(kernels);
        });
    }
}

/// Adds a node that follows `before`.
fn add_node(
    context: Context,
    graph: Handle,
    before: Option<&Handle>,
    node: &Node,
) -> Result<Handle> {
    let add_edges = (context.driver.graph_add_edges).filter(|_| node.function.may_start_early);
    let early = before.zip(add_edges);
    let awaited = before.filter(|_| early.is_none());
    let (list, count) = awaited.map_or((std::ptr::null(), 0), |it| (std::ptr::from_ref(it), 1));
    let mut added = Handle::default();
    // SAFETY: the graph and its nodes are alive, and the driver copies what it is shown.
    unsafe {
        context.call(|cuda| {
            describe(node, |it| {
                (cuda.graph_add_kernel)(&mut added, graph, list, count, it)
            })
        })?;
        if let Some((before, add_edges)) = early {
            context.call(|_| add_edges(graph, before, &added, &START_EARLY, 1))?;
        }
    }
    Ok(added)
}

/// Shows `call` the driver's description of a node.
fn describe(node: &Node, call: impl FnOnce(&KernelNode) -> Status) -> Status {
    let parameters: [*const c_void; 2] = node.piece.parameters(&node.arguments);
    call(&KernelNode {
        function: node.function.handle,
        blocks: node.piece.blocks,
        threads: node.piece.threads,
        shared_bytes: node.piece.shared_bytes,
        parameters: parameters.as_ptr(),
        extra: std::ptr::null(),
    })
}
