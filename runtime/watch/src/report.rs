//! Puts a bug into words.

use std::ops::Range;

use gantry_findings::{Finding, Kind, Side};

use crate::code::{Access, Site};
use crate::memory::{Construct, HostData, Section};
use crate::object;

pub(crate) enum Problem {
    PastSection(Section),
    /// With the whole block, if it is known.
    Unmapped(HostData, Option<Range<u64>>),
    Stale(Section),
    /// The process has no memory there.
    Wild,
}

pub(crate) struct Bug {
    pub(crate) problem: Problem,
    /// What was accessed.
    pub(crate) range: Range<u64>,
    /// The region that did it, or that made the data stale.
    pub(crate) construct: Option<Construct>,
}

/// What an access was aimed at.
struct Subject {
    name: Option<String>,
    /// The words for it if it has no name.
    noun: &'static str,
    range: Option<Range<u64>>,
}

impl Bug {
    pub(crate) fn describe(&self, site: &Site, access: Access) -> Finding {
        let action = if access.writes { "write" } else { "read" };
        let region = self.construct.as_ref().map(describe_construct);
        let subject = self.subject();
        let (size, start) = (access.size, self.range.start);
        let extent = (subject.range.as_ref()).map(|range| {
            (
                start.wrapping_sub(range.start) as i64,
                range.end - range.start,
            )
        });

        let name = subject.name.as_deref().unwrap_or(subject.noun);
        let what = match extent {
            Some((offset, whole)) => {
                format!("{action} of {size} bytes at offset {offset} of {name} ({whole} bytes)")
            }
            None => format!("{action} of {size} bytes of {name}"),
        };
        let mut finding = match self.problem {
            Problem::PastSection(_) => {
                Finding::new(Kind::OutOfBounds, format!("{what}, past what is mapped"))
            }
            Problem::Unmapped(..) => {
                Finding::new(Kind::MissingMap, format!("{what}, which is not mapped"))
            }
            Problem::Wild => Finding::new(Kind::OutOfBounds, format!("{what}, at {start:#x}")),
            Problem::Stale(_) => {
                let writer = region.as_deref().unwrap_or("a region");
                let cause = format!("which {writer} has changed and nothing has copied back");
                let what = what.replacen(action, "the host's read", 1);
                Finding::new(Kind::StaleRead, format!("{what}, {cause}"))
            }
        };
        if finding.kind == Kind::StaleRead {
            finding.sides.push(side("read", site));
        } else {
            finding.kernel = region;
            finding.sides.push(side(action, site));
        }
        if let Problem::Unmapped(HostData::Heap(origin), _) = self.problem {
            finding.sides.push(side("allocated", origin));
        }
        Finding {
            object: subject.name,
            object_size: extent.map(|(_, whole)| whole),
            offset: extent.map(|(offset, _)| offset),
            size: Some(size),
            ..finding
        }
    }

    fn subject(&self) -> Subject {
        let of_section = |section: &Section, range| Subject {
            name: (section.name.clone())
                .or_else(|| Some(object::variable_at(section.host.start)?.1)),
            noun: "a section",
            range: Some(range),
        };
        let (noun, range) = match &self.problem {
            Problem::PastSection(section) => return of_section(section, section.on_device()),
            Problem::Stale(section) => return of_section(section, section.host.clone()),
            Problem::Wild => ("no memory", None),
            Problem::Unmapped(HostData::Heap(_), block) => ("a block on the heap", block.clone()),
            Problem::Unmapped(HostData::Stack, _) => ("the host's stack", None),
            Problem::Unmapped(HostData::Static, _) => ("the host's static data", None),
        };
        let (variable, name) = object::variable_at(self.range.start).unzip();
        Subject {
            name,
            noun,
            range: range.or(variable),
        }
    }
}

fn side(action: &str, site: &Site) -> Side {
    Side {
        action: action.to_owned(),
        place: site.place(),
        work_item: None,
    }
}

fn describe_construct(construct: &Construct) -> String {
    let place = match construct {
        Construct::Named(name) => return name.clone(),
        Construct::At(site) => site.place().unwrap_or_default(),
    };
    match place.line {
        0 => format!("the region at {}", place.file),
        line => format!("the region at {}:{line}", place.file),
    }
}
