//! The shape of a launch, and the choice of a group size.

use std::fmt;

use gantry_abi::{GANTRY_CAN_RUN_PARTIAL_GROUPS, GantryGrid};

use crate::{Device, Error, ErrorKind, KernelLimits, Result};

/// The work-items of a launch. In unused dimensions, sizes are 1 and offsets 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    /// From 1 to 3.
    pub dimensions: u32,
    /// The id of the first work-item.
    pub offset: [u64; 3],
    /// The number of work-items. If any is zero, nothing runs.
    pub size: [u64; 3],
    /// The size of a full group.
    pub group: [u32; 3],
}

impl fmt::Display for Grid {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [size, group] = [self.size, self.group.map(u64::from)].map(|extents| {
            let used = extents.iter().take(self.dimensions as usize);
            Vec::from_iter(used.map(u64::to_string)).join("x")
        });
        write!(out, "{size} in groups of {group}")
    }
}

impl Grid {
    /// `groups` groups of `group` work-items, in one dimension.
    pub fn linear(groups: u64, group: u32) -> Self {
        Self {
            dimensions: 1,
            offset: [0; 3],
            size: [groups.saturating_mul(group.into()), 1, 1],
            group: [group, 1, 1],
        }
    }

    fn check(&self, device: Device, name: &str, limit: u32) -> Result<()> {
        let (info, group) = (device.info(), self.group);
        let refuse = |kind, rule: String| Err(Error::new(kind, format!("kernel {name}: {rule}")));
        if !(1..=3).contains(&self.dimensions) || group.contains(&0) {
            let rule = format!("{} dimensions with groups of {group:?}", self.dimensions);
            return refuse(ErrorKind::InvalidArgument, rule);
        }
        let items: u128 = group.iter().map(|extent| u128::from(*extent)).product();
        let extents = info.max_group_extent;
        if items > limit.into() || (0..3).any(|axis| group[axis] > extents[axis]) {
            let rule = format!("groups of {group:?} exceed {limit} work-items or {extents:?}");
            return refuse(ErrorKind::OverLimit, rule);
        }
        let size = self.size;
        let total = size.into_iter().try_fold(1, u64::checked_mul);
        let wraps = |axis: usize| self.offset[axis].checked_add(size[axis]).is_none();
        if total.is_none() || (0..3).any(wraps) {
            let rule = format!("a grid of {size:?} at {:?} overflows 64 bits", self.offset);
            return refuse(ErrorKind::OverLimit, rule);
        }
        let is_uniform = (0..3).all(|axis| size[axis].is_multiple_of(group[axis].into()));
        if !is_uniform && !info.can(GANTRY_CAN_RUN_PARTIAL_GROUPS) {
            let rule = format!("groups of {group:?} do not divide a grid of {size:?}");
            return refuse(ErrorKind::InvalidArgument, rule);
        }
        Ok(())
    }

    pub(super) fn to_raw(self) -> GantryGrid {
        GantryGrid {
            global_offset: self.offset,
            global_size: self.size,
            group_count: [0, 1, 2].map(|axis| self.size[axis].div_ceil(self.group[axis].into())),
            local_size: self.group,
            dimensions: self.dimensions,
            ..GantryGrid::default()
        }
    }
}

impl KernelLimits {
    /// Refuses a launch of the kernel `name` that is beyond these limits, or those of the device.
    pub fn check(
        &self,
        device: Device,
        name: &str,
        grid: &Grid,
        dynamic_local_bytes: u64,
    ) -> Result<()> {
        grid.check(device, name, self.max_group_size)?;
        let local = dynamic_local_bytes.saturating_add(self.static_local_bytes);
        let limit = device.info().local_memory_bytes;
        if local > limit {
            let message = format!(
                "kernel {name} needs {local} bytes of local memory, and {device} has {limit}"
            );
            return Err(Error::new(ErrorKind::OverLimit, message));
        }
        Ok(())
    }

    /// A good group size for a grid of `size` on `device`, when the program leaves it open.
    ///
    /// It divides `size`, unless `may_be_partial` is set and no divisor fills the device's lanes.
    pub fn choose_group(&self, device: Device, size: [u64; 3], may_be_partial: bool) -> [u32; 3] {
        let info = device.info();
        let items = size.into_iter().fold(1, u64::saturating_mul);
        // A small grid is cut finer, so that every compute unit gets a group.
        let share = (items / u64::from(info.compute_units)).min(u32::MAX.into()) as u32;
        let mut budget = self
            .preferred_group_size
            .min(share.max(self.group_multiple));
        let may_be_partial = may_be_partial && info.can(GANTRY_CAN_RUN_PARTIAL_GROUPS);
        [0, 1, 2].map(|axis| {
            let limit = budget.min(info.max_group_extent[axis]);
            let multiple = if axis == 0 { self.group_multiple } else { 1 };
            let extent = choose_extent(size[axis], limit, multiple, may_be_partial);
            budget /= extent;
            extent
        })
    }
}

fn choose_extent(size: u64, limit: u32, multiple: u32, may_be_partial: bool) -> u32 {
    let limit = size.clamp(1, limit.into()) as u32;
    let divides = |extent: &u32| size.is_multiple_of((*extent).into());
    let multiples = (1..=limit / multiple).rev().map(|count| count * multiple);
    if let Some(extent) = multiples.clone().find(divides) {
        return extent;
    }
    if may_be_partial && size > limit.into() {
        return multiples.clone().next().unwrap_or(limit);
    }
    (1..=limit).rev().find(divides).unwrap_or(1)
}

#[cfg(test)]
mod tests {
    use super::choose_extent;

    #[test]
    fn prefers_full_lanes_then_the_largest_divisor() {
        assert_eq!(choose_extent(1 << 20, 256, 32, false), 256);
        assert_eq!(choose_extent(4000, 256, 32, false), 160);
        assert_eq!(choose_extent(1000, 256, 32, false), 250);
        assert_eq!(choose_extent(1009, 256, 32, false), 1);
        assert_eq!(choose_extent(1009, 256, 32, true), 256);
        assert_eq!(choose_extent(7, 256, 32, true), 7);
        assert_eq!(choose_extent(0, 256, 32, false), 1);
    }
}
