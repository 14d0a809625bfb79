//! Built-in variables and clocks, which become calls of the work-item functions.

use gantry_builtins::signature::{Parameter, Scalar, Signature};
use gantry_llvm::Result;
use rspirv::spirv::{BuiltIn, Op, Scope};

use super::{Body, Outcome};
use crate::instruction::Instruction;
use crate::program::Value;
use crate::types::{INT, LONG, Type};

/// What a work-item function takes and gives.
enum Form {
    /// A `size_t` for a dimension.
    PerDimension,
    Whole(Type),
}

fn function(built_in: BuiltIn) -> Result<(&'static str, Form)> {
    let mask = || Form::Whole(INT.vector(4));
    Ok(match built_in {
        BuiltIn::GlobalInvocationId => ("get_global_id", Form::PerDimension),
        BuiltIn::LocalInvocationId => ("get_local_id", Form::PerDimension),
        BuiltIn::WorkgroupId => ("get_group_id", Form::PerDimension),
        BuiltIn::GlobalSize => ("get_global_size", Form::PerDimension),
        BuiltIn::WorkgroupSize => ("get_local_size", Form::PerDimension),
        BuiltIn::EnqueuedWorkgroupSize => ("get_enqueued_local_size", Form::PerDimension),
        BuiltIn::NumWorkgroups => ("get_num_groups", Form::PerDimension),
        BuiltIn::GlobalOffset => ("get_global_offset", Form::PerDimension),
        BuiltIn::GlobalLinearId => ("get_global_linear_id", Form::Whole(LONG)),
        BuiltIn::LocalInvocationIndex => ("get_local_linear_id", Form::Whole(LONG)),
        BuiltIn::WorkDim => ("get_work_dim", Form::Whole(INT)),
        BuiltIn::SubgroupSize => ("get_sub_group_size", Form::Whole(INT)),
        BuiltIn::SubgroupMaxSize => ("get_max_sub_group_size", Form::Whole(INT)),
        BuiltIn::NumSubgroups => ("get_num_sub_groups", Form::Whole(INT)),
        BuiltIn::NumEnqueuedSubgroups => ("get_enqueued_num_sub_groups", Form::Whole(INT)),
        BuiltIn::SubgroupId => ("get_sub_group_id", Form::Whole(INT)),
        BuiltIn::SubgroupLocalInvocationId => ("get_sub_group_local_id", Form::Whole(INT)),
        BuiltIn::SubgroupEqMask => ("get_sub_group_eq_mask", mask()),
        BuiltIn::SubgroupGeMask => ("get_sub_group_ge_mask", mask()),
        BuiltIn::SubgroupGtMask => ("get_sub_group_gt_mask", mask()),
        BuiltIn::SubgroupLeMask => ("get_sub_group_le_mask", mask()),
        BuiltIn::SubgroupLtMask => ("get_sub_group_lt_mask", mask()),
        other => refuse!("the built-in variable {other:?} is not for kernels"),
    })
}

impl<'m> Body<'_, 'm> {
    pub(super) fn clock(&mut self, instruction: &Instruction<'m>, ty: &Type) -> Outcome {
        if instruction.op != Op::ReadClockKHR {
            return Ok(None);
        }
        let name = match self.scope(instruction.word(0)?) {
            Some(Scope::Device) => "clock_read_device",
            Some(Scope::Workgroup) => "clock_read_work_group",
            Some(Scope::Subgroup) => "clock_read_sub_group",
            _ => refuse!("its scope is no device, work-group or sub-group"),
        };
        let ticks = self.built_in(name, false, &LONG, &[])?;
        Ok(Some(self.cast("bitcast", ticks, ty)))
    }

    /// A private copy of the variable, so that any use of its address works. Passes remove it.
    pub(super) fn built_in_variable(&mut self, built_in: BuiltIn, pointer: Type) -> Result<Value> {
        let ty = self.program.pointee(&pointer)?;
        let value = match function(built_in)? {
            (name, Form::Whole(result)) => {
                let value = self.query(name, &result, &[]);
                self.resize(value, &ty, false)
            }
            (name, Form::PerDimension) => {
                let mut along = |dimension| {
                    let value = self.query(name, &LONG, &[Value::new(INT, dimension)]);
                    self.resize(value, ty.scalar(), false)
                };
                let values = (0..ty.lanes()).map(&mut along).collect();
                self.assemble(&ty, values)
            }
        };
        let private = Type::Pointer {
            space: 0,
            pointee: 0,
        };
        let variable = self.emit(&private, format!("alloca {ty}"));
        self.statement(format!("store {value}, {variable}"));
        match pointer {
            // Early translators put these among the constants, where they should be inputs.
            Type::Pointer { pointee, .. } => {
                let pointer = Type::Pointer { space: 0, pointee };
                Ok(Value::new(pointer, variable.text))
            }
            _ => refuse!("the built-in variable {built_in:?} is no pointer"),
        }
    }

    fn query(&mut self, name: &str, result: &Type, arguments: &[Value]) -> Value {
        let signature = Signature {
            name: name.to_owned(),
            parameters: vec![Parameter::Scalar(Scalar::UInt); arguments.len()],
        };
        self.call(
            &signature.mangle(),
            result,
            arguments,
            "willreturn memory(none)",
        )
    }
}
