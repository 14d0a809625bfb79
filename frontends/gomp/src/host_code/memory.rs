//! Whether devices that run host code can have memory of their own.
//!
//! Such code reaches mapped data through the pointers that it is given, but static data by name.
//! Separate memory is right only if every name that a region uses leads to the device's copy, which
//! a [`DeviceCopy`] of the object provides. Wherever that cannot be shown, the devices share all of
//! the host's memory, which OpenMP and OpenACC allow. libgomp asks for the choice once.

use std::collections::BTreeSet;
use std::ops::Range;

use object::{Object, ObjectKind, ObjectSegment, ObjectSymbol};

use super::device_copy::DeviceCopy;
use super::pointer_arrays::Follower;
use super::reach::{Code, Follow, Reach};
use crate::loaded_objects::{LoadedObject, ObjectFile, Variable};

/// From this version on there is `requires self_maps`, of which host code keeps no trace.
const FIRST_GCC_WITH_SELF_MAPS: u32 = 15;
const FIRST_GCC_THAT_ATTACHES_ROWS: u32 = 14;
const POINTER_BYTES: u64 = 8;

/// libgomp refuses these on a device that shares memory.
const ASSOCIATIONS: [&str; 2] = ["acc_map_data", "omp_target_associate_ptr"];

/// Why the devices must share the host's memory.
pub(super) type Doubt = String;

pub(super) struct OwnMemory {
    /// For each device, its copies of the objects that have variables.
    pub(super) copies: Vec<Vec<DeviceCopy>>,
    /// The regions that follow pointers, if there are or may yet be any. Each launch of one is checked.
    pub(super) followers: Option<Vec<Follower>>,
}

pub(super) fn separate(objects: &[LoadedObject], device_count: usize) -> Result<OwnMemory, Doubt> {
    doubt_if(
        !cfg!(target_arch = "x86_64"),
        "Gantry cannot read this processor's instructions",
    )?;
    let maps: Vec<_> = objects.iter().map(LoadedObject::map_file).collect();
    let mut files = Vec::new();
    for (object, map) in objects.iter().zip(&maps) {
        let file = map.as_ref().and_then(|it| ObjectFile::parse(object, it));
        let file = file.ok_or_else(|| format!("the sections of {object} cannot be read"))?;
        if file.lacks_offload_tables() {
            return Err(format!("{object} has no table of its variables"));
        }
        files.push(file);
    }
    let has_variables = files.iter().any(|file| !file.variables().is_empty());
    let has_links = (files.iter().flat_map(ObjectFile::variables)).any(|it| it.is_link);
    let associates = (files.iter()).any(|file| file.imports(|name| ASSOCIATIONS.contains(&name)));
    // Shared memory would certainly fail such a program, which outweighs what it only might do.
    let needs_own_memory = !has_variables && associates;
    let mut copies: Vec<Vec<DeviceCopy>> = (0..device_count).map(|_| Vec::new()).collect();
    let (mut followers, mut may_load) = (Vec::new(), false);
    for file in &files {
        may_load |= loads_libraries(file);
        let variables = own_variables(file);
        let blame = |doubt: Doubt| format!("{} {doubt}", file.object);
        if !needs_own_memory {
            check_later_demands(file).map_err(blame)?;
        }
        // gcc compiles `acc update` of a whole `declare` variable to nothing.
        let may_lose_updates = has_variables && file.imports(|name| name == "GOACC_update");
        doubt_if(
            may_lose_updates,
            "may update a variable of an OpenACC `declare` directive",
        )
        .map_err(blame)?;
        if variables.is_empty() && file.regions().is_empty() {
            continue;
        }
        let code = Code::new(file);
        let reach = code.reach_from(&file.regions(), Follow::CallsAndAddresses);
        check_regions(file, &reach, &variables, has_variables).map_err(blame)?;
        doubt_if(
            has_links && reach.computes_addresses,
            "has regions that may compute the address of a `link` variable",
        )
        .map_err(blame)?;
        followers.extend(pointer_followers(file, &code));
        doubt_if(
            !followers.is_empty() && !associates,
            "has regions that follow pointers in mapped data, which gcc may not have attached",
        )
        .map_err(blame)?;
        check_symbols(file, &reach.symbols, &files).map_err(blame)?;
        if variables.is_empty() {
            continue;
        }
        check_variables(file, &code, &variables).map_err(blame)?;
        for copies in &mut copies {
            let copy = DeviceCopy::load(file, variables.clone());
            copies.push(copy.map_err(|error| blame(format!("cannot be loaded again: {error}")))?);
        }
    }
    let followers = (may_load || !followers.is_empty()).then_some(followers);
    Ok(OwnMemory { copies, followers })
}

fn doubt_if(condition: bool, doubt: &str) -> Result<(), Doubt> {
    if condition { Err(doubt.into()) } else { Ok(()) }
}

/// The variables that a device has from the start, in order. A `link` variable is mapped like any
/// other data, which is right as long as no region uses it by name.
fn own_variables(file: &ObjectFile<'_>) -> Vec<Range<u64>> {
    let is_own = |it: &Variable| !it.is_link && !it.range.is_empty();
    let variables = file.variables().into_iter().filter(is_own);
    let mut ranges: Vec<_> = variables.map(|it| it.range).collect();
    ranges.sort_unstable_by_key(|it| it.start);
    ranges.dedup();
    ranges
}

fn is_within(variables: &[Range<u64>], address: u64) -> bool {
    let candidate = variables.get(variables.partition_point(|it| it.end <= address));
    candidate.is_some_and(|it| it.contains(&address))
}

fn loads_libraries(file: &ObjectFile<'_>) -> bool {
    file.imports(|name| ["dlopen", "dlmopen"].contains(&name))
}

/// Doubts a file that may yet come to need shared memory.
fn check_later_demands(file: &ObjectFile<'_>) -> Result<(), Doubt> {
    doubt_if(loads_libraries(file), "may load libraries later")?;
    if file.regions().is_empty() {
        return Ok(());
    }
    let newest = gcc_versions(file).into_iter().max();
    doubt_if(
        newest.is_none_or(|version| version >= FIRST_GCC_WITH_SELF_MAPS),
        "may be from GCC 15 or later, and require self_maps",
    )
}

/// Each gcc that made a part of the file has left a text such as `GCC: (Debian 12.2.0-14) 12.2.0`.
fn gcc_versions(file: &ObjectFile<'_>) -> Vec<u32> {
    let comments = String::from_utf8_lossy(file.section_bytes(".comment"));
    let version = |comment: &str| {
        let (_, version) = comment.strip_prefix("GCC: ")?.split_once(") ")?;
        version.split('.').next()?.parse().ok()
    };
    comments.split('\0').filter_map(version).collect()
}

fn check_regions(
    file: &ObjectFile<'_>,
    reach: &Reach<'_>,
    variables: &[Range<u64>],
    program_has_variables: bool,
) -> Result<(), Doubt> {
    let is_declared = |address: &u64| is_within(variables, file.object.base + address);
    doubt_if(
        !reach.data.iter().all(is_declared)
            || (reach.has_process_wide_data && !variables.is_empty()),
        "has regions that use static data which is `link`, or is not `declare target`",
    )?;
    doubt_if(
        reach.has_indirect_jumps && program_has_variables,
        "has regions that jump through pointers, which may lead to the host's variables",
    )?;
    doubt_if(
        reach.symbols.contains(&b"GOMP_target_ext"[..]),
        "has regions that offload in reverse",
    )
}

/// The regions that may follow a pointer which gcc has not attached. An older gcc attaches no row of an
/// array of pointers, and no member of a struct that is mapped in part.
pub(super) fn pointer_followers(file: &ObjectFile<'_>, code: &Code<'_>) -> Vec<Follower> {
    let oldest = gcc_versions(file).into_iter().min();
    let attaches = oldest.is_some_and(|version| version >= FIRST_GCC_THAT_ATTACHES_ROWS);
    if attaches || file.has_only_fortran_regions() {
        return Vec::new();
    }
    let regions = file.regions().into_iter();
    regions.filter_map(|it| Follower::of(it, code)).collect()
}

/// Doubts a symbol that the dynamic loader may find in another of the program's objects.
fn check_symbols(
    file: &ObjectFile<'_>,
    symbols: &BTreeSet<&[u8]>,
    files: &[ObjectFile<'_>],
) -> Result<(), Doubt> {
    for other in files.iter().filter(|it| it.object != file.object) {
        let exports = other.elf.dynamic_symbols().filter(|it| !it.is_undefined());
        let mut names = exports.filter_map(|it| it.name_bytes().ok());
        if let Some(name) = names.find(|name| symbols.contains(name)) {
            let name = String::from_utf8_lossy(name);
            return Err(format!("has regions that use {name} of {}", other.object));
        }
    }
    Ok(())
}

/// Checks that a second load of the file would hold the variables, with their initial values.
fn check_variables(
    file: &ObjectFile<'_>,
    code: &Code<'_>,
    variables: &[Range<u64>],
) -> Result<(), Doubt> {
    let base = file.object.base;
    doubt_if(
        file.elf.kind() != ObjectKind::Dynamic,
        "has `declare target` variables and is not position-independent",
    )?;
    // gcc leaves out what would attach a pointer to its data: in OpenACC always, and in OpenMP where
    // a region's own `map` names the data. gfortran does so for components too.
    let has_fortran = file.has_fortran();
    let may_hold_pointer = |variable: &Range<u64>| {
        let size = variable.end - variable.start;
        let fits = size == POINTER_BYTES || (has_fortran && size.is_multiple_of(POINTER_BYTES));
        fits && !gantry_os::is_constant_data(variable.start as usize)
    };
    doubt_if(
        variables.iter().any(may_hold_pointer),
        "has a `declare target` variable that may hold a pointer or an allocatable",
    )?;
    let is_large = |section| file.elf.section_by_name(section).is_some();
    doubt_if(
        is_large(".lbss") || is_large(".ldata"),
        "has large static data, whose addresses its code computes",
    )?;
    let is_inside = |variable: &Range<u64>| {
        let address = variable.start.wrapping_sub(base);
        (file.elf.segments()).any(|it| (it.address()..it.address() + it.size()).contains(&address))
    };
    doubt_if(
        !variables.iter().all(is_inside),
        "has a `declare target` variable that another object holds",
    )?;
    let constructors = code.reach_from(&file.loaded_words(".init_array"), Follow::Calls);
    doubt_if(
        (constructors.data.iter()).any(|address| is_within(variables, base + address)),
        "has a constructor that uses a `declare target` variable",
    )
}
