//! The path for items that disagree at a guard: a loop that runs each from the start.

use gantry_llvm::{AttributePlace, Block, Builder, Function, IntPredicate, Linkage, Module};

use super::item_numbers;
use crate::ir::{copy_with_parameter, int32};

/// Adds the loop to `function`, and returns the block to enter it by.
pub fn add<'c>(module: &Module<'c>, function: Function<'c>, items: u32) -> Block<'c> {
    let context = module.context();
    let one_item = copy_with_parameter(module, function, &item_numbers(module));
    one_item.set_linkage(Linkage::LLVMInternalLinkage);
    one_item.add_attribute(
        AttributePlace::Function,
        context.attribute("alwaysinline", 0),
    );

    let builder = Builder::new(context);
    let [start, body, end] = [(); 3].map(|()| function.append_block());
    builder.position_at_end(start);
    builder.branch(body);

    builder.position_at_end(body);
    let number = builder.phi(context.int_type(32));
    builder.call(one_item, &[function.parameters(), vec![number]].concat());
    let next = builder.add(number, int32(&builder, 1));
    number.add_incoming(int32(&builder, 0), start);
    number.add_incoming(next, body);
    let has_more = builder.icmp(
        IntPredicate::LLVMIntULT,
        next,
        int32(&builder, items.into()),
    );
    let repeat = builder.branch_if(has_more, body, end);
    repeat.set_metadata("llvm.loop", context.loop_hint("llvm.loop.unroll.disable"));

    builder.position_at_end(end);
    builder.ret(None);
    start
}
