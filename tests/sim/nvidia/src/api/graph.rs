//! Graphs. Only a chain of kernel nodes is simulated.

use std::ffi::{c_uint, c_void};
use std::sync::{Arc, Mutex};

use super::launch::Call;
use super::module::FUNCTIONS;
use super::stream::in_stream;
use super::{Handle, Out, Table, in_context, require_driver};
use crate::counters;
use crate::ptx::Grid;
use crate::settings::SETTINGS;
use crate::status::{Result, Status};
use crate::stream::Event;

static GRAPHS: Table<Mutex<Vec<Node>>> = Table::new("graph");
static NODES: Table<Handle> = Table::new("graph node");
static EXECUTABLES: Table<Mutex<Executable>> = Table::new("executable graph");

#[derive(Clone)]
struct Node {
    handle: Handle,
    call: Call,
    follows: Option<Handle>,
    starts_early: bool,
}

struct Executable {
    nodes: Vec<Node>,
    /// The end of its latest launch, which the next one waits for in any stream.
    latest: Option<Arc<Event>>,
}

/// `CUDA_KERNEL_NODE_PARAMS_v1`.
#[repr(C)]
struct KernelNode {
    function: Handle,
    grid: Grid,
    shared_bytes: c_uint,
    arguments: *const *const u8,
    extra: *const c_void,
}

impl KernelNode {
    /// # Safety
    ///
    /// As for [`Call::new`].
    unsafe fn read(&self) -> Result<Call> {
        // SAFETY: the caller's promise.
        unsafe {
            Call::new(
                self.function,
                self.grid,
                self.shared_bytes,
                self.arguments,
                self.extra,
            )
        }
    }
}

impl Node {
    /// A kernel that starts early and does not wait would race with the one before it.
    fn check_early_start(&self) {
        let function = FUNCTIONS.get(self.call.function);
        let name = &function.module.program.functions[function.kernel.entry].name;
        let mark = name.replace("gantry_kernel_", "gantry_waits_");
        if self.starts_early && function.module.global(&mark).is_none() {
            stop!("kernel {name} starts early, but does not wait for the one before it");
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphCreate(graph: Out<Handle>, _flags: c_uint) -> Status {
    in_context("cuGraphCreate", |_| {
        graph.write(GRAPHS.add(Mutex::default()));
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuGraphAddKernelNode(
    node: Out<Handle>,
    graph: Handle,
    dependencies: Option<&Handle>,
    count: usize,
    kernel: &KernelNode,
) -> Status {
    in_context("cuGraphAddKernelNode", |_| {
        if count != usize::from(dependencies.is_some()) {
            stop!("a node with {count} dependencies is not simulated");
        }
        // SAFETY: the caller's promise.
        let call = unsafe { kernel.read() }?;
        GRAPHS.get(graph).lock().unwrap().push(Node {
            handle: *node.write(NODES.add(graph)),
            call,
            follows: dependencies.copied(),
            starts_early: false,
        });
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphAddDependencies_v2(
    graph: Handle,
    from: &Handle,
    to: &Handle,
    edge: &[u8; 8],
    count: usize,
) -> Status {
    const PROGRAMMATIC: [u8; 8] = [1, 0, 1, 0, 0, 0, 0, 0];
    in_context("cuGraphAddDependencies_v2", |_| {
        require_driver(12030);
        let graph = GRAPHS.get(graph);
        let mut nodes = graph.lock().unwrap();
        match nodes.iter_mut().find(|node| node.handle == *to) {
            Some(node) if count == 1 && *edge == PROGRAMMATIC && node.follows.is_none() => {
                (node.follows, node.starts_early) = (Some(*from), true);
                node.check_early_start();
            }
            _ => stop!("only one programmatic edge into a node without edges is simulated"),
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphInstantiateWithFlags(
    executable: Out<Handle>,
    graph: Handle,
    _flags: u64,
) -> Status {
    in_context("cuGraphInstantiateWithFlags", |gpu| {
        // The real driver does so for about one graph in 30.
        gpu.stall()?;
        SETTINGS.graph_status.into_result()?;
        let nodes = GRAPHS.get(graph).lock().unwrap().clone();
        if nodes
            .windows(2)
            .any(|pair| pair[1].follows != Some(pair[0].handle))
        {
            stop!("the graph is no chain, so its kernels would run at the same time");
        }
        counters::GRAPH_INSTANTIATIONS.add(1);
        let latest = None;
        executable.write(EXECUTABLES.add(Mutex::new(Executable { nodes, latest })));
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuGraphExecKernelNodeSetParams(
    executable: Handle,
    node: Handle,
    kernel: &KernelNode,
) -> Status {
    in_context("cuGraphExecKernelNodeSetParams", |_| {
        // The node must still be in the graph that the executable one was made from.
        NODES.get(node);
        let executable = EXECUTABLES.get(executable);
        let nodes = &mut executable.lock().unwrap().nodes;
        let found = nodes.iter_mut().find(|it| it.handle == node);
        let found = found.ok_or(Status::INVALID_VALUE)?;
        FUNCTIONS.get(found.call.function);
        // SAFETY: the caller's promise.
        found.call = unsafe { kernel.read() }?;
        found.check_early_start();
        counters::GRAPH_UPDATES.add(1);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphLaunch(executable: Handle, stream: Handle) -> Status {
    in_stream("cuGraphLaunch", stream, |stream| {
        SETTINGS.launch_status.into_result()?;
        let executable = EXECUTABLES.get(executable);
        let mut executable = executable.lock().unwrap();
        if let Some(latest) = executable.latest.as_ref().filter(|it| it.query().is_err()) {
            stream.wait_for(latest);
        }
        for node in &executable.nodes {
            node.call.add_to(stream)?;
        }
        let end = Event::new(stream.gpu, false);
        stream.record(&end);
        executable.latest = Some(Arc::new(end));
        counters::GRAPH_LAUNCHES.add(1);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphExecDestroy(executable: Handle) -> Status {
    in_context("cuGraphExecDestroy", |_| {
        EXECUTABLES.remove(executable);
        counters::GRAPH_DESTRUCTIONS.add(1);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphDestroy(graph: Handle) -> Status {
    in_context("cuGraphDestroy", |_| {
        GRAPHS.remove(graph);
        NODES.remove_where(|&owner| owner == graph);
        Ok(())
    })
}
