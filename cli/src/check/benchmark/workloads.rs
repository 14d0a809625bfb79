//! What the benchmark runs. Every result is checked.

use std::ffi::CStr;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::session::Session;
use crate::check::rig::compare;

pub(super) const SOURCE: &CStr = c"
kernel void stream(global const uint4 *in, global uint4 *out) {
    out[get_global_id(0)] = in[get_global_id(0)] + 1;
}
kernel void multiply_add(global const uint *in, global uint *out) {
    float one = in[1];
    float4 x = in[get_global_id(0)] + (float4)(0, 1, 2, 3);
    for (int i = 0; i < 256; i++)
        x = mad(x, one, one);
    out[get_global_id(0)] = x.x + x.y + x.z + x.w;
}
kernel void sum_groups(global const uint *in, global uint *out) {
    local uint sums[64];
    uint id = get_local_id(0);
    sums[id] = in[get_global_id(0)];
    for (uint step = 32; step > 0; step /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (id < step)
            sums[id] += sums[id + step];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_id(0)] = sums[0];
}
kernel void count(global const uint *in, global uint *out) {
    if (get_global_id(0) == 0)
        out[0] += in[1];
}";
/// These two are in the source too.
const GROUP_SIZE: usize = 64;
const ROUNDS: u32 = 256;

/// A size is a number of words. It grows until one run takes long enough to be timed.
const FIRST_SIZE: usize = 1 << 10;
const LARGEST_SIZE: usize = 1 << 24;
const LONG_ENOUGH: Duration = Duration::from_millis(20);
/// The best of these runs counts.
const RUNS: usize = 5;
const LAUNCHES: u32 = 50;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Measurement {
    pub size: usize,
    pub seconds: f64,
}

pub(super) struct Workload {
    pub name: &'static str,
    pub unit: &'static str,
    kind: Kind,
}

enum Kind {
    /// One launch, which turns each word of the input into one of the output.
    Kernel {
        name: &'static CStr,
        words_per_item: usize,
        units_per_word: u32,
        expected: fn(&[u32], usize) -> u32,
    },
    Copies,
    Launches,
}

pub(super) const WORKLOADS: [Workload; 5] = [
    Workload {
        name: "memory bandwidth",
        unit: "B",
        kind: Kind::Kernel {
            name: c"stream",
            words_per_item: 4,
            units_per_word: 8,
            expected: |input, at| input[at] + 1,
        },
    },
    Workload {
        name: "multiply and add",
        unit: "FLOP",
        kind: Kind::Kernel {
            name: c"multiply_add",
            words_per_item: 1,
            units_per_word: 8 * ROUNDS,
            expected: |input, at| 4 * (input[at] + ROUNDS) + 6,
        },
    },
    Workload {
        name: "sums in local memory",
        unit: "items",
        kind: Kind::Kernel {
            name: c"sum_groups",
            words_per_item: 1,
            units_per_word: 1,
            expected: |input, at| input[at - at % GROUP_SIZE..][..GROUP_SIZE].iter().sum(),
        },
    },
    Workload {
        name: "copy there and back",
        unit: "B",
        kind: Kind::Copies,
    },
    Workload {
        name: "launch and wait",
        unit: "launches",
        kind: Kind::Launches,
    },
];

impl Workload {
    /// In units for each second.
    pub fn rate(&self, measured: &Measurement) -> f64 {
        let units = match self.kind {
            Kind::Kernel { units_per_word, .. } => measured.size * units_per_word as usize,
            Kind::Copies => 2 * measured.size * size_of::<u32>(),
            Kind::Launches => LAUNCHES as usize,
        };
        units as f64 / measured.seconds
    }

    pub fn measure_at_fitting_size(&self, session: &Session) -> Result<Measurement> {
        let mut size = FIRST_SIZE;
        loop {
            let measured = self.measure(session, size)?;
            let is_last = size >= LARGEST_SIZE || matches!(self.kind, Kind::Launches);
            if is_last || measured.seconds >= LONG_ENOUGH.as_secs_f64() {
                return Ok(measured);
            }
            size *= 4;
        }
    }

    pub fn measure(&self, session: &Session, size: usize) -> Result<Measurement> {
        let input: Vec<u32> = (0..size as u32).map(|index| index % 1000).collect();
        let mut found = vec![0; size];
        let buffers = [session.buffer(&input)?, session.buffer(&found)?];
        let (seconds, expected) = match self.kind {
            Kind::Kernel {
                name,
                words_per_item,
                expected,
                ..
            } => {
                let kernel = session.kernel(name, &buffers)?;
                let seconds = best_time(|| kernel.run(size / words_per_item, GROUP_SIZE))?;
                (seconds, (0..size).map(|at| expected(&input, at)).collect())
            }
            Kind::Copies => {
                let there_and_back = || buffers[1].write(&input).and(buffers[1].read(&mut found));
                (best_time(there_and_back)?, input)
            }
            Kind::Launches => {
                let kernel = session.kernel(c"count", &buffers)?;
                let launches = || (0..LAUNCHES).try_for_each(|_| kernel.run(1, 1));
                let mut expected = found.clone();
                expected[0] = LAUNCHES * RUNS as u32;
                (best_time(launches)?, expected)
            }
        };
        buffers[1].read(&mut found)?;
        compare("word", &found, &expected)?;
        Ok(Measurement { size, seconds })
    }
}

fn best_time(mut work: impl FnMut() -> Result<()>) -> Result<f64> {
    let mut best = Duration::MAX;
    for _ in 0..RUNS {
        let start = Instant::now();
        work()?;
        best = best.min(start.elapsed());
    }
    Ok(best.as_secs_f64())
}
