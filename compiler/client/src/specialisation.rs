//! Versions of a kernel for some kind of launch.

use std::fmt::{self, Display, Formatter};

use serde::{Deserialize, Serialize};

use crate::Assumptions;

/// A version of a kernel that gives exactly the kernel's results. The default serves any launch.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Specialisation {
    /// `None` if it takes groups of any size.
    pub grouping: Option<Grouping>,
    pub assumptions: Assumptions,
    pub vectors: Vectors,
    pub effort: Effort,
}

/// A fixed group size, for grids of whole groups.
///
/// The code is launched on fewer or rearranged work-items, and works out the original ids from those.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grouping {
    /// The group size that the kernel sees.
    pub group: [u32; 3],
    /// How many of the kernel's work-items each launched one runs. It divides `group[axis]`, unless
    /// that is 1 and they belong to neighbouring groups.
    pub items: u32,
    /// The dimension along which those lie.
    pub axis: usize,
    /// The first two dimensions are launched the other way round.
    pub swaps_axes: bool,
}

/// How a CPU's vectors hold work-items. The default leaves it to the compiler.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Vectors {
    pub lanes: Lanes,
    /// The dimension that they run along. If the kernel uses its groups, 1 needs groups one wide.
    /// If it needs lockstep, 0 needs sub-groups that lie in rows, and with none, vectors span rows.
    pub axis: Option<usize>,
}

/// The work-items in a vector: 1, or a power of two from [`Lanes::FEWEST`] to [`Lanes::MOST`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Lanes {
    /// The compiler chooses, and may choose one lane.
    AtMost(u32),
    Exactly(u32),
}

/// How much time the compiler should spend.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Effort {
    /// Little, because a launch is waiting for the code.
    #[default]
    Quick,
    /// It refuses, unless it expects a gain over the quick version.
    IfPromising,
    /// As much as the code needs.
    Full,
}

impl Lanes {
    pub const FEWEST: u32 = 4;
    pub const MOST: u32 = 64;

    /// The fewest lanes that hold a row of this many work-items.
    pub fn for_row(items: u64) -> u32 {
        (items.clamp(Self::FEWEST.into(), Self::MOST.into()) as u32).next_power_of_two()
    }
}

impl Default for Lanes {
    fn default() -> Self {
        Self::AtMost(Self::MOST)
    }
}

impl Grouping {
    /// Groups of this size, with one work-item for each that is launched.
    pub fn fixed(group: [u32; 3]) -> Self {
        Self {
            group,
            items: 1,
            axis: 0,
            swaps_axes: false,
        }
    }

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
        group.map(|extent| extent.max(1) as u32)
    }

    /// Whether the work-items that run together belong to neighbouring groups. Only a CPU can do that.
    pub fn joins_groups(&self) -> bool {
        self.group[self.axis] == 1 && self.items > 1
    }

    /// Whether each of them is a whole group. They then run in one lane.
    pub fn joins_tasks(&self) -> bool {
        self.group == [1; 3] && self.items > 1
    }

    /// Whether it can run a grid of this size.
    pub fn divides(&self, size: [u64; 3]) -> bool {
        (0..3).all(|axis| size[axis].is_multiple_of(self.group[axis].into()))
            && size[self.axis].is_multiple_of(self.items.into())
    }
}

impl Display for Grouping {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let [x, y, z] = self.group;
        write!(out, "groups of {x}x{y}x{z}")?;
        if self.items > 1 {
            let axis = ["x", "y", "z"][self.axis];
            write!(out, ", {} items along {axis} together", self.items)?;
        }
        if self.swaps_axes {
            write!(out, ", x and y swapped")?;
        }
        Ok(())
    }
}

impl Display for Specialisation {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self.grouping {
            Some(grouping) => write!(out, "{grouping}")?,
            None => write!(out, "any groups")?,
        }
        match self.vectors.lanes {
            Lanes::AtMost(_) => {}
            Lanes::Exactly(1) => write!(out, ", one lane")?,
            Lanes::Exactly(lanes) => write!(out, ", {lanes} lanes")?,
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
