//! A launch, and the order in which its blocks and their threads run.

use std::sync::Arc;
use std::time::Duration;

use super::access::Scratch;
use super::program::Program;
use super::thread::{State, Thread};
use super::warp;
use crate::gpu::{Gpu, WARP_SIZE};
use crate::memory::Allocation;
use crate::module::Function;
use crate::status::Result;

/// A kernel that waits for the host sleeps this long between its turns, to leave it a processor.
const POLLING_PAUSE: Duration = Duration::from_millis(1);

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Grid {
    pub blocks: [u32; 3],
    pub threads: [u32; 3],
}

impl Grid {
    pub fn block_size(&self) -> u32 {
        self.threads.iter().product()
    }
}

pub struct Launch {
    function: Arc<Function>,
    grid: Grid,
    shared_bytes: usize,
    parameters: Scratch,
}

/// What the threads of the running block share.
pub struct Block<'l> {
    pub gpu: &'static Gpu,
    pub program: &'l Program,
    pub entry: usize,
    pub grid: Grid,
    pub id: [u32; 3],
    /// The address of each of the program's variables.
    pub addresses: Vec<u64>,
    pub parameters: Scratch,
    pub shared: Scratch,
    /// Those that the launch has touched.
    pub allocations: Vec<Arc<Allocation>>,
    /// A thread has made a volatile load since this was cleared.
    pub has_polled: bool,
}

impl Launch {
    pub fn new(function: Arc<Function>, grid: Grid, dynamic_shared: u32, arguments: &[u8]) -> Self {
        let mut parameters = Scratch::default();
        parameters.resize(arguments.len());
        parameters.bytes().copy_from_slice(arguments);
        let shared_bytes = function.kernel.shared_bytes as usize + dynamic_shared as usize;
        Self {
            function,
            grid,
            shared_bytes,
            parameters,
        }
    }

    pub fn run(self) -> Result {
        let Function { module, kernel } = &*self.function;
        let mut block = Block {
            gpu: module.gpu,
            program: &module.program,
            entry: kernel.entry,
            grid: self.grid,
            id: [0; 3],
            addresses: module.addresses(),
            parameters: self.parameters,
            shared: Scratch::default(),
            allocations: Vec::new(),
            has_polled: false,
        };
        for &(index, address) in &kernel.shared_variables {
            block.addresses[index] = address;
        }
        let [width, height, depth] = self.grid.blocks;
        for z in 0..depth {
            for y in 0..height {
                for x in 0..width {
                    block.id = [x, y, z];
                    block.shared.resize(0);
                    block.shared.resize(self.shared_bytes);
                    block.run()?;
                }
            }
        }
        Ok(())
    }
}

impl Block<'_> {
    fn run(&mut self) -> Result {
        // Most threads end in their first turn, and pass their memory on to the next.
        let (mut unfinished, mut thread) = (Vec::new(), Thread::default());
        self.gpu.health()?;
        for index in 0..self.grid.block_size() {
            thread.restart(self, index);
            thread.run(self)?;
            if thread.state != State::Ended {
                unfinished.push(std::mem::take(&mut thread));
            }
        }
        while !unfinished.is_empty() {
            self.gpu.health()?;
            self.release_waiters(&mut unfinished);
            self.has_polled = false;
            for thread in &mut unfinished {
                thread.run(self)?;
            }
            let before = unfinished.len();
            unfinished.retain(|thread| thread.state != State::Ended);
            let is_spinning = unfinished.iter().any(|it| it.state == State::Ready);
            if self.has_polled && is_spinning && unfinished.len() == before {
                std::thread::sleep(POLLING_PAUSE);
            }
        }
        Ok(())
    }

    fn release_waiters(&self, threads: &mut [Thread]) {
        if threads.iter().all(|it| it.state == State::AtBarrier) {
            threads.iter_mut().for_each(|it| it.state = State::Ready);
        }
        for warp in threads.chunk_by_mut(|a, b| a.index / WARP_SIZE == b.index / WARP_SIZE) {
            while warp::advance(self, warp) {}
        }
        if threads.iter().all(|it| it.state != State::Ready) {
            let name = &self.program.functions[self.entry].name;
            stop!("the threads of {name} wait for each other for ever");
        }
    }
}
