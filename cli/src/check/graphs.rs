//! The test of a plugin's graphs.

use anyhow::{Result, ensure};
use gantry_core::{Buffer, Command, Device, Graph, GraphCache, Grid, Operation};

use super::rig::{self, Argument, Program, Skipped};

const ITEMS: u32 = 8;
const LAUNCHES: u32 = 12;

pub(super) fn graph_versions(device: Device) -> Result<()> {
    ensure!(
        device.has_graphs(),
        Skipped("the device does not offer this")
    );
    let (program, cache) = (Program::build(device, "-DFOLD")?, GraphCache::default());
    let out = Buffer::new(u64::from(ITEMS) * size_of::<u32>() as u64)?;
    // The versions differ in every third launch.
    let terms = |version: u32| (0..LAUNCHES).map(move |at| at + version * u32::from(at % 3 == 0));
    let graph = |version| -> Result<Graph> {
        let launch = |term: u32| {
            let values = [Argument::Buffer(&out), Argument::Bytes(&term.to_ne_bytes())];
            program.launch("fold", Grid::linear(ITEMS.into(), 1), &values)
        };
        let launches = terms(version).map(launch).collect::<Result<_>>()?;
        Ok(Graph::new(device, launches, &cache)?)
    };
    let (graphs, queues) = (
        [graph(0)?, graph(1)?],
        [rig::queue(device)?, rig::queue(device)?],
    );

    let (mut previous, mut expected) = (None, 0_u32);
    for (version, queue) in [(0, 0), (1, 0), (0, 0), (1, 1), (0, 1), (1, 0)] {
        let mut command = Command::of(Operation::Graph(graphs[version as usize].clone()));
        command.wait_for.extend(previous);
        previous = Some(queues[queue].enqueue(command)?);
        expected =
            terms(version).fold(expected, |sum, term| sum.wrapping_mul(3).wrapping_add(term));
    }
    drop(graphs);
    rig::expect_words(&queues[0], &out, &[expected; ITEMS as usize])
}
