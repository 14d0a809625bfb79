//! Tests of order, waiting, times and exit.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use gantry_core::{Buffer, Command, Device, Event, Grid, Queue, QueueOptions, Status, now_ns};

use super::rig::{self, Argument, Program, Skipped, command, expect_words, upload};

const GROUPS: u64 = 8;
const STEPS: u32 = 40;
/// How far a device's clock may be from the host's.
const CLOCK_SLACK_NS: u64 = 20_000_000;

/// A buffer that kernels advance step by step, and the value that each word must then have.
struct Chain<'a> {
    program: &'a Program,
    grid: Grid,
    data: Buffer,
    value: u32,
}

impl<'a> Chain<'a> {
    fn new(program: &'a Program, queue: &Queue) -> Result<Self> {
        let grid = Grid::linear(GROUPS, rig::group_size(queue.device(), 32));
        Ok(Self {
            program,
            grid,
            data: upload(queue, &vec![0; 4 * grid.size[0] as usize])?,
            value: 0,
        })
    }

    fn step(&mut self, step: u32) -> Result<Command> {
        self.value = self.value.wrapping_mul(31).wrapping_add(step);
        let values = [
            Argument::Buffer(&self.data),
            Argument::Bytes(&step.to_ne_bytes()),
        ];
        Ok(command(self.program.launch("advance", self.grid, &values)?))
    }

    /// Adds every step to one queue, and returns their events.
    fn run_on(&mut self, queue: &Queue) -> Result<Vec<Event>> {
        let enqueue = |step| Ok(queue.enqueue(self.step(step)?)?);
        (1..=STEPS).map(enqueue).collect()
    }

    fn expected(&self) -> Vec<u32> {
        vec![self.value; self.grid.size[0] as usize]
    }

    fn verify(&self, queue: &Queue) -> Result<()> {
        expect_words(queue, &self.data, &self.expected())
    }
}

fn run_chain(program: &Program, queue: &Queue) -> Result<Vec<Event>> {
    let mut chain = Chain::new(program, queue)?;
    let events = chain.run_on(queue)?;
    chain.verify(queue).map(|()| events)
}

pub(super) fn order(device: Device) -> Result<()> {
    run_chain(&Program::build(device, "")?, &rig::queue(device)?).map(drop)
}

pub(super) fn polling(device: Device) -> Result<()> {
    let program = Program::build(device, "")?;
    let (worker, reader) = (rig::queue(device)?, rig::queue(device)?);
    let mut chain = Chain::new(&program, &worker)?;
    let events = chain.run_on(&worker)?;
    loop {
        match events[events.len() - 1].status() {
            // Nothing orders this read but the plugin's word that the work has ended.
            Status::Complete => return chain.verify(&reader),
            Status::Failed(error) => return Err(error.into()),
            _ => std::thread::sleep(Duration::from_micros(100)),
        }
    }
}

pub(super) fn two_queues(device: Device) -> Result<()> {
    let program = Program::build(device, "")?;
    let queues = [rig::queue(device)?, rig::queue(device)?];
    let mut chain = Chain::new(&program, &queues[0])?;
    let mut previous = None;
    for step in 1..=STEPS {
        let mut command = chain.step(step)?;
        command.wait_for.extend(previous);
        previous = Some(queues[step as usize % 2].enqueue(command)?);
    }
    queues.iter().try_for_each(Queue::finish)?;
    chain.verify(&queues[0])
}

pub(super) fn threads(device: Device) -> Result<()> {
    let (program, shared) = (Program::build(device, "")?, rig::queue(device)?);
    let work = || {
        run_chain(&program, &rig::queue(device)?)?;
        run_chain(&program, &shared).map(drop)
    };
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..4).map(|_| scope.spawn(work)).collect();
        let mut outcomes = threads.into_iter().map(|thread| thread.join());
        outcomes.try_for_each(|outcome| outcome.map_err(|_| anyhow!("a thread panicked"))?)
    })
}

pub(super) fn timing(device: Device) -> Result<()> {
    let mut options = QueueOptions::default();
    options.timed = true;
    let (program, queue) = (Program::build(device, "")?, Queue::new(device, options)?);
    let mut previous_end = now_ns();
    for event in run_chain(&program, &queue)? {
        let times = event.times().context("a finished command has no times")?;
        ensure!(
            times.ended + CLOCK_SLACK_NS >= previous_end,
            "a kernel ended before the one ahead of it"
        );
        previous_end = times.ended;
    }
    ensure!(
        previous_end <= now_ns() + CLOCK_SLACK_NS,
        "a kernel ends in the future, so its times are not on CLOCK_MONOTONIC"
    );
    Ok(())
}

pub(super) fn partition(device: Device) -> Result<()> {
    ensure!(
        device.can_partition(),
        Skipped("the plugin has no queue_limit hook")
    );
    let program = Program::build(device, "")?;
    for unit in [0, device.info().compute_units - 1] {
        let mut options = QueueOptions::default();
        options.compute_units = Some(unit..unit + 1);
        run_chain(&program, &Queue::new(device, options)?)?;
    }
    Ok(())
}

pub(super) fn early_release(device: Device) -> Result<()> {
    let (program, queue) = (Program::build(device, "")?, rig::queue(device)?);
    let mut chain = Chain::new(&program, &queue)?;
    let events = chain.run_on(&queue)?;
    let (expected, data) = (chain.expected(), chain.data);
    drop((program, queue));
    events.iter().try_for_each(Event::wait)?;
    expect_words(&rig::queue(device)?, &data, &expected)
}

/// The parent process checks how this one ends.
pub(super) fn exit_with_work(device: Device) -> Result<()> {
    let (program, queue) = (Program::build(device, "")?, rig::queue(device)?);
    Chain::new(&program, &queue)?.run_on(&queue)?;
    queue.flush()?;
    std::mem::forget((program, queue));
    Ok(())
}
