//! Versions of a kernel for one shape of launch.

use serde::{Deserialize, Serialize};

use crate::Assumptions;

/// A version of a kernel that gives exactly the kernel's results, for grids of whole groups.
///
/// It is launched on fewer or rearranged work-items, and works out the original ids from those.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Specialisation {
    /// The group size that the kernel sees.
    pub group: [u32; 3],
    /// How many of the kernel's work-items each launched one runs. It divides `group[axis]`.
    pub items: u32,
    /// The dimension along which those lie.
    pub axis: usize,
    /// The first two dimensions are launched the other way round.
    pub swaps_axes: bool,
    pub assumptions: Assumptions,
    /// It is wanted even if the compiler expects no gain.
    pub is_forced: bool,
}

impl Specialisation {
    /// The dimension of the launch that stands for the kernel's dimension `axis`.
    pub fn launched_axis(&self, axis: usize) -> usize {
        match axis {
            0 | 1 if self.swaps_axes => 1 - axis,
            _ => axis,
        }
    }

    /// The extents to launch in place of a grid's or a group's.
    pub fn launched(&self, mut extents: [u64; 3]) -> [u64; 3] {
        extents[self.axis] /= u64::from(self.items);
        [0, 1, 2].map(|axis| extents[self.launched_axis(axis)])
    }

    pub fn launched_group(&self) -> [u32; 3] {
        let group = self.launched(self.group.map(u64::from));
        group.map(|extent| extent as u32)
    }

    /// Whether it can run a grid of this size.
    pub fn divides(&self, size: [u64; 3]) -> bool {
        (0..3).all(|axis| size[axis].is_multiple_of(self.group[axis].into()))
    }
}

impl std::fmt::Display for Specialisation {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let [x, y, z] = self.group;
        write!(out, "groups of {x}x{y}x{z}")?;
        if self.items > 1 {
            let axis = ["x", "y", "z"][self.axis];
            write!(out, ", {} items along {axis} together", self.items)?;
        }
        if self.swaps_axes {
            write!(out, ", x and y swapped")?;
        }
        for known in &self.assumptions.constants {
            write!(out, ", argument {} = {}", known.argument, known.value)?;
        }
        if self.assumptions.has_separate_buffers {
            write!(out, ", separate buffers")?;
        }
        Ok(())
    }
}
