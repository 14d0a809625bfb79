//! Guards the reads and writes of images that have integer coordinates.

use gantry_compiler::checks::Action;
use gantry_llvm::{Opcode, Value};

use super::bounds::Tracer;
use super::kernel::Kernel;

/// A call of `read_imagef` or one of its kin.
pub struct PixelAccess<'c> {
    call: Value<'c>,
    action: Action,
    object: Value<'c>,
    has_sampler: bool,
    is_array: bool,
}

pub fn find<'c>(instructions: &[Value<'c>], tracer: &mut Tracer<'_, 'c>) -> Vec<PixelAccess<'c>> {
    let describe = |&call: &Value<'c>| {
        let name = call.callee()?.name();
        let action = match name
            .trim_start_matches("_Z")
            .trim_start_matches(char::is_numeric)
        {
            rest if rest.starts_with("read_image") => Action::ReadPixel,
            rest if rest.starts_with("write_image") => Action::WritePixel,
            _ => return None,
        };
        let has_sampler = name.contains("ocl_sampler");
        let is_integer = call
            .operand(1 + usize::from(has_sampler))
            .ty()
            .scalar()
            .is_int();
        (name.contains("ocl_image") && is_integer).then(|| PixelAccess {
            call,
            action,
            object: tracer.trace(call.operand(0)).object,
            has_sampler,
            is_array: name.contains("_array"),
        })
    };
    instructions.iter().filter_map(describe).collect()
}

/// A report has x and y in the halves of its offset, and z as its size.
pub fn check<'c>(kernel: &mut Kernel<'_, 'c>, accesses: Vec<PixelAccess<'c>>) {
    for access in accesses {
        let call = access.call;
        let site = kernel.site(kernel.sites.plain(call, access.action));
        kernel.guard(call, |kernel| {
            let builder = &kernel.builder;
            let [x, y, z] = position(kernel, &access);
            let sampler = if access.has_sampler {
                call.operand(1)
            } else {
                kernel.int().zero()
            };
            let passed =
                kernel.branch_unless(kernel.ask("pixel", &[call.operand(0), x, y, z, sampler]));
            let [x, y, z] = [x, y, z].map(|each| builder.int_cast(each, kernel.long(), false));
            let high_half = builder.binary(Opcode::LLVMShl, y, kernel.long().const_int(32));
            kernel.report([site, access.object, builder.or(x, high_half), z]);
            let failure = builder.block();
            builder.position_at_end(passed);
            vec![failure]
        });
    }
}

/// As (x, y, slice or layer). A sampler clamps the layer, whatever its addressing mode.
fn position<'c>(kernel: &Kernel<'_, 'c>, access: &PixelAccess<'c>) -> [Value<'c>; 3] {
    let given = access.call.operand(1 + usize::from(access.has_sampler));
    let zero = kernel.int().zero();
    if !given.ty().is_vector() {
        return [given, zero, zero];
    }
    let axis = |index| {
        kernel
            .builder
            .extract_element(given, kernel.int().const_int(index))
    };
    let layer = |index| {
        if access.has_sampler {
            zero
        } else {
            axis(index)
        }
    };
    match (given.ty().element_count(), access.is_array) {
        (2, false) => [axis(0), axis(1), zero],
        (2, true) => [axis(0), zero, layer(1)],
        (_, false) => [axis(0), axis(1), axis(2)],
        (_, true) => [axis(0), axis(1), layer(2)],
    }
}
