//! Random kernels that use sub-groups, and a model that says what each work-item must get.

use crate::generate::Random;

pub const VARIABLES: usize = 4;
/// Each work-item stores its variables, and then the bits of a float that the model leaves open.
pub const WORDS: usize = VARIABLES + 1;

const PRELUDE: &str = "
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
uint fold(uint4 ballot) { return ballot.x + 3 * ballot.y; }
__attribute__((noinline, cold)) uint count_in_callee(uint x) { return sub_group_non_uniform_reduce_add(x & 3); }
REQUIREMENT kernel void run(global uint *out) {
    local uint cells[256];
    const uint lane = get_sub_group_local_id(), size = get_sub_group_size(), item = get_local_linear_id();
    const uint items = get_local_size(0) * get_local_size(1) * get_local_size(2);
    // An `int` that wraps inside a vector must not part its lanes.
    out += ((long)(int)get_global_id(0) - (int)get_global_id(0) + get_global_linear_id()) * 5;
    uint v0 = get_global_linear_id() * 2654435761u, v1 = lane, v2 = get_sub_group_id();
    uint v3 = get_local_id(0) + 7 * get_local_id(1) + 31 * get_local_id(2);
    float real = v0 / 3e9f;
";

type Combine = (&'static str, fn(u32, u32) -> u32, u32);
const OPERATIONS: [Combine; 7] = [
    ("add", u32::wrapping_add, 0),
    ("min", u32::min, u32::MAX),
    ("max", u32::max, 0),
    ("mul", u32::wrapping_mul, 1),
    ("and", |a, b| a & b, u32::MAX),
    ("or", |a, b| a | b, 0),
    ("xor", |a, b| a ^ b, 0),
];
const KINDS: [&str; 3] = ["reduce", "scan_inclusive", "scan_exclusive"];

/// A function of one variable.
#[derive(Clone, Copy)]
enum Call {
    Lane,
    SubGroup,
    Ballot,
    First,
    Callee,
    /// One of [`KINDS`], over the active work-items.
    Active(usize, Combine),
    Clustered(Combine, u32),
    // The rest need the whole sub-group.
    Whole(usize, Combine),
    Shuffle,
    Mirror,
    BroadcastLast,
    ThroughMemory,
    // The rest need the whole work-group.
    AcrossBarrier,
    WorkGroup(usize, Combine),
}

/// Which work-items are sure to reach a statement together.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Together {
    Some,
    SubGroup,
    WorkGroup,
}

/// What decides a branch, or the rounds of a loop: two of its bits.
#[derive(Clone, Copy)]
enum Control {
    Variable(usize),
    Lane,
    SubGroup,
}

enum Statement {
    Mix { to: usize, from: usize, call: Call },
    If(Control, Vec<Statement>, Vec<Statement>),
    Repeat(Control, Vec<Statement>),
}

pub struct Program(Vec<Statement>);

struct Generator<'r> {
    random: &'r mut Random,
    size: u32,
    exchanges: bool,
}

impl Generator<'_> {
    fn call(&mut self, together: Together) -> Call {
        let random = &mut self.random;
        let (kind, any, core) = (
            random.below(3),
            random.pick(&OPERATIONS),
            random.pick(&OPERATIONS[..3]),
        );
        let mut calls = vec![Call::Lane, Call::SubGroup];
        if self.exchanges {
            let cluster = 1 << random.below(self.size.ilog2() as usize + 1);
            calls.extend([
                Call::Ballot,
                Call::First,
                Call::Callee,
                Call::Active(kind, any),
                Call::Clustered(any, cluster),
            ]);
        }
        if self.exchanges && together >= Together::SubGroup {
            calls.extend([
                Call::Whole(kind, core),
                Call::Shuffle,
                Call::Mirror,
                Call::BroadcastLast,
                Call::ThroughMemory,
            ]);
        }
        if together == Together::WorkGroup {
            calls.extend([Call::AcrossBarrier, Call::WorkGroup(kind, core)]);
        }
        random.pick(&calls)
    }

    fn block(&mut self, length: usize, depth: u32, together: Together) -> Vec<Statement> {
        (0..length)
            .map(|_| self.statement(depth, together))
            .collect()
    }

    fn statement(&mut self, depth: u32, together: Together) -> Statement {
        let (to, from) = (self.random.below(VARIABLES), self.random.below(VARIABLES));
        let control =
            self.random
                .pick(&[Control::Variable(from), Control::Lane, Control::SubGroup]);
        let inside = match control {
            Control::SubGroup if together > Together::Some => Together::SubGroup,
            _ => Together::Some,
        };
        match self.random.below(if depth == 0 { 1 } else { 5 }) {
            3 => Statement::If(
                control,
                self.block(2, depth - 1, inside),
                self.block(1, depth - 1, inside),
            ),
            4 => Statement::Repeat(control, self.block(2, depth - 1, inside)),
            _ => Statement::Mix {
                to,
                from,
                call: self.call(together),
            },
        }
    }
}

impl Call {
    /// Statements that leave the result in `x`.
    fn source(self) -> String {
        let value = match self {
            Self::Lane => "x + lane".into(),
            Self::SubGroup => "x + get_sub_group_id() * size + get_num_sub_groups()".into(),
            Self::Ballot => "fold(sub_group_ballot(x & 2))".into(),
            Self::First => "sub_group_broadcast_first(x) + sub_group_elect()".into(),
            Self::Callee => "count_in_callee(x)".into(),
            Self::Active(kind, (name, ..)) => format!(
                "sub_group_non_uniform_{}_{name}(x); real += sub_group_non_uniform_{0}_add(real) / 64",
                KINDS[kind]
            ),
            Self::Clustered((name, ..), size) => {
                format!("sub_group_clustered_reduce_{name}(x, {size})")
            }
            Self::Whole(kind, (name, ..)) => format!("sub_group_{}_{name}(x)", KINDS[kind]),
            Self::Shuffle => "sub_group_shuffle(x, x % size)".into(),
            Self::Mirror => "sub_group_shuffle((double)x, size - 1 - lane)".into(),
            Self::BroadcastLast => "sub_group_broadcast(x, size - 1)".into(),
            Self::ThroughMemory => {
                return through_memory("sub_group_barrier", "item - lane + (lane + 1) % size");
            }
            Self::AcrossBarrier => {
                return format!(
                    "barrier(CLK_LOCAL_MEM_FENCE); {}",
                    through_memory("barrier", "(item + 1) % items")
                );
            }
            Self::WorkGroup(kind, (name, ..)) => format!(
                "work_group_{}_{name}(x); real += work_group_{0}_add(real) / 256",
                KINDS[kind]
            ),
        };
        format!("x = {value};")
    }
}

fn through_memory(barrier: &str, neighbour: &str) -> String {
    format!(
        "cells[item] = x; {barrier}(CLK_LOCAL_MEM_FENCE); x = cells[{neighbour}]; {barrier}(CLK_LOCAL_MEM_FENCE);"
    )
}

impl Control {
    fn source(self) -> String {
        match self {
            Self::Variable(number) => format!("(v{number} >> 3 & 3)"),
            Self::Lane => "(lane & 3)".into(),
            Self::SubGroup => "(get_sub_group_id() & 3)".into(),
        }
    }
}

fn source_of(block: &[Statement]) -> String {
    let statement = |each: &Statement| match each {
        Statement::Mix { to, from, call } => format!(
            "{{ uint x = v{from}; {} v{to} = v{to} * 5 + x; }}\n",
            call.source()
        ),
        Statement::If(control, yes, no) => format!(
            "if ({}) {{\n{}}} else {{\n{}}}\n",
            control.source(),
            source_of(yes),
            source_of(no)
        ),
        Statement::Repeat(control, body) => format!(
            "for (uint left = {}; left; left--) {{\n{}}}\n",
            control.source(),
            source_of(body)
        ),
    };
    block.iter().map(statement).collect()
}

impl Program {
    /// For sub-groups of `size`. Unless it `exchanges` values, it only asks about their ids.
    pub fn new(random: &mut Random, size: u32, exchanges: bool) -> Self {
        let mut generator = Generator {
            random,
            size,
            exchanges,
        };
        let mut statements = generator.block(6, 2, Together::WorkGroup);
        let call = if exchanges { Call::Ballot } else { Call::Lane };
        statements.push(Statement::Mix {
            to: 1,
            from: 0,
            call,
        });
        Self(statements)
    }

    /// `requirement` stands before the kernel.
    pub fn source(&self, requirement: &str) -> String {
        let (prelude, body) = (
            PRELUDE.replace("REQUIREMENT", requirement),
            source_of(&self.0),
        );
        format!(
            "{prelude}{body}vstore4((uint4)(v0, v1, v2, v3), 0, out); out[4] = as_uint(real);\n}}"
        )
    }

    /// The final variables of one group's work-items, which have these global linear ids and local ids.
    pub fn run(&self, ids: &[(u32, [u32; 3])], size: u32) -> Vec<[u32; VARIABLES]> {
        let start = |(&(global, [x, y, z]), item): (&(u32, [u32; 3]), u32)| {
            [
                global.wrapping_mul(2654435761),
                item % size,
                item / size,
                x + 7 * y + 31 * z,
            ]
        };
        let mut group = Group {
            variables: ids.iter().zip(0..).map(start).collect(),
            size: size as usize,
        };
        group.run(&self.0, &Vec::from_iter(0..ids.len()));
        group.variables
    }
}

struct Group {
    variables: Vec<[u32; VARIABLES]>,
    size: usize,
}

impl Group {
    fn control(&self, control: Control, item: usize) -> usize {
        3 & match control {
            Control::Variable(number) => self.variables[item][number] as usize >> 3,
            Control::Lane => item % self.size,
            Control::SubGroup => item / self.size,
        }
    }

    /// Runs the `active` work-items in step.
    fn run(&mut self, block: &[Statement], active: &[usize]) {
        for statement in block {
            match statement {
                &Statement::Mix { to, from, call } => {
                    let results = Vec::from_iter(
                        active
                            .iter()
                            .map(|&item| self.call(call, from, item, active)),
                    );
                    for (&item, result) in active.iter().zip(results) {
                        let variable = &mut self.variables[item][to];
                        *variable = variable.wrapping_mul(5).wrapping_add(result);
                    }
                }
                Statement::If(control, yes, no) => {
                    let (takers, others): (Vec<_>, Vec<_>) = active
                        .iter()
                        .partition(|&&item| self.control(*control, item) != 0);
                    self.run(yes, &takers);
                    self.run(no, &others);
                }
                Statement::Repeat(control, body) => {
                    let staying = |round| {
                        Vec::from_iter(
                            active
                                .iter()
                                .copied()
                                .filter(|&item| self.control(*control, item) > round),
                        )
                    };
                    for items in [0, 1, 2].map(staying) {
                        self.run(body, &items);
                    }
                }
            }
        }
    }

    fn call(&self, call: Call, variable: usize, item: usize, active: &[usize]) -> u32 {
        let of = |item: usize| self.variables[item][variable];
        let (items, lane) = (self.variables.len(), item % self.size);
        let first = item - lane;
        let size = self.size.min(items - first);
        let peers = |size: usize| {
            active
                .iter()
                .copied()
                .filter(move |other| other / size == item / size)
        };
        let combine = |kind: usize, (_, apply, identity): Combine, size: usize| {
            let end = [items, item + 1, item][kind];
            peers(size)
                .filter(|&other| other < end)
                .map(of)
                .fold(identity, apply)
        };
        match call {
            Call::Lane => of(item).wrapping_add(lane as u32),
            Call::SubGroup => {
                of(item).wrapping_add((item / self.size * size + items.div_ceil(self.size)) as u32)
            }
            Call::Ballot => {
                let voters = peers(self.size).filter(|&other| of(other) & 2 != 0);
                let bits: u64 = voters.map(|other| 1 << (other - first)).sum();
                (bits as u32).wrapping_add(((bits >> 32) as u32).wrapping_mul(3))
            }
            Call::First => {
                let elected = peers(self.size).next().unwrap();
                of(elected).wrapping_add((elected == item).into())
            }
            Call::Callee => peers(self.size).map(|other| of(other) & 3).sum(),
            Call::Active(kind, operation) | Call::Whole(kind, operation) => {
                combine(kind, operation, self.size)
            }
            Call::Clustered(operation, size) => combine(0, operation, size as usize),
            Call::Shuffle => of(first + of(item) as usize % size),
            Call::Mirror => of(first + size - 1 - lane),
            Call::BroadcastLast => of(first + size - 1),
            Call::ThroughMemory => of(first + (lane + 1) % size),
            Call::AcrossBarrier => of((item + 1) % items),
            Call::WorkGroup(kind, operation) => combine(kind, operation, items),
        }
    }
}
