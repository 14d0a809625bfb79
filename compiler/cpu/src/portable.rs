//! Turns a `spir64` module into one for the processor, with the same meaning.

use crate::item::Item;
use crate::local::LOCAL_SPACE;
use crate::processor::Processor;
use gantry_builtins::CPU_PREFIX;
use gantry_compiler::KernelInfo;
use gantry_llvm::{
    AttributePlace, Builder, Function, Linkage, Module, Opcode::*, Result, Value, Visibility,
    calling_convention,
};
use gantry_portable::rounding;
use gantry_vectoriser::ir::{divide_safely, intrinsic_name, is_division};

/// Attributes that describe another target, or would get in the way of ours.
const FOREIGN_ATTRIBUTES: [&str; 15] = [
    "unsafe-fp-math",
    "approx-func-fp-math",
    "no-signed-zeros-fp-math",
    "optnone",
    "optsize",
    "minsize",
    "uwtable",
    "target-cpu",
    "target-features",
    "tune-cpu",
    "frame-pointer",
    "min-legal-vector-width",
    "denormal-fp-math",
    "denormal-fp-math-f32",
    "stack-protector-buffer-size",
];

/// A buffer may be the user's memory, aligned only to its elements. x86 faults on a misaligned
/// access only if it is promised 16 bytes or more.
const TRUSTED_ALIGNMENT: u32 = 8;

/// Retargets `module`, and wraps each kernel in an item function. Nothing else stays visible.
pub fn adopt<'c>(
    module: &Module<'c>,
    kernels: &[KernelInfo],
    processor: &Processor,
) -> Result<Vec<Item<'c>>> {
    gantry_portable::debug::settle(module);
    processor.machine.adopt(module);
    for function in module.functions() {
        function.set_calling_convention(calling_convention::C);
        if !function.is_declaration() {
            make_internal(*function);
        } else if function.name().starts_with(CPU_PREFIX) {
            forget_buffer_alignment(*function, &function.parameters());
        }
    }
    for global in module.globals() {
        if global.name().starts_with("llvm.") {
            global.erase();
        } else if global.ty().address_space() == Some(LOCAL_SPACE) {
            // Other work-items write it, so LLVM must not think that it sees every use.
            global.set_linkage(Linkage::LLVMExternalLinkage);
        } else if !global.is_declaration() {
            make_internal(global);
        }
    }
    let wrap = |info: &KernelInfo| {
        let kernel = module.function(&info.name);
        let mut known = processor.wanted.assumptions.constants.clone();
        // Integers are put in later, when their gain can be weighed.
        known.retain(|each| !info.arguments[each.argument].is_integer);
        Item::wrap(
            module,
            kernel.expect("a described kernel exists"),
            info,
            &known,
        )
    };
    let items = kernels.iter().map(wrap).collect();
    module.run_passes("globaldce", None)?;
    let builder = Builder::new(module.context());
    for function in module
        .functions()
        .into_iter()
        .filter(|each| !each.is_declaration())
    {
        adopt_function(&builder, function);
    }
    decide_fusion(module, processor);
    Ok(items)
}

/// LLVM folds `llvm.fmuladd` of constants with other rounding than the processor's, so results
/// would depend on what a specialisation happens to know.
fn decide_fusion(module: &Module<'_>, processor: &Processor) {
    let builder = Builder::new(module.context());
    for call in module.instructions() {
        if intrinsic_name(call).is_none_or(|name| name != "llvm.fmuladd") {
            continue;
        }
        builder.position_before(call);
        let result = if processor.has_fma && call.ty().scalar().bits() >= Some(32) {
            builder.call(
                module.intrinsic("llvm.fma", &[call.ty()]),
                &call.arguments(),
            )
        } else {
            let product = builder.binary(LLVMFMul, call.operand(0), call.operand(1));
            builder.binary(LLVMFAdd, product, call.operand(2))
        };
        result.add_fast_math_flags(call.fast_math_flags());
        call.replace_all_uses_with(result);
        call.erase();
    }
    // Relaxed math is settled here too, so that every version of a kernel rounds alike.
    for function in module.functions() {
        rounding::share_reciprocals(module, function);
        rounding::decide(module, function, processor.has_fma);
    }
}

fn make_internal(global: Value<'_>) {
    global.set_visibility(Visibility::LLVMDefaultVisibility);
    global.set_linkage(Linkage::LLVMInternalLinkage);
}

fn adopt_function<'c>(builder: &Builder<'c>, function: Function<'c>) {
    for name in FOREIGN_ATTRIBUTES {
        function.remove_attribute(AttributePlace::Function, name);
    }
    forget_buffer_alignment(*function, &function.parameters());
    for instruction in function.instructions() {
        if instruction.is_call() {
            instruction.set_calling_convention(calling_convention::C);
            forget_buffer_alignment(instruction, &instruction.arguments());
            if intrinsic_name(instruction).is_some_and(|name| name == "llvm.assume") {
                instruction.erase();
            }
        } else if instruction.is_any(&[LLVMLoad, LLVMStore]) && !instruction.is_atomic() {
            if is_in_buffer(instruction.operand(instruction.operand_count() - 1)) {
                instruction.set_alignment(instruction.alignment().min(TRUSTED_ALIGNMENT));
            }
        } else if is_division(instruction) {
            let (dividend, divisor) = (instruction.operand(0), instruction.operand(1));
            if divisor
                .as_int()
                .is_none_or(|constant| constant == 0 || constant == -1)
            {
                builder.position_before(instruction);
                let opcode = instruction.opcode().expect("an instruction");
                instruction
                    .replace_all_uses_with(divide_safely(builder, opcode, dividend, divisor));
                instruction.erase();
            }
        }
    }
}

fn is_in_buffer(pointer: Value<'_>) -> bool {
    pointer.ty().address_space().is_some_and(|space| space != 0)
}

fn forget_buffer_alignment<'c>(holder: Value<'c>, parameters: &[Value<'c>]) {
    for (index, &parameter) in parameters.iter().enumerate() {
        let place = AttributePlace::Parameter(index);
        let alignment = holder.parameter_alignment(index);
        if is_in_buffer(parameter) && alignment.is_some_and(|each| each > TRUSTED_ALIGNMENT.into())
        {
            holder.remove_attribute(place, "align");
        }
        // Passing an uninitialised variable must not make the call unreachable.
        holder.remove_attribute(place, "noundef");
    }
}
