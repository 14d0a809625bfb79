//! The call from a checked kernel to the host's watcher.

use gantry_compiler::checks::Header;
use gantry_llvm::{AttributePlace, Builder, Linkage, Module, Value};

const CALLER: &str = "__gantry_check_on_host";

/// Whether an indirect call is that one. A program may make no other.
pub fn is_host_call(call: Value<'_>) -> bool {
    call.callee().is_none() && call.block().function().name() == CALLER
}

/// Gives a body to the function that `library/checks.cl` declares for it.
pub fn define_call(module: &Module<'_>) {
    let Some(function) = module.function(CALLER) else {
        return;
    };
    let context = module.context();
    function.set_linkage(Linkage::LLVMInternalLinkage);
    // The vectoriser then calls it for each lane in turn.
    for attribute in ["noinline", "cold"] {
        function.add_attribute(AttributePlace::Function, context.attribute(attribute, 0));
    }
    let builder = Builder::new(context);
    builder.position_at_end(function.append_block());
    let mut arguments = function.parameters();
    let header = arguments[0];
    let word = |field: Header, ty| builder.load(ty, builder.const_offset(header, 8 * field as i64));
    let watcher = word(Header::Watcher, context.pointer_type(0));
    arguments[0] = word(Header::WatcherState, context.int_type(64));
    let types: Vec<_> = arguments.iter().map(|argument| argument.ty()).collect();
    let signature = context.int_type(32).function(&types);
    builder.ret(Some(builder.call_pointer(signature, watcher, &arguments)));
}
