//! Puts the library's integer dot products on the device's instructions, which also add.

use gantry_llvm::{Builder, Module, Opcode, Value};

/// Where an intrinsic's addend stands among its arguments.
const ADDEND_POSITIONS: [(&str, usize); 4] = [
    ("llvm.nvvm.idp4a", 2),
    ("llvm.amdgcn.sdot4", 2),
    ("llvm.amdgcn.udot4", 2),
    ("llvm.amdgcn.sudot4", 4),
];

/// Replaces the calls of one of the library's products. `arguments` makes those of the intrinsic,
/// with an addend of zero, from the two words.
pub fn replace<'c>(
    module: &Module<'c>,
    product: &str,
    intrinsic: &str,
    arguments: impl Fn(Value<'c>, Value<'c>) -> Vec<Value<'c>>,
) {
    let Some(product) = module.function(product) else {
        return;
    };
    let builder = Builder::new(module.context());
    for call in product.users() {
        builder.position_before(call);
        let arguments = arguments(call.operand(0), call.operand(1));
        call.replace_all_uses_with(builder.call(module.intrinsic(intrinsic, &[]), &arguments));
        call.erase();
    }
}

/// Turns `total + dot(a, b)` into one instruction. It runs after the optimiser, which finds the sums.
pub fn absorb_sums(module: &Module<'_>) {
    let builder = Builder::new(module.context());
    let mut sums = module.instructions();
    sums.retain(|each| each.is(Opcode::LLVMAdd));
    for sum in sums {
        let found = [(1, 0), (0, 1)].into_iter().find_map(|(own, other)| {
            Some((open_chain(sum.operand(own), sum)?, sum.operand(other)))
        });
        let Some((chain, addend)) = found else {
            continue;
        };
        // The addend may be computed after the products.
        builder.position_before(sum);
        for &(product, _) in chain.iter().rev() {
            builder.move_here(product);
        }
        let (innermost, position) = chain[chain.len() - 1];
        innermost.set_operand(position, addend);
        sum.replace_all_uses_with(chain[0].0);
        sum.erase();
    }
}

/// The products that only `sum` needs, each the addend of the one before, if the last adds zero.
/// Beside each is the position of its addend.
fn open_chain<'c>(mut product: Value<'c>, sum: Value<'c>) -> Option<Vec<(Value<'c>, usize)>> {
    let mut chain = Vec::new();
    while !product.is_zero() {
        let name = product.callee()?.intrinsic_name()?;
        let mut known = ADDEND_POSITIONS.into_iter();
        let (_, position) = known.find(|(start, _)| name.starts_with(start))?;
        // A product must not move into a loop.
        if product.users().len() != 1 || product.block() != sum.block() {
            return None;
        }
        chain.push((product, position));
        product = product.operand(position);
    }
    // AMD's last argument asks for saturation, which a program's own call may do.
    let saturates = |&(product, position): &(Value<'c>, usize)| {
        (product.arguments().get(position + 1)).is_some_and(|flag| !flag.is_zero())
    };
    let is_doubled = sum.operand(0) == sum.operand(1);
    (!chain.is_empty() && !is_doubled && !chain.iter().any(saturates)).then_some(chain)
}
