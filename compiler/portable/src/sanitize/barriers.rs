//! Finds barriers that only some work-items of a group reach.
//!
//! Each work-item counts its arrivals at each barrier, and compares the counts with its group's when it
//! ends. So the barriers themselves stay as they are.

use gantry_builtins::BARRIER;
use gantry_compiler::checks::{Action, Site, object};
use gantry_llvm::{Function, Module, Opcode::LLVMRet, Value};

use super::kernel::Kernel;
use super::uniform;
use crate::inlining::transitive_users;
use crate::stop;

pub struct Barriers<'c> {
    /// The calls that wait for the group, each with whether only some work-items may make it.
    of_group: Vec<(Value<'c>, bool)>,
    of_sub_group: Vec<Value<'c>>,
}

pub fn find<'c>(module: &Module<'c>, kernel: Function<'c>) -> Barriers<'c> {
    let barrier = module.function(BARRIER);
    let mut waiting = transitive_users(Vec::from_iter(barrier.map(|it| *it)));
    waiting.extend(barrier);
    let calls_to = |is_wanted: &dyn Fn(Function<'c>) -> bool| {
        let mut calls = kernel.instructions();
        calls.retain(|call| call.callee().is_some_and(is_wanted));
        calls
    };
    let calls = calls_to(&|callee| waiting.contains(&callee));
    let divergent = if calls.is_empty() {
        Default::default()
    } else {
        uniform::divergent_blocks(kernel)
    };
    Barriers {
        of_group: calls
            .into_iter()
            .map(|call| (call, divergent.contains(&call.block())))
            .collect(),
        of_sub_group: calls_to(&|callee| callee.name().contains("sub_group_barrier")),
    }
}

pub fn check<'c>(kernel: &mut Kernel<'_, 'c>, barriers: &Barriers<'c>) {
    let mut counts = Vec::new();
    for &(call, is_doubtful) in &barriers.of_group {
        kernel.builder.position_before(call);
        increment(kernel, kernel.epoch);
        if is_doubtful {
            let count = kernel.add_variable(kernel.int());
            increment(kernel, count);
            counts.push((
                kernel.site(kernel.sites.plain(call, Action::Barrier)),
                count,
            ));
        }
    }
    if !counts.is_empty() {
        compare_at_exits(kernel, &counts);
        kernel.checks.doubtful_barriers = counts.len() as u32;
        stop::expect(kernel.module, kernel.function);
    }
    if kernel.is_watched {
        barriers
            .of_sub_group
            .iter()
            .for_each(|&call| show_to_host(kernel, call));
    }
}

fn increment<'c>(kernel: &Kernel<'_, 'c>, variable: Value<'c>) {
    let (builder, int) = (&kernel.builder, kernel.int());
    builder.store(
        builder.add(builder.load(int, variable), int.const_int(1)),
        variable,
    );
}

fn compare_at_exits<'c>(kernel: &Kernel<'_, 'c>, counts: &[(Value<'c>, Value<'c>)]) {
    let (builder, int) = (&kernel.builder, kernel.int());
    let total = int.const_int(counts.len() as i64);
    for exit in kernel
        .function
        .instructions()
        .into_iter()
        .filter(|each| each.is(LLVMRet))
    {
        builder.position_before(exit);
        for (index, &(site, count)) in counts.iter().enumerate() {
            let (index, count) = (int.const_int(index as i64), builder.load(int, count));
            kernel.tell(
                "arrivals",
                &[kernel.context, site, index, total, count, kernel.item],
            );
        }
    }
}

fn show_to_host<'c>(kernel: &mut Kernel<'_, 'c>, call: Value<'c>) {
    let site = kernel.site(Site {
        acquires: true,
        releases: true,
        ..kernel.sites.plain(call, Action::SubGroupBarrier)
    });
    let (int, nothing) = (kernel.int(), kernel.long().zero());
    let object = int.const_int((object::TRUSTED as i32).into());
    kernel.builder.position_before(call);
    kernel.watch(
        int.const_int(1),
        [site, object, nothing, nothing, int.zero()],
    );
}
