//! The timeline, in the JSON trace event format.

use std::collections::BTreeSet;
use std::io::{Result, Write};

use gantry_core::trace::{Record, Track};
use serde_json::{Value, json};

/// Queues are shown as threads, with ids that Linux gives no real thread.
const FIRST_QUEUE_ID: u32 = 1 << 23;

pub struct Timeline<W> {
    out: W,
    origin_ns: u64,
    named_queues: BTreeSet<(u32, u32)>,
    is_empty: bool,
}

impl<W: Write> Timeline<W> {
    pub fn begin(mut out: W, origin_ns: u64) -> Result<Self> {
        write!(out, r#"{{"displayTimeUnit":"ns","traceEvents":["#)?;
        Ok(Self {
            out,
            origin_ns,
            named_queues: BTreeSet::new(),
            is_empty: true,
        })
    }

    pub fn add(&mut self, record: &Record<'_>) -> Result<()> {
        let thread = match &record.track {
            Track::Thread(thread) => *thread,
            Track::Queue { number, device } => self.queue_id(record.process, *number, device)?,
        };
        let microseconds = |nanoseconds: u64| nanoseconds as f64 / 1000.0;
        let mut event = json!({
            "ph": "X",
            "name": record.name,
            "cat": record.kind.label(),
            "pid": record.process,
            "tid": thread,
            "ts": microseconds(record.start_ns.saturating_sub(self.origin_ns)),
            "dur": microseconds(record.duration_ns()),
        });
        if record.bytes > 0 {
            event["args"] = json!({"bytes": record.bytes});
        }
        if !record.detail.is_empty() {
            event["args"] = json!({"launch": record.detail});
        }
        self.write(&event)
    }

    /// Names the queue's track when it is first seen.
    fn queue_id(&mut self, process: u32, number: u32, device: &str) -> Result<u32> {
        let id = FIRST_QUEUE_ID + number;
        if self.named_queues.insert((process, number)) {
            self.write(&json!({
                "ph": "M",
                "name": "thread_name",
                "pid": process,
                "tid": id,
                "args": {"name": format!("{device} queue {number}")},
            }))?;
        }
        Ok(id)
    }

    fn write(&mut self, event: &Value) -> Result<()> {
        let is_first = std::mem::take(&mut self.is_empty);
        write!(self.out, "{}\n{event}", if is_first { "" } else { "," })
    }

    pub fn finish(mut self) -> Result<()> {
        writeln!(self.out, "\n]}}")?;
        self.out.flush()
    }
}
