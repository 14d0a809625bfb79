//! Every interleaving of the small protocols between Gantry's threads.
//!
//! The product's own source files are compiled here, over loom's primitives.

#![allow(dead_code)]

#[path = "../../../../plugins/sdk/src/submission/backlog.rs"]
mod backlog;
#[path = "../../../../runtime/core/src/queue/completion.rs"]
mod completion;
#[path = "../../../../runtime/core/src/support/error.rs"]
mod error;
#[path = "../../../../plugins/cpu/src/idle.rs"]
mod idle;
#[path = "../../../../runtime/core/src/device/lifecycle.rs"]
mod lifecycle;
#[path = "../../../../runtime/core/src/queue/watcher/signals.rs"]
mod signals;

mod cpu_pool;
mod devices_and_events;
mod submission;
mod sync;
mod watcher;

use std::sync::Arc;

use loom::thread::{JoinHandle, spawn};

fn with<S: 'static, T: 'static>(shared: &Arc<S>, body: fn(&S) -> T) -> JoinHandle<T> {
    let shared = Arc::clone(shared);
    spawn(move || body(&shared))
}
