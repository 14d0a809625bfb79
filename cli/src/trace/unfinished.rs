//! The launches that a program left unfinished.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::io::{Result, Write};

use gantry_core::trace::{Kind, Record, Track};

use crate::text;

/// A message names no more kernels than this.
const MOST_NAMED: usize = 8;

#[derive(Default)]
pub struct Unfinished {
    /// For each process and queue, the kernel and the time of each launch, oldest first.
    launches: BTreeMap<(u32, Track), VecDeque<(String, u64)>>,
    /// For each process and kernel, when the cpu device last started on it.
    starts: HashMap<(u32, String), u64>,
}

impl Unfinished {
    pub fn add(&mut self, record: &Record<'_>) {
        let queue = || (record.process, record.track.clone());
        match record.kind {
            Kind::Submission => {
                let launches = self.launches.entry(queue()).or_default();
                launches.push_back((record.name.to_string(), record.start_ns));
            }
            Kind::Start => {
                let kernel = (record.process, record.name.to_string());
                self.starts.insert(kernel, record.start_ns);
            }
            Kind::Kernel => {
                let launches = self.launches.entry(queue()).or_default();
                // Those before it were refused by the plugin.
                if let Some(index) = launches.iter().position(|(name, _)| *name == record.name) {
                    launches.drain(..=index);
                }
            }
            _ => {}
        }
    }

    pub fn print(&self, out: &mut impl Write) -> Result<()> {
        for ((process, track), launches) in &self.launches {
            let Track::Queue { device, .. } = track else {
                continue;
            };
            let subject = match &self.suspects(*process, launches)[..] {
                [] => continue,
                [only] => format!("kernel {only}"),
                names if names.len() > MOST_NAMED => {
                    format!("one of the kernels {}, ...", names[..MOST_NAMED].join(", "))
                }
                names => format!("one of the kernels {}", names.join(", ")),
            };
            let message = format!("{subject} was running on {device} when process {process} ended");
            writeln!(out, "\ngantry: {}", text::printable(&message))?;
        }
        Ok(())
    }

    /// The runtime hears late of a launch's end, so the oldest one need not be the one that ran.
    fn suspects<'a>(&self, process: u32, launches: &'a VecDeque<(String, u64)>) -> Vec<&'a str> {
        let started = launches.iter().filter_map(|(name, submitted_ns)| {
            let start_ns = self.starts.get(&(process, name.clone()))?;
            (start_ns >= submitted_ns).then_some((start_ns, name.as_str()))
        });
        if let Some((_, latest)) = started.max() {
            return vec![latest];
        }
        let mut names = Vec::new();
        for (name, _) in launches {
            if names.len() <= MOST_NAMED && !names.contains(&name.as_str()) {
                names.push(name.as_str());
            }
        }
        names
    }
}
