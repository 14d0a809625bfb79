//! The tables of where the time went.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{Result, Write};

use gantry_core::trace::{Kind, Record, Track};

use crate::text;

/// Calls are many and mostly short; the timeline has them all.
const CALLS_SHOWN: usize = 10;
/// So many of a kernel's kinds of launch are shown, the costliest first.
const DETAILS_SHOWN: usize = 3;

#[derive(Default)]
pub struct Summary {
    /// By kind, then by name and device.
    totals: BTreeMap<Kind, BTreeMap<(String, String), Total>>,
}

#[derive(Default)]
struct Total {
    count: u64,
    nanoseconds: u64,
    longest_ns: u64,
    bytes: u64,
    /// A kernel's launches, by their grid and their code.
    details: BTreeMap<String, Total>,
}

impl Summary {
    pub fn add(&mut self, record: &Record<'_>) {
        let place = match &record.track {
            Track::Thread(_) => "host",
            Track::Queue { device, .. } => device,
        };
        let of_kind = self.totals.entry(record.kind).or_default();
        let total = of_kind
            .entry((record.name.to_string(), place.to_owned()))
            .or_default();
        total.add(record);
        if !record.detail.is_empty() {
            (total.details.entry(record.detail.to_string()).or_default()).add(record);
        }
    }

    pub fn print(&self, out: &mut impl Write) -> Result<()> {
        if self.totals.is_empty() {
            return writeln!(out, "gantry: the program never called Gantry");
        }
        for (kind, totals) in &self.totals {
            let mut rows: Vec<_> = totals.iter().collect();
            rows.sort_by_key(|(_, total)| Reverse(total.nanoseconds));
            if *kind == Kind::Call {
                rows.truncate(CALLS_SHOWN);
            }
            writeln!(out)?;
            let heading = ["total", "count", "mean", "longest", "where", kind.label()];
            print_row(out, heading.map(str::to_owned))?;
            for ((name, place), total) in rows {
                print_row(out, total.cells(name, place))?;
                total.print_details(out)?;
            }
        }
        Ok(())
    }
}

impl Total {
    fn add(&mut self, record: &Record<'_>) {
        self.count += 1;
        self.nanoseconds += record.duration_ns();
        self.longest_ns = self.longest_ns.max(record.duration_ns());
        self.bytes += record.bytes;
    }

    fn print_details(&self, out: &mut impl Write) -> Result<()> {
        let mut rows: Vec<_> = self.details.iter().collect();
        rows.sort_by_key(|(_, total)| Reverse(total.nanoseconds));
        for (detail, total) in rows.into_iter().take(DETAILS_SHOWN) {
            print_row(out, total.cells(&format!("  {detail}"), ""))?;
        }
        Ok(())
    }

    fn cells(&self, name: &str, place: &str) -> [String; 6] {
        let mut subject = text::printable(name);
        if self.bytes > 0 {
            let rate = self.bytes as f64 / self.nanoseconds.max(1) as f64;
            subject += &format!(": {} at {rate:.1} GB/s", text::bytes(self.bytes));
        }
        [
            text::nanoseconds(self.nanoseconds),
            self.count.to_string(),
            text::nanoseconds(self.nanoseconds / self.count),
            text::nanoseconds(self.longest_ns),
            text::printable(place),
            subject,
        ]
    }
}

fn print_row(out: &mut impl Write, cells: [String; 6]) -> Result<()> {
    let [total, count, mean, longest, place, subject] = cells;
    writeln!(
        out,
        "{total:>9} {count:>8} {mean:>9} {longest:>9}  {place:<8} {subject}"
    )
}
