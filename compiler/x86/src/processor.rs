//! The instruction set to compile for.

use crate::Options;
use gantry_llvm::{Backend, Error, OptimisationLevel, Result, TargetMachine};

pub struct Processor {
    pub machine: TargetMachine,
    pub optimise: bool,
    /// The number of lanes that the user asked for.
    pub fixed_lanes: Option<u32>,
}

fn parse_lanes(text: &str) -> Result<u32> {
    let lanes = text
        .parse::<u32>()
        .ok()
        .filter(|lanes| lanes.is_power_of_two() && *lanes <= 64);
    lanes.ok_or_else(|| {
        Error(format!(
            "lanes must be 1, 2, 4, 8, 16, 32 or 64, not '{text}'"
        ))
    })
}

impl Processor {
    pub fn new(options: &Options<'_>) -> Result<Self> {
        if !matches!(
            options.architecture,
            "x86-64" | "x86-64-v2" | "x86-64-v3" | "x86-64-v4"
        ) {
            return Err(Error(format!(
                "unknown x86-64 architecture '{}'",
                options.architecture
            )));
        }
        let mut fixed_lanes = None;
        let mut features = Vec::new();
        for feature in options
            .features
            .split([',', ' '])
            .filter(|each| !each.is_empty())
        {
            match feature.strip_prefix("lanes=") {
                Some(lanes) => fixed_lanes = Some(parse_lanes(lanes)?),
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
        })
    }
}
