//! The memory that one launch can reach.

use std::sync::Arc;

use gantry_compiler::checks::Rights;
use gantry_compiler::{AddressQualifier, ArgumentInfo, ArgumentKind};
use gantry_core::abi::GANTRY_CAN_KEEP_ADDRESSES;
use gantry_core::{Allocation, Arguments, Binding, Result};
use gantry_findings::Caller;

use super::Checker;
use super::allocations::{self, Known};
use super::written::Written;

/// Memory of the application's that Gantry knows nothing of seems this large.
const BOUNDLESS: u64 = 1 << 62;

/// A whole buffer or allocation.
pub(super) struct Memory {
    /// On the device.
    pub address: u64,
    pub size: u64,
    /// The bytes after its end that belong to nothing.
    pub guard: u64,
    pub rights: Rights,
    pub freed_by: Option<Arc<Caller>>,
    /// Absent if all of it has been written.
    pub written: Option<Arc<Written>>,
    /// Whether the kernel may write to it, so that there can be a race.
    pub may_change: bool,
}

/// An argument or a variable.
pub(super) struct Object {
    pub name: String,
    pub size: u64,
    /// Where in it the argument points.
    pub lead: u64,
    pub rights: Rights,
    pub home: Home,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Home {
    /// From `start` on in one of [`Objects::memories`].
    Memory {
        index: usize,
        start: u64,
    },
    /// A variable at program scope.
    Global,
    Local,
    /// Private or constant memory, an image, or memory that Gantry does not know.
    Elsewhere,
    Null,
}

pub(super) struct Objects {
    /// In the order of their addresses.
    pub memories: Vec<Memory>,
    /// By the compiler's numbers.
    pub list: Vec<Object>,
}

impl Objects {
    pub fn of(checker: &Checker, arguments: &Arguments) -> Result<Self> {
        let mut objects = Self {
            memories: memories(checker, arguments)?,
            list: Vec::new(),
        };
        let mut local_sizes = arguments.local_sizes().iter().copied();
        for (index, argument) in checker.info.arguments.iter().enumerate() {
            let plain = |size, home| Object::new(argument_name(index, argument), size, home);
            let bound = arguments
                .bindings()
                .find(|(offset, _)| *offset == argument.offset);
            let object = match (argument.kind, bound) {
                (ArgumentKind::Local, _) => {
                    plain(local_sizes.next().unwrap_or(BOUNDLESS), Home::Local)
                }
                _ if !argument.is_buffer() => plain(argument.size.into(), Home::Elsewhere),
                (
                    _,
                    Some((
                        _,
                        Binding {
                            region, is_written, ..
                        },
                    )),
                ) => {
                    let (index, start) = (
                        objects.index_of(region.buffer.address_on(checker.device)?),
                        region.offset,
                    );
                    Object {
                        rights: if *is_written {
                            Rights::Write
                        } else {
                            Rights::Read
                        },
                        ..plain(region.size, Home::Memory { index, start })
                    }
                }
                (_, None) => objects.pointee(plain(0, Home::Null), address_in(arguments, argument)),
            };
            if let Home::Memory { index, .. } = object.home {
                objects.memories[index].may_change |= argument.may_write;
            }
            objects.list.push(object);
        }
        for variable in &checker.checks.variables {
            let (home, rights) = match variable.address {
                AddressQualifier::Global => (Home::Global, Rights::Write),
                AddressQualifier::Local => (Home::Local, Rights::Write),
                AddressQualifier::Private => (Home::Elsewhere, Rights::Write),
                AddressQualifier::Constant => (Home::Elsewhere, Rights::Read),
            };
            objects.list.push(Object {
                rights,
                ..Object::new(variable.name.clone(), variable.size, home)
            });
        }
        Ok(objects)
    }

    fn index_of(&self, address: u64) -> usize {
        self.memories
            .partition_point(|memory| memory.address < address)
    }

    /// The memory that holds an address or guards it, and the offset in that.
    pub fn memory_at(&self, address: u64) -> Option<(usize, u64)> {
        let index = self.index_of(address.saturating_add(1)).checked_sub(1)?;
        let memory = &self.memories[index];
        let offset = address - memory.address;
        (offset < memory.size + memory.guard).then_some((index, offset))
    }

    /// The object behind an argument that was given as an address.
    fn pointee(&self, null: Object, address: u64) -> Object {
        match self.memory_at(address) {
            Some((index, lead)) => Object {
                size: self.memories[index].size,
                lead,
                rights: self.memories[index].rights,
                home: Home::Memory { index, start: 0 },
                ..null
            },
            None if address == 0 => null,
            None => Object {
                size: BOUNDLESS,
                lead: BOUNDLESS / 2,
                home: Home::Elsewhere,
                ..null
            },
        }
    }
}

impl Object {
    fn new(name: String, size: u64, home: Home) -> Self {
        Self {
            name,
            size,
            lead: 0,
            rights: Rights::Write,
            home,
        }
    }

    pub fn is_boundless(&self) -> bool {
        self.size == BOUNDLESS
    }
}

fn argument_name(index: usize, argument: &ArgumentInfo) -> String {
    match argument.name.as_str() {
        "" => format!("argument {index}"),
        name => name.to_owned(),
    }
}

fn address_in(arguments: &Arguments, argument: &ArgumentInfo) -> u64 {
    let bytes = arguments.bytes()[argument.offset as usize..].first_chunk();
    bytes.map_or(0, |bytes| u64::from_ne_bytes(*bytes))
}

/// The launch's buffers, and the allocations that it may use.
fn memories(checker: &Checker, arguments: &Arguments) -> Result<Vec<Memory>> {
    let is_untraced = checker.checks.has_untraced_pointers;
    let is_bound = |offset| arguments.bindings().any(|(bound, _)| bound == offset);
    let known = if !checker.device.info().can(GANTRY_CAN_KEEP_ADDRESSES) {
        Vec::new()
    } else if is_untraced {
        allocations::all()
    } else {
        let pointers = checker
            .info
            .arguments
            .iter()
            .filter(|it| it.is_buffer() && !is_bound(it.offset));
        pointers
            .filter_map(|it| allocations::find(address_in(arguments, it)))
            .collect()
    };
    let of_allocation = |Known {
                             address,
                             size,
                             freed_by,
                             ..
                         }| Memory {
        address,
        size,
        guard: Allocation::GUARD_BYTES,
        rights: if freed_by.is_some() {
            Rights::None
        } else {
            Rights::Write
        },
        freed_by,
        written: None,
        may_change: is_untraced,
    };
    let mut memories = Vec::from_iter(known.into_iter().map(of_allocation));
    let bound = arguments.bindings().map(|(_, binding)| binding);
    for Binding {
        region, is_written, ..
    } in bound.chain(arguments.reached())
    {
        memories.push(Memory {
            address: region.buffer.address_on(checker.device)?,
            size: region.buffer.size(),
            guard: 0,
            rights: if *is_written {
                Rights::Write
            } else {
                Rights::Read
            },
            freed_by: None,
            written: Written::of(&region.buffer).cloned(),
            may_change: is_untraced && *is_written,
        });
    }
    memories.sort_by_key(|memory| memory.address);
    memories.dedup_by(|later, kept| {
        let is_same = later.address == kept.address;
        if is_same {
            kept.size = kept.size.max(later.size);
            kept.rights = kept.rights.max(later.rights);
            kept.may_change |= later.may_change;
        }
        is_same
    });
    Ok(memories)
}
