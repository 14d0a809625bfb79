//! Builds the vector overloads of a function from its scalar one.
//!
//! Every target works on one lane of a vector at a time, so this costs nothing at run time, and
//! the library needs to hold each function only once.

use gantry_llvm::{Builder, Function, Linkage, Module, Type, Value};

use crate::signature::{Parameter, Scalar, Signature};

/// Gives `function` a body that calls `scalar` for each lane. It stays undefined if its type is
/// not what its name implies.
pub fn define<'c>(
    module: &Module<'c>,
    function: Function<'c>,
    signature: &Signature,
    scalar: Function<'c>,
) {
    let result_type = function.signature().return_type();
    if !matches_lane_by_lane(function.signature(), scalar.signature()) {
        return;
    }
    let context = module.context();
    let builder = Builder::new(context);
    builder.position_at_end(function.append_block());
    function.set_linkage(Linkage::LLVMLinkOnceODRLinkage);

    let parameters = function.parameters();
    let outputs: Vec<Option<Output<'c>>> = (signature.parameters.iter().zip(&parameters))
        .map(|(declared, &pointer)| Output::new(&builder, declared, pointer, result_type))
        .collect();
    let mut result = result_type.poison();
    for lane in 0..lane_count(result_type) {
        let lane = context.int_type(32).const_int(lane as i64);
        let argument = |(&parameter, output): (&Value<'c>, &Option<Output<'c>>)| match output {
            Some(output) => output.slot,
            None if parameter.ty().is_vector() => builder.extract_element(parameter, lane),
            None => parameter,
        };
        let arguments: Vec<_> = parameters.iter().zip(&outputs).map(argument).collect();
        let value = builder.call(scalar, &arguments);
        for output in outputs.iter().flatten() {
            output.copy_to(&builder, lane);
        }
        result = if result_type.is_vector() {
            let value = as_element(&builder, value, result_type.element(), &signature.name);
            builder.insert_element(result, value, lane)
        } else {
            value
        };
    }
    builder.ret(Some(result));
}

/// A pointer through which a second result is returned.
struct Output<'c> {
    ty: Type<'c>,
    slot: Value<'c>,
    destination: Value<'c>,
}

impl<'c> Output<'c> {
    fn new(
        builder: &Builder<'c>,
        declared: &Parameter,
        destination: Value<'c>,
        result_type: Type<'c>,
    ) -> Option<Self> {
        let Parameter::Pointer(pointee) = declared else {
            return None;
        };
        let ty = match pointee.ty {
            Parameter::Scalar(Scalar::Int) | Parameter::Vector(Scalar::Int, _) => {
                builder.context().int_type(32)
            }
            _ => result_type.scalar(),
        };
        Some(Self {
            ty,
            slot: builder.alloca(ty),
            destination,
        })
    }

    fn copy_to(&self, builder: &Builder<'c>, lane: Value<'c>) {
        let address = builder.gep_in_bounds(self.ty, self.destination, &[lane]);
        builder.store(builder.load(self.ty, self.slot), address);
    }
}

/// A relational function's "true" is 1 for a scalar, and all ones in a vector's lane.
fn as_element<'c>(
    builder: &Builder<'c>,
    value: Value<'c>,
    element: Type<'c>,
    name: &str,
) -> Value<'c> {
    if !name.starts_with("is") && name != "signbit" {
        return value;
    }
    builder.sub(element.zero(), builder.int_cast(value, element, true))
}

fn lane_count(ty: Type<'_>) -> u64 {
    if ty.is_vector() {
        ty.element_count()
    } else {
        1
    }
}

fn matches_lane_by_lane<'c>(wide: Type<'c>, scalar: Type<'c>) -> bool {
    let lanes = lane_count(wide.return_type());
    let (wide_types, scalar_types) = (wide.parameter_types(), scalar.parameter_types());
    let agrees = |(wide, scalar): (&Type<'c>, &Type<'c>)| {
        let same = wide.scalar() == *scalar || (wide.is_pointer() && scalar.is_pointer());
        same && (!wide.is_vector() || wide.element_count() == lanes)
    };
    !wide.return_type().is_void()
        && wide_types.len() == scalar_types.len()
        && wide_types.iter().zip(&scalar_types).all(agrees)
}
