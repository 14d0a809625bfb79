//! Objects for the host's processor.

use gantry_builtins::LibraryVariant;
use gantry_compiler::{Executable, Generated, KernelInfo, Specialisation, Target};
use gantry_llvm::{Context, Module, Result};
use gantry_portable::debug::Detail;

use super::{Backend, How};

pub struct Cpu {
    intrinsic_prefix: &'static str,
}

pub const X86: Cpu = Cpu {
    intrinsic_prefix: "llvm.x86.",
};
pub const AARCH64: Cpu = Cpu {
    intrinsic_prefix: "llvm.aarch64.",
};

impl Backend for Cpu {
    fn library(&self, _target: &Target) -> LibraryVariant {
        LibraryVariant::Cpu
    }

    fn intrinsic_prefix(&self) -> Option<&'static str> {
        Some(self.intrinsic_prefix)
    }

    fn debug_detail(&self) -> Detail {
        Detail::Variables
    }

    fn compile(&self, module: Module<'_>, how: How<'_>, executable: &mut Executable) -> Result<()> {
        let options = options(how.target, how.optimise, None);
        executable.intermediate = how.intermediate(&module);
        if how.in_stages && gantry_cpu::is_sure_to_compile(&module, &options) {
            return Ok(());
        }
        let compiled = gantry_cpu::compile(module, &executable.kernels, &options)?;
        executable.remarks = compiled.remarks.iter().map(ToString::to_string).collect();
        executable.image = compiled.object;
        Ok(())
    }

    fn generate(
        &self,
        context: &Context,
        intermediate: &[u8],
        kernel: &KernelInfo,
        wanted: &Specialisation,
        target: &Target,
    ) -> Result<Generated> {
        let module = Module::parse_function(context, intermediate, &kernel.name)?;
        let options = options(target, true, Some(wanted));
        let compiled = gantry_cpu::compile(module, std::slice::from_ref(kernel), &options)?;
        let remark = &compiled.remarks[0];
        Ok(Generated {
            promising_lanes: remark.promising_lanes,
            remark: Some(match &remark.obstacle {
                Some(obstacle) => format!("one lane: {obstacle}"),
                None => format!("{} lanes", remark.lanes),
            }),
            image: compiled.object,
            ..Generated::default()
        })
    }
}

fn options<'a>(
    target: &'a Target,
    optimise: bool,
    specialisation: Option<&'a Specialisation>,
) -> gantry_cpu::Options<'a> {
    gantry_cpu::Options {
        architecture: &target.architecture,
        features: &target.features,
        optimise,
        as_assembly: target.as_assembly,
        specialisation,
    }
}
