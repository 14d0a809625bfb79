//! Hides zero divisors from the optimiser.
//!
//! In OpenCL C, dividing by zero gives some value. LLVM would instead delete the path that leads
//! there, with its stores. A GPU's division never traps, so the guards go once the optimiser is done.

use gantry_llvm::{Builder, Function, IntPredicate, Linkage, Module, Opcode::*, Result, Value};
use gantry_portable::space;
use gantry_vectoriser::ir::is_division;

/// A constant that says whether zero divisors are replaced. It has no value until the guards go.
const IS_GUARDED: &str = "gantry.is_guarded";

/// How far [`is_never_known_zero`] looks.
const MAX_DEPTH: u32 = 6;

/// Runs on the prepared program, before inlining.
pub fn add_guards(module: &Module<'_>) {
    let context = module.context();
    let builder = Builder::new(context);
    for division in module.instructions() {
        if !is_division(division) || is_never_known_zero(division.operand(1), MAX_DEPTH) {
            continue;
        }
        let flag = module.global(IS_GUARDED).unwrap_or_else(|| {
            let flag = module.add_global(IS_GUARDED, context.int_type(1), space::GLOBAL);
            flag.set_read_only(true);
            flag
        });
        let (divisor, ty) = (division.operand(1), division.ty());
        builder.position_before(division);
        let is_zero = builder.icmp(IntPredicate::LLVMIntEQ, divisor, ty.zero());
        let guarded = builder.select(is_zero, ty.const_int(1), divisor);
        let is_guarded = builder.load(flag.value_type(), flag);
        division.set_operand(1, builder.select(is_guarded, guarded, divisor));
    }
}

/// Whether a divisor is another constant, a kernel's argument or a size of the launch. These stay
/// bare, since a guard also hides that `x / d * d` is `x - x % d`.
fn is_never_known_zero<'c>(divisor: Value<'c>, depth: u32) -> bool {
    let holds_for = |value| depth > 0 && is_never_known_zero(value, depth - 1);
    if let Some(function) = divisor.parameter_owner() {
        let index = function.parameters().iter().position(|&it| it == divisor);
        let passes_one = |call: Value<'c>| {
            call.callee() == Some(function) && index.is_some_and(|it| holds_for(call.operand(it)))
        };
        return function.users().into_iter().all(passes_one);
    }
    divisor.as_int().is_some_and(|number| number != 0)
        || (divisor.is_any(&[LLVMSExt, LLVMZExt, LLVMTrunc]) && holds_for(divisor.operand(0)))
        || divisor.callee().is_some_and(is_work_item_function)
}

fn is_work_item_function(function: Function<'_>) -> bool {
    function.intrinsic_name().is_none() && function.is_declaration()
}

pub fn remove_guards(module: &Module<'_>) -> Result<()> {
    let Some(flag) = module.global(IS_GUARDED) else {
        return Ok(());
    };
    flag.set_initialiser(flag.value_type().zero());
    flag.set_linkage(Linkage::LLVMInternalLinkage);
    module.run_passes("function(early-cse,dce),globaldce", None)
}
