//! Findings as a person or a program reads them.

use std::collections::BTreeMap;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use gantry_findings::{Finding, Kind, Place, Side};

use crate::text::printable;

/// Some generators put a whole program on one line.
const MAX_SHOWN_CHARACTERS: usize = 160;

pub fn json(findings: &[Finding]) -> String {
    let text = serde_json::json!({ "findings": findings }).to_string();
    // JSON leaves these control characters as they are, and some terminals obey them.
    let escape = |character: char| match character {
        '\u{7f}'..='\u{9f}' => format!("\\u{:04x}", u32::from(character)),
        other => other.into(),
    };
    text.chars().map(escape).collect()
}

pub fn text(findings: &[Finding], status: ExitStatus) -> String {
    let mut lines = Vec::new();
    for finding in findings {
        lines.extend(describe(finding));
        lines.push(String::new());
    }
    if let Some(signal) = status.signal() {
        lines.push(format!("gantry: the program was ended by signal {signal}"));
    }
    lines.push(summary(findings));
    let lines: Vec<String> = lines.iter().map(|line| printable(line)).collect();
    lines.join("\n")
}

fn title(kind: Kind) -> &'static str {
    match kind {
        Kind::OutOfBounds => "access out of bounds",
        Kind::ReadOnlyWrite => "write to read-only memory",
        Kind::UseAfterRelease => "use after release",
        Kind::DivergentBarrier => "divergent barrier",
        Kind::DataRace => "data race",
        Kind::SameValueRace => "data race with the same value",
        Kind::UninitialisedRead => "uninitialised read",
        Kind::UseWhileMapped => "use while mapped",
        Kind::Leak => "leak",
        Kind::MissingMap => "missing map",
        Kind::StaleRead => "stale read",
    }
}

fn describe(finding: &Finding) -> Vec<String> {
    let mut heading = format!("gantry: {}", title(finding.kind));
    heading.extend(finding.kernel.iter().map(|kernel| format!(" in {kernel}")));
    heading.extend(finding.device.iter().map(|device| format!(" on {device}")));
    if finding.count > 1 {
        heading += &format!(", {} times", finding.count);
    }
    let mut lines = vec![heading, format!("  {}", finding.message)];
    for side in &finding.sides {
        lines.push(format!("  {}", introduce(side)));
        lines.extend(
            side.place
                .as_ref()
                .and_then(excerpt)
                .map(|text| format!("      {text}")),
        );
    }
    lines
}

fn introduce(side: &Side) -> String {
    let place = match &side.place {
        None => "no line information".to_owned(),
        Some(Place { file, line: 0, .. }) => file.clone(),
        Some(Place {
            file,
            line,
            column: 0,
            ..
        }) => format!("{file}:{line}"),
        Some(Place {
            file, line, column, ..
        }) => format!("{file}:{line}:{column}"),
    };
    match side.work_item {
        Some([x, y, z]) => format!("{place}: {} by work-item ({x}, {y}, {z})", side.action),
        None => format!("{place}: {}", side.action),
    }
}

/// The line without its indent. Of a long one, the part around the column.
fn excerpt(place: &Place) -> Option<String> {
    let text = place.text.as_ref()?.replace('\t', " ");
    if text.trim().chars().count() <= MAX_SHOWN_CHARACTERS {
        return Some(text.trim().to_owned());
    }
    let start = (place.column as usize).saturating_sub(MAX_SHOWN_CHARACTERS / 2);
    let rest = text[text.floor_char_boundary(start)..].chars();
    Some(format!(
        "... {} ...",
        String::from_iter(rest.take(MAX_SHOWN_CHARACTERS))
    ))
}

fn summary(findings: &[Finding]) -> String {
    let mut counts: BTreeMap<Kind, usize> = BTreeMap::new();
    for finding in findings {
        *counts.entry(finding.kind).or_default() += 1;
    }
    let part = |(kind, count)| format!("{} {count}", title(kind));
    let parts = Vec::from_iter(counts.into_iter().map(part)).join(", ");
    match findings.len() {
        0 => "gantry: nothing found".to_owned(),
        1 => format!("gantry: 1 finding: {parts}"),
        total => format!("gantry: {total} findings: {parts}"),
    }
}
