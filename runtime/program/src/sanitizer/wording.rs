//! Puts what has failed in a launch into the program's own terms.

use gantry_compiler::checks::{Action, Rights, Site, object};
use gantry_findings::{Finding, Kind, Place, Side};

use super::Scene;
use super::context::Failure;
use super::objects::{Home, Memory};
use super::races::Stamp;
use super::watcher::Incident;

/// What an access was aimed at.
struct Target<'a> {
    name: Option<&'a str>,
    /// Absent for an address in no object.
    size: Option<u64>,
    offset: u64,
    rights: Rights,
    memory: Option<&'a Memory>,
    is_null: bool,
}

impl<'a> Target<'a> {
    fn of(scene: &'a Scene, number: u32, offset: u64) -> Self {
        let objects = &scene.objects;
        let nowhere = Self {
            name: None,
            size: None,
            offset,
            rights: Rights::Write,
            memory: None,
            is_null: number == object::NULL || number == object::ADDRESS && offset < 4096,
        };
        if let Some(object) = objects.list.get(number as usize) {
            return Self {
                name: Some(object.name.as_str()).filter(|name| !name.is_empty()),
                size: Some(object.size),
                rights: object.rights,
                memory: match object.home {
                    Home::Memory { index, .. } => Some(&objects.memories[index]),
                    _ => None,
                },
                is_null: object.home == Home::Null,
                ..nowhere
            };
        }
        let Some((index, offset)) = objects
            .memory_at(offset)
            .filter(|_| number == object::ADDRESS)
        else {
            return nowhere;
        };
        let memory = &objects.memories[index];
        let argument = objects
            .list
            .iter()
            .find(|it| it.home == Home::Memory { index, start: 0 });
        Self {
            name: argument.map(|argument| argument.name.as_str()),
            size: Some(memory.size),
            offset,
            rights: memory.rights,
            memory: Some(memory),
            is_null: false,
        }
    }

    /// Such as "4 bytes at offset 4096 of `a`, whose size is 4096".
    fn describe(&self, bytes: u64) -> String {
        let (offset, amount) = (self.offset as i64, amount(bytes));
        match (self.name, self.size) {
            (Some(name), _) if self.is_null => {
                format!("{amount} at offset {offset} of `{name}`, which is null")
            }
            _ if self.is_null => format!("{amount} at offset {offset} of a null pointer"),
            (Some(name), Some(size)) => {
                format!("{amount} at offset {offset} of `{name}`, whose size is {size}")
            }
            (None, Some(size)) => {
                format!("{amount} at offset {offset} of an object whose size is {size}")
            }
            (_, None) => format!("{amount} at the address {offset:#x}, which lies in no object"),
        }
    }

    fn finding(&self, scene: &Scene, kind: Kind, message: String, bytes: u64) -> Finding {
        Finding {
            object: self.name.map(str::to_owned),
            object_size: self.size,
            offset: Some(self.offset as i64),
            size: Some(bytes),
            ..in_kernel(scene, kind, message)
        }
    }
}

fn amount(bytes: u64) -> String {
    format!("{bytes} byte{}", if bytes == 1 { "" } else { "s" })
}

fn in_kernel(scene: &Scene, kind: Kind, message: String) -> Finding {
    Finding {
        kernel: Some(scene.checker.info.name.clone()),
        device: Some(scene.checker.device.to_string()),
        ..Finding::new(kind, message)
    }
}

fn verb(site: &Site) -> &'static str {
    match site.action {
        Action::Read | Action::Copy | Action::ReadPixel | Action::ReadUnwritten => "read",
        Action::Write | Action::WritePixel => "write",
        Action::Update => "atomic update",
        Action::Barrier | Action::SubGroupBarrier => "counted",
    }
}

fn side(site: &Site, work_item: [u64; 3]) -> Side {
    Side {
        action: verb(site).to_owned(),
        place: site.place.clone().map(|place| Place {
            file: place.file,
            line: place.line,
            column: place.column,
            text: place.text,
        }),
        work_item: Some(work_item),
    }
}

/// The position of the element `linear` in a block whose first axis runs fastest.
fn unravel(linear: u64, [width, height, _]: [u64; 3]) -> [u64; 3] {
    [
        linear % width,
        linear / width % height,
        linear / width / height,
    ]
}

pub(super) fn of_failure(scene: &Scene, failure: &Failure) -> Finding {
    let &Failure { offset, size, .. } = failure;
    let site = &scene.checker.checks.sites[failure.site];
    let target = Target::of(scene, failure.object, offset);
    let access = format!("{} of {}", verb(site), target.describe(size));
    let freer = target.memory.and_then(|memory| memory.freed_by.as_ref());
    let is_inside = target
        .size
        .is_some_and(|room| target.offset.saturating_add(size) <= room);
    let mut finding = match site.action {
        Action::Barrier => {
            let message =
                format!("work-items of one group reached this barrier {size} and {offset} times");
            in_kernel(scene, Kind::DivergentBarrier, message)
        }
        Action::ReadPixel | Action::WritePixel => {
            let [x, y, z] = [offset, offset >> 32, size].map(|coordinate| coordinate as i32);
            let name = target.name.unwrap_or("?");
            let message = format!(
                "{} at ({x}, {y}, {z}), outside the image `{name}`",
                verb(site)
            );
            Finding {
                object: target.name.map(str::to_owned),
                ..in_kernel(scene, Kind::OutOfBounds, message)
            }
        }
        Action::ReadUnwritten => {
            target.finding(scene, Kind::UninitialisedRead, unwritten(&access), size)
        }
        _ if freer.is_some() => target.finding(
            scene,
            Kind::UseAfterRelease,
            format!("{access}; it has been freed"),
            size,
        ),
        _ if is_inside && target.rights == Rights::Read => target.finding(
            scene,
            Kind::ReadOnlyWrite,
            format!("{access}; it is read-only"),
            size,
        ),
        _ => target.finding(scene, Kind::OutOfBounds, access, size),
    };
    let in_grid = unravel(failure.item, scene.grid.size);
    let work_item = [0, 1, 2].map(|axis| scene.grid.offset[axis] + in_grid[axis]);
    finding.sides.push(side(site, work_item));
    finding.sides.extend(
        freer
            .filter(|_| finding.kind == Kind::UseAfterRelease)
            .map(|it| it.side("freed")),
    );
    finding.count = failure.count;
    finding
}

fn unwritten(access: &str) -> String {
    format!("{access}; nothing has written there")
}

pub(super) fn of_incident(scene: &Scene, incident: &Incident) -> Finding {
    let Incident {
        kind,
        access,
        earlier,
    } = *incident;
    let site_of = |stamp: Stamp| &scene.checker.checks.sites[usize::from(stamp.site)];
    let side_of = |stamp: Stamp| {
        let size = scene.grid.group.map(u64::from);
        let group = unravel(u64::from(stamp.group) - 1, scene.groups());
        let item = unravel(stamp.item.into(), size);
        let id = |axis: usize| scene.grid.offset[axis] + group[axis] * size[axis] + item[axis];
        side(site_of(stamp), [0, 1, 2].map(id))
    };
    let target = Target::of(scene, access.object, access.offset);
    let described = format!(
        "{} of {}",
        verb(site_of(access.stamp)),
        target.describe(access.size)
    );
    let message = match kind {
        Kind::UninitialisedRead => unwritten(&described),
        _ if earlier.group == access.stamp.group => {
            format!("{described}; no barrier lies between the two")
        }
        _ => format!("{described}; the two are in different groups"),
    };
    Finding {
        sides: [access.stamp, earlier]
            .into_iter()
            .filter(|it| it.exists())
            .map(side_of)
            .collect(),
        ..target.finding(scene, kind, message, access.size)
    }
}
