//! The end of a construct: count down, copy out, free.

use std::ops::Range;

use gantry_core::Result;

use super::table::Table;
use super::transfer::Transfers;
use super::{Item, Items, Mappings, flag, pointer_range};

impl Mappings {
    pub(crate) fn exit(&self, items: &Items) -> Result<()> {
        let items = items.expanded();
        let storage = || items.iter().filter(|item| item.is_storage());
        if storage().next().is_none() {
            return Ok(());
        }
        let mut table = self.lock_for(items)?;
        for item in storage() {
            self.check_presence(&mut table, item)?;
        }

        let construct = table.begin_construct();
        let mut leaving = Vec::new();
        for item in storage() {
            // A member's pointer is counted with its struct.
            if item.has(flag::POINTER_AND_OBJECT) && !item.is_member() {
                leaving.extend(release(
                    &mut table,
                    construct,
                    item,
                    pointer_range(item),
                    false,
                ));
            }
            let deletes = item.has(flag::DELETE);
            leaving.extend(release(&mut table, construct, item, item.range(), deletes));
        }

        let mut transfers = Transfers::default();
        for item in storage().filter(|item| item.has(flag::FROM)) {
            if let Some(entry) = table.find(&item.range())
                && (entry.is_unreferenced() || item.has(flag::ALWAYS))
            {
                transfers.copy(item, entry, false);
            }
        }
        drop(table);
        let outcome = transfers.run(self);
        self.settle(&leaving, false);
        outcome
    }
}

/// Counts an entry down, and returns its start if that was its last reference.
fn release(
    table: &mut Table,
    construct: u64,
    item: &Item,
    host: Range<u64>,
    deletes: bool,
) -> Option<u64> {
    let entry = table.find(&host)?;
    if !entry.contains(&host) && !item.has(flag::IMPLICIT) {
        return None;
    }
    let is_first = std::mem::replace(&mut entry.counted_by, construct) != construct;
    let count = if item.has(flag::HOLD) {
        &mut entry.holds
    } else {
        &mut entry.references
    };
    *count = if deletes {
        0
    } else {
        count.saturating_sub(is_first.into())
    };
    let is_leaving = entry.is_unreferenced() && entry.busy_with.replace(construct).is_none();
    is_leaving.then_some(entry.host.start)
}
