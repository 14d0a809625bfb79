//! Merges the records of all processes into one finding for each place.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::BufRead;

use gantry_findings::{Finding, Kind, Place, Record, Side};

/// In the order in which they were first found, with the leaks last.
pub fn read(records: impl BufRead) -> std::io::Result<Vec<Finding>> {
    let (mut found, mut leaks_by_process) = (Vec::new(), BTreeMap::new());
    for bytes in records.split(0) {
        match Record::decode(&mut bytes?) {
            Some(Record::Found(finding)) => found.push(*finding),
            Some(Record::Leaks { process, leaks }) => _ = leaks_by_process.insert(process, leaks),
            None => {}
        }
    }
    let mut findings = merge(
        found
            .into_iter()
            .chain(leaks_by_process.into_values().flatten()),
    );
    drop_effects_of_races(&mut findings);
    let sides = findings.iter_mut().flat_map(|finding| &mut finding.sides);
    sides
        .filter_map(|side| side.place.as_mut())
        .for_each(add_text);
    Ok(findings)
}

fn merge(all: impl Iterator<Item = Finding>) -> Vec<Finding> {
    let mut merged: Vec<Finding> = Vec::new();
    let mut indices: HashMap<_, usize> = HashMap::new();
    for finding in all {
        if let Some(&index) = indices.get(&finding.identity()) {
            merged[index].count += finding.count;
        } else {
            indices.insert(finding.identity(), merged.len());
            merged.push(finding);
        }
    }
    merged
}

/// A read that races with the first write finds nothing written, and a lost update may store the same
/// value again. Neither is another bug.
fn drop_effects_of_races(findings: &mut Vec<Finding>) {
    let lines = |finding: &Finding| {
        let names = (finding.kernel.clone(), finding.object.clone());
        let line = |side: &Side| side.place.as_ref().map(|it| (it.file.clone(), it.line));
        Vec::from_iter(finding.sides.iter().map(|side| (names.clone(), line(side))))
    };
    let races = findings.iter().filter(|it| it.kind == Kind::DataRace);
    let racing: HashSet<_> = races.flat_map(lines).collect();
    findings.retain(|finding| {
        !matches!(finding.kind, Kind::UninitialisedRead | Kind::SameValueRace)
            || !lines(finding).iter().all(|line| racing.contains(line))
    });
}

/// The host's lines come without their text.
fn add_text(place: &mut Place) {
    let is_file = std::fs::metadata(&place.file).is_ok_and(|it| it.is_file());
    if let (None, true, Some(index)) = (&place.text, is_file, place.line.checked_sub(1)) {
        let source = std::fs::read(&place.file).unwrap_or_default();
        let source = String::from_utf8_lossy(&source);
        place.text = source.lines().nth(index as usize).map(str::to_owned);
    }
}
