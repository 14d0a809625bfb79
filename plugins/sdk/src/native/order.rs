//! The order in which a launch's groups are numbered.
//!
//! Groups that are square patches go panel by panel. Neighbours in both directions then run close
//! together in time, so a kernel that walks columns finds their cache lines and pages still there.

use crate::abi::*;

/// The work-items along each side of a panel.
const PANEL_ITEMS: u64 = 128;

pub(super) struct Order {
    columns: u64,
    rows: u64,
    /// A panel's size in groups. Those at the right and the bottom may be smaller.
    panel: [u64; 2],
}

impl Order {
    pub(super) fn of(kernel: &GantryObjectKernel, grid: &GantryGrid) -> Self {
        let [columns, rows, _] = grid.group_count;
        let [width, height, _] = grid.local_size.map(u64::from);
        // A kernel that is not vectorised may be one whose groups wait for earlier ones.
        let is_patch = height > 1 && kernel.flags & GANTRY_KERNEL_IGNORES_GROUPS == 0;
        let panel = match is_patch && kernel.lanes > 1 {
            true => [width, height].map(|side| PANEL_ITEMS.div_ceil(side)),
            false => [columns, 1],
        };
        Self {
            columns,
            rows,
            panel,
        }
    }

    /// The group with this number, and those after it that continue its row.
    pub(super) fn run_from(&self, number: u64) -> GantryGroupRun {
        let split = |number: u64, size: u64| (number / size, number % size);
        let [panel_width, panel_height] = self.panel;
        let (layer, in_layer) = split(number, self.columns * self.rows);
        let (band, in_band) = split(in_layer, self.columns * panel_height);
        let top = band * panel_height;
        let height = panel_height.min(self.rows - top);
        let (panel, in_panel) = split(in_band, panel_width * height);
        let left = panel * panel_width;
        let width = panel_width.min(self.columns - left);
        let (row, column) = split(in_panel, width);
        GantryGroupRun {
            first: [left + column, top + row, layer],
            count: width - column,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Order;
    use std::collections::HashSet;

    #[test]
    fn numbers_every_group_once() {
        for (columns, rows) in [(1, 1), (1, 9), (9, 1), (8, 8), (13, 7), (5, 22)] {
            for panel in [[1, 1], [4, 4], [3, 8], [32, 2], [columns, 1]] {
                let order = Order {
                    columns,
                    rows,
                    panel,
                };
                let mut seen = HashSet::new();
                for number in 0..columns * rows * 2 {
                    let run = order.run_from(number);
                    let [x, y, z] = run.first;
                    assert!(x + run.count <= columns && y < rows && z < 2);
                    assert!(seen.insert(run.first));
                    let last = order.run_from(number + run.count - 1);
                    assert_eq!((last.first, last.count), ([x + run.count - 1, y, z], 1));
                }
            }
        }
    }
}
