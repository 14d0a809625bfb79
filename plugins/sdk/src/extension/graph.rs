//! Recorded launches that run as one operation.

use std::ffi::c_void;

use gantry_abi::*;

use super::Extension;
use crate::export::{borrow, guard, guard_queue, into_handle, read_launch, slice};
use crate::{Device, Launch, Result};

/// A driver's own way to repeat a list of launches. [`GantryGraphExtension`] has the full contract.
pub trait Graphs: Device {
    /// A list of launches, which never changes. It is dropped before its kernels are.
    type Graph: Send + Sync;

    /// `earlier` is a graph that this one supersedes and mostly equals. `None` declines for good, and
    /// [`Error::busy`](crate::Error::busy) for this run.
    fn create_graph(
        &'static self,
        launches: &[(&Self::Kernel, Launch<'_>)],
        earlier: Option<&Self::Graph>,
    ) -> Result<Option<Self::Graph>>;

    /// Adds one operation, which runs the graph's launches in order.
    ///
    /// # Safety
    ///
    /// The host keeps the graph, and the memory that it uses, until the operation has completed.
    unsafe fn run_graph(queue: &Self::Queue, graph: &Self::Graph) -> Result<()>;
}

impl<D: Graphs> Extension<D> {
    /// Offers the device's implementation of [`Graphs`].
    pub fn graphs() -> Self {
        Self::new(GANTRY_EXTENSION_GRAPH, || GantryGraphExtension {
            create: Some(create::<D>),
            run: Some(run::<D>),
            destroy: Some(destroy::<D>),
            ..GantryGraphExtension::empty()
        })
    }
}

unsafe extern "C" fn create<D: Graphs>(
    device: *mut c_void,
    launches: *const *const GantryLaunch,
    count: usize,
    earlier: *mut c_void,
    graph: *mut *mut c_void,
) -> GantryStatus {
    // SAFETY: the host passes a started device, which is never freed, with launches and a graph of
    // that, and a place for the result.
    guard(|| unsafe {
        let launches = slice(launches, count).iter().map(|&raw| read_launch(raw));
        let earlier = earlier.cast::<D::Graph>().as_ref();
        let created = borrow::<D>(device).create_graph(&Vec::from_iter(launches), earlier)?;
        graph.write(created.map_or(std::ptr::null_mut(), into_handle));
        Ok(())
    })
}

unsafe extern "C" fn run<D: Graphs>(queue: *mut c_void, graph: *mut c_void) -> GantryStatus {
    // SAFETY: the host passes a queue and a graph of one device, and keeps what the graph uses.
    guard_queue(|| unsafe { D::run_graph(borrow(queue), borrow(graph)) })
}

unsafe extern "C" fn destroy<D: Graphs>(_device: *mut c_void, graph: *mut c_void) -> GantryStatus {
    guard(|| {
        // SAFETY: the host gives back, once, what `create` has made.
        drop(unsafe { Box::from_raw(graph.cast::<D::Graph>()) });
        Ok(())
    })
}
