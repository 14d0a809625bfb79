//! Keeps gfortran's constructs from outliving the temporaries that they name.
//!
//! gfortran maps an array section through a pointer or a descriptor on its stack. libgomp would take
//! those of overlapping constructs for one variable, and read a deferred construct's too late. So such
//! a construct runs at once. But it must not wait for a detached task, which the same thread may
//! fulfil later. In a program that has those, it becomes a host task with copies of its temporaries.

use std::ffi::c_void;
use std::ops::Range;

use crate::ATTACHMENT;
use crate::map_list::{self, Item, kind};
use crate::route::required_definition;

pub(crate) const NOWAIT: usize = 1;
/// `GOMP_TASK_FLAG_DEPEND`.
const TASK_HAS_DEPENDENCES: u32 = 1 << 3;
/// `GOMP_TARGET_ARG_SUBSEQUENT_PARAM`.
const VALUE_FOLLOWS: usize = 1 << 7;
/// More than any frame has. Taking other memory for the stack only loses an overlap.
const FRAME_BYTES: usize = 1 << 32;

/// A call for a region or a stand-alone data directive.
pub(crate) struct Construct {
    /// libgomp's function, and the place of the call.
    pub(crate) next: usize,
    pub(crate) caller: usize,
    pub(crate) device: usize,
    /// The region's function and its list of launch arguments.
    pub(crate) region: Option<(usize, *const usize)>,
    pub(crate) map: [usize; 4],
    pub(crate) dependences: usize,
}

/// Takes `nowait` out of the `flags` of a construct that maps such a temporary. Returns false if the
/// construct has become a task instead, and must not be passed on.
///
/// # Safety
///
/// `construct` holds the arguments of the call that is being made.
pub(crate) unsafe fn keep_temporaries_alive(construct: &Construct, flags: &mut usize) -> bool {
    if *flags & NOWAIT == 0 {
        return true;
    }
    let frame = std::ptr::from_mut(flags) as usize;
    let stack = frame..frame.saturating_add(FRAME_BYTES);
    // SAFETY: the caller's promise.
    let items: Vec<Item> = unsafe { map_list::items(construct.map) }.collect();
    let is_temporary = |it: &Item| {
        (it.is_pointer() || it.kind() == kind::TO_PSET || is_bound(it))
            && stack.contains(&it.address)
    };
    if !items.iter().any(is_temporary) {
        return true;
    }
    *flags &= !NOWAIT;
    let may_detach = || ATTACHMENT.get().is_some_and(|it| (it.may_detach_tasks)());
    if construct.dependences == 0 || !may_detach() {
        return true;
    }
    // SAFETY: the caller's promise.
    unsafe { Deferred::new(construct, items, &stack, *flags).start(construct) };
    false
}

/// An array's bound, stride or offset.
fn is_bound(item: &Item) -> bool {
    item.kind() == kind::IMPLICIT_TO && item.size == size_of::<usize>()
}

/// A construct that no longer needs its caller's frame.
struct Deferred {
    next: usize,
    device: usize,
    region: Option<(usize, Vec<usize>)>,
    items: Vec<Item>,
    flags: usize,
    _copies: Vec<Vec<u8>>,
}

impl Deferred {
    unsafe fn new(
        construct: &Construct,
        mut items: Vec<Item>,
        stack: &Range<usize>,
        flags: usize,
    ) -> Self {
        let mut copies = Vec::new();
        let temporaries = temporaries(&items, stack);
        if construct.region.is_some() {
            // SAFETY: the construct is being called, so its temporaries are alive.
            copies = unsafe { move_to_heap(&mut items, &temporaries) };
        } else {
            // A mapping would outlive a copy. Each region maps its own pointers and descriptors.
            items.retain(|item| {
                !temporaries
                    .iter()
                    .any(|it| it.bytes().contains(&item.address))
            });
        }
        Self {
            next: construct.next,
            device: construct.device,
            // SAFETY: that is the region's list.
            region: (construct.region).map(|(run, list)| (run, unsafe { launch_arguments(list) })),
            items,
            flags,
            _copies: copies,
        }
    }

    unsafe fn start(self, construct: &Construct) {
        type Body = unsafe extern "C" fn(*const *mut Deferred);
        type Task = extern "C" fn(
            Body,
            *const *mut Deferred,
            usize,
            i64,
            i64,
            bool,
            u32,
            usize,
            i32,
            usize,
        );
        unsafe extern "C" fn body(data: *const *mut Deferred) {
            // SAFETY: libgomp runs the task once, with a copy of the pointer.
            unsafe { Box::from_raw(*data).run() }
        }
        let task = required_definition(c"GOMP_task", construct.caller);
        // SAFETY: that is the function's type.
        let task = unsafe { std::mem::transmute::<usize, Task>(task) };
        let (data, bytes) = (
            Box::into_raw(Box::new(self)),
            size_of::<*mut c_void>() as i64,
        );
        let (flags, dependences) = (TASK_HAS_DEPENDENCES, construct.dependences);
        task(
            body,
            &raw const data,
            0,
            bytes,
            bytes,
            true,
            flags,
            dependences,
            0,
            0,
        );
    }

    unsafe fn run(&self) {
        type Region =
            extern "C" fn(usize, usize, usize, usize, usize, usize, usize, usize, *const usize);
        type Data = extern "C" fn(usize, usize, usize, usize, usize, usize, usize);
        let (device, flags) = (self.device, self.flags);
        // SAFETY: those are the types of the intercepted functions.
        map_list::with_arrays(&self.items, |[count, addresses, sizes, kinds]| unsafe {
            if let Some((function, arguments)) = &self.region {
                let region = std::mem::transmute::<usize, Region>(self.next);
                region(
                    device,
                    *function,
                    count,
                    addresses,
                    sizes,
                    kinds,
                    flags,
                    0,
                    arguments.as_ptr(),
                );
            } else {
                let data = std::mem::transmute::<usize, Data>(self.next);
                data(device, count, addresses, sizes, kinds, flags, 0);
            }
        });
    }
}

/// The items whose values count when the construct is met, and whose addresses mean nothing.
fn temporaries(items: &[Item], stack: &Range<usize>) -> Vec<Item> {
    let mut found = Vec::new();
    let mut index = 0;
    while let Some(&item) = items.get(index) {
        index += 1;
        let has_it = |other: &Item| {
            let is_data = other.kind() == kind::TO_PSET || other.is_copied_in();
            is_data && other.bytes().contains(&item.address)
        };
        let is_own_pointer =
            |next: &Item| next.is_pointer() && item.bytes().contains(&next.address);
        let is_temporary = match item.kind() {
            // Members are parts of a variable.
            kind if kind::STRUCTS.contains(&kind) => {
                index += item.size;
                false
            }
            kind::POINTER => !items.iter().any(has_it),
            kind::TO_PSET => items.get(index).is_some_and(is_own_pointer),
            _ => is_bound(&item),
        };
        if item.kind() == kind::FIRSTPRIVATE || (is_temporary && stack.contains(&item.address)) {
            found.push(item);
        }
    }
    found
}

/// Makes `items` name copies of the `temporaries`, and returns the memory of those.
unsafe fn move_to_heap(items: &mut [Item], temporaries: &[Item]) -> Vec<Vec<u8>> {
    let mut copies: Vec<_> = (temporaries.iter())
        .map(|it| vec![0; it.bytes().len() + it.alignment()])
        .collect();
    let place = |(copy, item): (&mut Vec<u8>, &Item)| {
        (copy.as_mut_ptr() as usize).next_multiple_of(item.alignment())
    };
    let places: Vec<usize> = copies.iter_mut().zip(temporaries).map(place).collect();
    let moved = |address: usize| {
        let index = (temporaries.iter()).position(|it| it.bytes().contains(&address));
        index.map_or(address, |it| places[it] + address - temporaries[it].address)
    };
    for (item, &place) in temporaries.iter().zip(&places) {
        // SAFETY: the caller keeps the temporary alive, and its copy has room.
        unsafe {
            std::ptr::copy(
                item.address as *const u8,
                place as *mut u8,
                item.bytes().len(),
            );
            // A dummy argument points at a descriptor, which may have moved too.
            if item.is_pointer() {
                let pointer = place as *mut usize;
                pointer.write_unaligned(moved(pointer.read_unaligned()));
            }
        }
    }
    for item in items {
        item.address = moved(item.address);
    }
    copies
}

/// Copies a list that ends with a zero that is not a value.
unsafe fn launch_arguments(list: *const usize) -> Vec<usize> {
    let mut words = Vec::new();
    // SAFETY: the caller passes such a list, or null.
    unsafe {
        while let Some(word @ 1..) = list.wrapping_add(words.len()).as_ref().copied() {
            let count = if word & VALUE_FOLLOWS == 0 { 1 } else { 2 };
            words.extend_from_slice(std::slice::from_raw_parts(list.add(words.len()), count));
        }
    }
    words.push(0);
    words
}
