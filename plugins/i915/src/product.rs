//! What a PCI device id says about a GPU.

use std::ops::RangeInclusive;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Generation {
    Nine,
    Eleven,
    /// Without the discrete parts, whose memory and commands differ.
    Twelve,
}

/// A product that the plugin can program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Design {
    /// Its name for Intel's compiler.
    pub(crate) architecture: &'static str,
    pub(crate) generation: Generation,
    pub(crate) threads_per_unit: u32,
    pub(crate) has_long_atomics: bool,
    pub(crate) workaround: Option<Workaround>,
}

/// What Intel's driver does on some products of a generation, and not on the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Workaround {
    /// The L3 cache keeps room for local memory, even for a kernel that uses none.
    AlwaysReserveLocalMemory,
    /// The compute mode and the base addresses are set while the 3D pipeline is selected.
    SetStateIn3d,
    /// A stall comes before the pipeline is selected, and before the tag is written.
    ExtraStalls,
    /// Selecting the pipeline also turns its systolic mode off.
    ClearSystolicMode,
}

pub(crate) struct Product {
    pub(crate) name: &'static str,
    /// Or why it cannot be used.
    pub(crate) design: Result<Design, &'static str>,
}

const NO_COMPILER: Result<Design, &str> =
    Err("Intel's compiler supports no GPU before the eighth generation");
const TOO_OLD: Result<Design, &str> = Err("the eighth generation is not supported");
const TOO_NEW: Result<Design, &str> = Err("discrete GPUs, and DG2 and later, are not supported");
const UNKNOWN: Result<Design, &str> =
    Err("it is none of the GPUs that this plugin supports, Skylake to Raptor Lake");

const fn core(
    architecture: &'static str,
    generation: Generation,
    workaround: Option<Workaround>,
) -> Design {
    Design {
        architecture,
        generation,
        threads_per_unit: 7,
        has_long_atomics: true,
        workaround,
    }
}

const fn atom(
    architecture: &'static str,
    generation: Generation,
    workaround: Option<Workaround>,
) -> Design {
    Design {
        threads_per_unit: if matches!(generation, Generation::Nine) {
            6
        } else {
            7
        },
        has_long_atomics: false,
        ..core(architecture, generation, workaround)
    }
}

type Row = (
    &'static [RangeInclusive<u32>],
    &'static str,
    Result<Design, &'static str>,
);

/// The ranges span the ids in the kernel's `i915_pciids.h`.
#[rustfmt::skip]
const PRODUCTS: &[Row] = {
    use Generation::*;
    use Workaround::*;
    &[
        (&[0x0102..=0x0126], "Sandy Bridge", NO_COMPILER),
        (&[0x0152..=0x016a], "Ivy Bridge", NO_COMPILER),
        (&[0x0402..=0x042e, 0x0a02..=0x0a2e, 0x0c02..=0x0c2e, 0x0d02..=0x0d2e], "Haswell", NO_COMPILER),
        (&[0x0f30..=0x0f33], "Bay Trail", NO_COMPILER),
        (&[0x1602..=0x163e], "Broadwell", TOO_OLD),
        (&[0x22b0..=0x22b3], "Cherry Trail", TOO_OLD),
        (&[0x1902..=0x193d], "Skylake", Ok(core("skl", Nine, None))),
        (&[0x0a84..=0x0a84, 0x1a84..=0x1a85, 0x5a84..=0x5a85], "Apollo Lake", Ok(atom("bxt", Nine, None))),
        (&[0x3184..=0x3185], "Gemini Lake", Ok(atom("glk", Nine, Some(AlwaysReserveLocalMemory)))),
        (&[0x5902..=0x593b, 0x87c0..=0x87c0], "Kaby Lake", Ok(core("kbl", Nine, Some(AlwaysReserveLocalMemory)))),
        (&[0x3e90..=0x3ea9, 0x87ca..=0x87ca], "Coffee Lake", Ok(core("cfl", Nine, Some(AlwaysReserveLocalMemory)))),
        (&[0x9b21..=0x9bf6], "Comet Lake", Ok(core("cfl", Nine, Some(AlwaysReserveLocalMemory)))),
        (&[0x8a50..=0x8a71], "Ice Lake", Ok(core("icllp", Eleven, None))),
        (&[0x4541..=0x4571], "Elkhart Lake", Ok(atom("ehl", Eleven, None))),
        (&[0x4e51..=0x4e71], "Jasper Lake", Ok(atom("ehl", Eleven, None))),
        (&[0x9a40..=0x9af8], "Tiger Lake", Ok(core("tgllp", Twelve, Some(SetStateIn3d)))),
        (&[0x4c80..=0x4c9a], "Rocket Lake", Ok(core("rkl", Twelve, Some(SetStateIn3d)))),
        (&[0x4680..=0x4693], "Alder Lake S", Ok(core("adl-s", Twelve, None))),
        (&[0x4626..=0x462a, 0x46a0..=0x46c3], "Alder Lake P", Ok(core("adl-p", Twelve, Some(ClearSystolicMode)))),
        (&[0x46d0..=0x46d4], "Alder Lake N", Ok(core("adl-n", Twelve, Some(ExtraStalls)))),
        (&[0xa780..=0xa78b], "Raptor Lake S", Ok(core("adl-s", Twelve, None))),
        (&[0xa720..=0xa721, 0xa7a0..=0xa7ad], "Raptor Lake P", Ok(core("adl-p", Twelve, Some(ClearSystolicMode)))),
        (&[0x4905..=0x4909], "DG1", TOO_NEW),
        (&[0x5690..=0x56c2], "DG2", TOO_NEW),
        (&[0x7d40..=0x7dd5], "Meteor Lake or Arrow Lake", TOO_NEW),
        (&[0x6420..=0x64b0], "Lunar Lake", TOO_NEW),
        (&[0xe202..=0xe212], "Battlemage", TOO_NEW),
    ]
};

impl Product {
    pub(crate) fn of(pci_id: u32) -> Self {
        let has_it = |(ids, ..): &&Row| ids.iter().any(|range| range.contains(&pci_id));
        let row = PRODUCTS.iter().find(has_it);
        let (name, design) = row.map_or(("GPU", UNKNOWN), |&(_, name, design)| (name, design));
        Self { name, design }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_id_belongs_to_two_products() {
        let mut ranges: Vec<_> = PRODUCTS.iter().flat_map(|(ids, ..)| ids.iter()).collect();
        ranges.sort_by_key(|range| range.start());
        for pair in ranges.windows(2) {
            assert!(pair[0].end() < pair[1].start(), "{pair:x?}");
        }
    }
}
