//! The instruction set to compile for.

use crate::Options;
use gantry_compiler::Specialisation;
use gantry_llvm::{Backend, Error, Module, OptimisationLevel, Result, TargetMachine};
use gantry_vectoriser::InstructionSet;

pub struct Processor {
    pub machine: TargetMachine,
    pub optimise: bool,
    /// The number of lanes that the user asked for.
    pub fixed_lanes: Option<u32>,
    pub specialisation: Option<Specialisation>,
    pub has_fma: bool,
    pub registers: u32,
    pub instruction_set: InstructionSet,
    print_ir: bool,
}

fn parse_lanes(text: &str) -> Result<u32> {
    let lanes = text
        .parse::<u32>()
        .ok()
        .filter(|lanes| matches!(lanes, 1 | 4 | 8 | 16 | 32 | 64));
    lanes.ok_or_else(|| Error(format!("lanes must be 1, 4, 8, 16, 32 or 64, not '{text}'")))
}

impl Processor {
    pub fn new(options: &Options<'_>) -> Result<Self> {
        let (register_lanes, registers, smallest_masked) = match options.architecture {
            "x86-64" | "x86-64-v2" => (4, 16, None),
            "x86-64-v3" => (8, 16, Some(4)),
            "x86-64-v4" => (16, 32, Some(1)),
            other => return Err(Error(format!("unknown x86-64 architecture '{other}'"))),
        };
        let mut instruction_set = InstructionSet {
            lanes: register_lanes,
            smallest_masked,
            gathers: register_lanes >= 8,
            scatters: register_lanes == 16,
            gathers_slowly: false,
            masks_freely: register_lanes == 16,
            shuffles_freely: register_lanes == 16,
        };
        // Without this, LLVM expands an AVX2 gather into a branch for each lane.
        let mut features = vec!["+fast-gather"];
        let (mut fixed_lanes, mut print_ir) = (None, false);
        for feature in options
            .features
            .split([',', ' '])
            .filter(|each| !each.is_empty())
        {
            match feature.strip_prefix("lanes=") {
                Some(lanes) => fixed_lanes = Some(parse_lanes(lanes)?),
                None if feature == "print-ir" => print_ir = true,
                None if feature == "slow-gathers" => instruction_set.gathers_slowly = true,
                None => features.push(feature),
            }
        }
        let level = if options.optimise {
            OptimisationLevel::LLVMCodeGenLevelDefault
        } else {
            OptimisationLevel::LLVMCodeGenLevelNone
        };
        let machine = TargetMachine::new(
            Backend::X86,
            options.architecture,
            &features.join(","),
            level,
        )?;
        Ok(Self {
            machine,
            optimise: options.optimise,
            fixed_lanes,
            specialisation: options.specialisation.cloned(),
            has_fma: register_lanes >= 8,
            registers,
            instruction_set,
            print_ir,
        })
    }

    /// The lanes of a masked variant.
    pub fn lanes(&self) -> u32 {
        self.fixed_lanes.unwrap_or(self.instruction_set.lanes)
    }

    /// Prints the module to standard error, if the features ask for that.
    pub fn trace(&self, stage: &str, module: &Module<'_>) {
        if self.print_ir {
            eprintln!("; ---- {stage}\n{module}");
        }
    }
}
