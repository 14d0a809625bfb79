//! Mapping a mirrored allocation, which copies between its two sides.

use std::ops::Range;

use crate::memory::migration::Endpoint;
use crate::memory::{Owner, covers};
use crate::{Allocation, Extent, HostAccess, MemoryKind, Operation, Place};

impl Allocation {
    /// Notes that the host is about to use a range of addresses, and returns the operation that has
    /// to run first, if any. Until [`Self::end_mapping`], other copies use the host's side of it too.
    pub fn map(&self, range: Range<u64>, access: HostAccess) -> Option<Operation> {
        if self.kind() != MemoryKind::Mirrored || !covers(&self.range(), &range) {
            return None;
        }
        let is_newer_on_host = self.is_written_on_host(&range);
        self.mappings().lock().push((range.clone(), access));
        (access != HostAccess::Overwrite && !is_newer_on_host).then(|| self.mirror(range, true))
    }

    /// The operation that takes the host's writes to the device, for the latest mapping at `address`.
    pub fn write_back(&self, address: u64) -> Option<Operation> {
        let mappings = self.mappings().lock();
        let (range, access) = mappings.iter().rfind(|(range, _)| range.start == address)?;
        (*access != HostAccess::Read).then(|| self.mirror(range.clone(), false))
    }

    /// Forgets the latest mapping at `address`.
    pub fn end_mapping(&self, address: u64) {
        let mut mappings = self.mappings().lock();
        if let Some(index) = mappings
            .iter()
            .rposition(|(range, _)| range.start == address)
        {
            mappings.remove(index);
        }
    }

    /// Whether a range is mapped for writing, so that its current bytes are on the host.
    pub(super) fn is_written_on_host(&self, range: &Range<u64>) -> bool {
        let mappings = self.mappings().lock();
        (mappings.iter())
            .any(|(mapped, access)| *access != HostAccess::Read && covers(mapped, range))
    }

    fn mirror(&self, range: Range<u64>, is_to_host: bool) -> Operation {
        let side = |is_host| {
            let address = range.start;
            Place::owned(
                Endpoint { address, is_host },
                false,
                Owner::Allocation(self.clone()),
            )
        };
        Operation::Copy {
            source: side(!is_to_host),
            destination: side(is_to_host),
            extent: Extent::bytes(range.end - range.start),
        }
    }
}
