//! The instruction set to compile for.

use crate::Options;
use crate::architecture::Architecture;
use gantry_compiler::{Effort, Lanes, Specialisation};
use gantry_llvm::{Error, Module, OptimisationLevel, Result, TargetMachine};
use gantry_vectoriser::InstructionSet;

pub struct Processor {
    pub machine: TargetMachine,
    pub optimise: bool,
    /// The number of lanes that the user or the specialisation asked for.
    pub fixed_lanes: Option<u32>,
    pub has_users_lanes: bool,
    pub wanted: Specialisation,
    /// No other version will be made, so the code must also suit groups of one work-item.
    pub is_only_version: bool,
    pub has_fma: bool,
    pub registers: u32,
    pub instruction_set: InstructionSet,
    print_ir: bool,
}

fn parse_lanes(text: &str) -> Result<u32> {
    let is_possible = |lanes: &u32| *lanes == 1 || *lanes == Lanes::for_row((*lanes).into());
    let lanes = text.parse().ok().filter(is_possible);
    lanes.ok_or_else(|| Error(format!("lanes must be 1, 4, 8, 16, 32 or 64, not '{text}'")))
}

impl Processor {
    pub fn new(options: &Options<'_>) -> Result<Self> {
        let name = options.architecture;
        let architecture = Architecture::named(name)
            .ok_or_else(|| Error(format!("unknown architecture '{name}'")))?;
        let (mut instruction_set, mut features) =
            (architecture.instruction_set, architecture.features.to_vec());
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
        let has_users_lanes = fixed_lanes.is_some();
        let mut wanted = options.specialisation.cloned().unwrap_or_default();
        if wanted.grouping.is_some_and(|it| it.joins_tasks()) {
            wanted.vectors.lanes = Lanes::Exactly(1);
        }
        if let Lanes::Exactly(lanes) = wanted.vectors.lanes {
            if fixed_lanes.is_some_and(|fixed| fixed != lanes) {
                return Err(Error("the number of lanes is fixed".into()));
            }
            fixed_lanes = Some(parse_lanes(&lanes.to_string())?);
        }
        let level = if options.optimise {
            OptimisationLevel::LLVMCodeGenLevelDefault
        } else {
            OptimisationLevel::LLVMCodeGenLevelNone
        };
        let machine = TargetMachine::new(
            architecture.backend,
            architecture.cpu,
            &features.join(","),
            level,
        )?;
        Ok(Self {
            machine,
            optimise: options.optimise,
            fixed_lanes,
            has_users_lanes,
            wanted,
            is_only_version: options.specialisation.is_none(),
            has_fma: architecture.has_fma,
            registers: architecture.registers,
            instruction_set,
            print_ir,
        })
    }

    /// The lanes of a masked variant.
    pub fn lanes(&self) -> u32 {
        self.fixed_lanes.unwrap_or(self.instruction_set.lanes)
    }

    /// Whether a launch waits for this code, and a hot kernel can get better.
    pub fn is_hurried(&self) -> bool {
        self.wanted.effort == Effort::Quick && !self.is_only_version
    }

    /// Whether a long kernel without loops had better run one lane until it proves hot.
    pub fn may_put_off_vectors(&self) -> bool {
        self.wanted.assumptions.has_few_items && self.fixed_lanes.is_none()
    }

    /// The most lanes that the launch can fill.
    pub fn most_lanes(&self) -> u32 {
        match self.wanted.vectors.lanes {
            Lanes::AtMost(lanes) | Lanes::Exactly(lanes) => lanes,
        }
    }

    /// Prints the module to standard error, if the features ask for that.
    pub fn trace(&self, stage: &str, module: &Module<'_>) {
        if self.print_ir {
            eprintln!("; ---- {stage}\n{module}");
        }
    }
}
