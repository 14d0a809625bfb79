//! LLVM tests `any` and `all` of a vector by packing its flags into an integer. A GPU has no
//! instruction for that, but combines flags for nothing.

use gantry_llvm::{Builder, IntPredicate::*, Module, Opcode::*, Value};
use gantry_vectoriser::ir::take_apart;

pub fn combine_flags_directly(module: &Module<'_>) {
    let builder = Builder::new(module.context());
    for test in module.instructions() {
        let Some((flags, is_about_all)) = packed_test(test) else {
            continue;
        };
        builder.position_before(test);
        let opcode = if is_about_all { LLVMAnd } else { LLVMOr };
        let flags = take_apart(&builder, flags).into_iter();
        let combined = flags.reduce(|left, right| builder.binary(opcode, left, right));
        let mut result = combined.expect("a vector has elements");
        if (test.int_predicate() == LLVMIntEQ) != is_about_all {
            result = builder.not(result);
        }
        test.replace_all_uses_with(result);
        test.erase();
    }
}

/// The flags that `test` compares with all zeros or all ones, and whether it is with ones.
fn packed_test(test: Value<'_>) -> Option<(Value<'_>, bool)> {
    let is_equality = test.is(LLVMICmp) && matches!(test.int_predicate(), LLVMIntEQ | LLVMIntNE);
    let packed = is_equality.then(|| test.operand(0))?;
    let flags = packed.is(LLVMBitCast).then(|| packed.operand(0))?;
    let constant = test.operand(1).as_int().filter(|it| matches!(it, 0 | -1))?;
    (flags.ty().is_vector() && flags.ty().element().bits() == Some(1))
        .then_some((flags, constant == -1))
}
