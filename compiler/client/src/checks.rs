//! What a checked kernel and the host have agreed on, for `gantry sanitize`.
//!
//! Such a kernel has one more argument: its *context*, a buffer of 64-bit words. `library/checks.cl`
//! is the other side of this.
//!
//! | Words | Contents |
//! |---|---|
//! | [`HEADER_WORDS`] | the fields of [`Header`] |
//! | [`ARGUMENT_WORDS`] for each argument | the fields of [`Extent`] |
//! | [`SLOT_WORDS`] for each site | a count, then the object, offset, size and work-item of the first |
//! | four for each range | the start, the end, the end of its guard zone, and its [`Rights`] |
//! | the rest | for each group and doubtful barrier, a 32-bit count of arrivals |

use serde::{Deserialize, Serialize};

pub const HEADER_WORDS: usize = 8;
pub const ARGUMENT_WORDS: usize = 4;
pub const SLOT_WORDS: usize = 5;

/// Objects are numbered with the arguments first, and then [`Checks::variables`]. These are the rest.
pub mod object {
    /// The compiler could not trace the pointer, so the offset is an address.
    pub const ADDRESS: u32 = u32::MAX;
    /// The null pointer.
    pub const NULL: u32 = u32::MAX - 1;
    /// Memory that is not checked.
    pub const TRUSTED: u32 = u32::MAX - 2;
}

/// How much is checked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Checking {
    #[default]
    Off,
    /// Bounds and barriers, by the kernel alone.
    Bounds,
    /// The kernel also calls the host's [`Watcher`], so it must run in the application's process.
    Watched,
}

/// The indices of the header's words.
#[derive(Clone, Copy)]
pub enum Header {
    /// The address of a [`Watcher`], or zero.
    Watcher,
    WatcherState,
    /// Where each part starts, in words.
    Slots,
    Ranges,
    RangeCount,
    Arrivals,
    ArrivalCount,
    /// Whether an address in no range may be valid.
    AllowsForeign,
}

/// The indices of an argument's words.
#[derive(Clone, Copy)]
pub enum Extent {
    /// Where in its object the pointer stands.
    Offset,
    /// The object's size, or zero if it may not be used so.
    Readable,
    Writable,
    IsWatched,
}

/// What may be done in a range of addresses.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rights {
    None,
    Read,
    Write,
}

/// Told of an access before it happens. For [`object::ADDRESS`] it returns whether that exists.
///
/// `group` and `item` are linear ids. `epoch` counts the barriers that the work-item has passed, and
/// `value` is a hash of what it writes.
pub type Watcher = unsafe extern "C" fn(
    state: u64,
    site: u32,
    object: u32,
    offset: u64,
    size: u64,
    group: u32,
    item: u32,
    epoch: u32,
    value: u32,
) -> u32;

/// The checks of one kernel.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checks {
    pub sites: Vec<Site>,
    pub variables: Vec<Variable>,
    /// The barriers that the compiler could not prove to be reached by whole groups.
    pub doubtful_barriers: u32,
    pub has_untraced_pointers: bool,
    /// An untraced pointer may lead into one of the program's own variables.
    pub has_escaping_variables: bool,
    /// Some code that is not checked may write to local or global memory.
    pub has_unseen_writes: bool,
    /// An untraced pointer may write to local memory.
    pub has_unseen_local_writes: bool,
    /// Every watched access starts and ends at a multiple of this: 1, 2 or 4 bytes.
    pub granule: u32,
}

/// One check. The copies that inlining makes of a line share one.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Site {
    pub place: Option<Place>,
    pub action: Action,
    /// It does not race with others of its kind.
    pub is_atomic: bool,
    /// The work-item may learn by it that another has come this far.
    pub acquires: bool,
    /// Another work-item may learn by it that this one has come this far.
    pub releases: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Action {
    Read,
    /// A read whose bytes only move elsewhere, so they need not have been written.
    Copy,
    Write,
    /// An atomic read and write.
    Update,
    ReadPixel,
    WritePixel,
    Barrier,
    SubGroupBarrier,
    /// Its slot counts the reads of private memory that nothing has written.
    ReadUnwritten,
}

impl Action {
    pub fn writes(self) -> bool {
        matches!(self, Self::Write | Self::Update | Self::WritePixel)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Place {
    pub file: String,
    pub line: u32,
    pub column: u32,
    /// The line's text, if it is known, without what lies far from the column.
    pub text: Option<String>,
}

/// An object that the program declares.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Variable {
    /// Empty if the program does not say.
    pub name: String,
    pub address: crate::AddressQualifier,
    pub size: u64,
}
