//! The load-time layout check of Rust plugins.
//!
//! `abi_stable` serves only as a checker. Its own loader refuses a plugin that is older than the
//! host, and holds one library for each process.

use abi_stable::StableAbi;
use abi_stable::abi_stability::abi_checking::{
    CheckingGlobals, check_layout_compatibility_with_globals,
};
use abi_stable::abi_stability::{GetStaticEquivalent_, PrefixStableAbi};
use abi_stable::library::AbiHeader;
use abi_stable::type_layout::TypeLayout;

use crate::*;

/// Gives a plain struct the layout of its prefix type, which the checker allows to grow.
macro_rules! checked_as_prefix {
    ($($name:ident => $prefix:ident),* $(,)?) => {$(
        // SAFETY: the prefix type was derived from this very struct.
        unsafe impl StableAbi for $name {
            type IsNonZeroType = abi_stable::type_level::bools::False;
            const LAYOUT: &'static TypeLayout = <$prefix as PrefixStableAbi>::LAYOUT;
        }
        // SAFETY: the struct has no lifetimes.
        unsafe impl GetStaticEquivalent_ for $name {
            type StaticEquivalent = Self;
        }
    )*};
}

checked_as_prefix!(
    GantryPlugin => PluginPrefix,
    GantryHost => HostPrefix,
    GantryDeviceInfo => DeviceInfoPrefix,
    GantryImage => ImagePrefix,
    GantryKernelInfo => KernelInfoPrefix,
    GantryLaunch => LaunchPrefix,
    GantryCopy => CopyPrefix,
);

/// The files that define the ABI's types.
const SOURCES: [&[u8]; 7] = [
    include_bytes!("device.rs"),
    include_bytes!("extension.rs"),
    include_bytes!("hooks.rs"),
    include_bytes!("host.rs"),
    include_bytes!("image.rs"),
    include_bytes!("lib.rs"),
    include_bytes!("work.rs"),
];

/// What a Rust plugin exports as `gantry_plugin_source_digest`. If that is the host's, both were built
/// from the same definitions, and the host saves itself the check.
pub const SOURCE_DIGEST: u64 = {
    // FNV-1a, since no library's hash runs at compile time.
    let (mut digest, mut file) = (0xcbf2_9ce4_8422_2325_u64, 0);
    while file < SOURCES.len() {
        let mut rest = SOURCES[file];
        while let [byte, later @ ..] = rest {
            digest = (digest ^ *byte as u64).wrapping_mul(0x100_0000_01b3);
            rest = later;
        }
        file += 1;
    }
    digest
};

/// What a Rust plugin exports as `gantry_plugin_layout`.
#[repr(C)]
pub struct LayoutNote {
    header: AbiHeader,
    table: &'static TypeLayout,
}

impl LayoutNote {
    /// The layout that this build was compiled with.
    pub const CURRENT: Self = Self::of::<*const GantryPlugin>();

    /// The note for any type, for testing the check itself.
    pub const fn of<T: StableAbi>() -> Self {
        Self {
            header: AbiHeader::VALUE,
            table: T::LAYOUT,
        }
    }

    /// Compares a plugin's note with this build's, and summarises any differences.
    pub fn check(&self, plugin_minor: u32) -> Result<(), String> {
        if !self.header.is_valid() {
            // Written by an `abi_stable` that cannot be read; size and version checks remain.
            return Ok(());
        }
        // The checker lets only its second argument be the longer one.
        let (older, newer) = match plugin_minor.cmp(&GANTRY_ABI_MINOR) {
            std::cmp::Ordering::Less => (self.table, Self::CURRENT.table),
            _ => (Self::CURRENT.table, self.table),
        };
        // Shared globals would make the verdict depend on the plugins checked before.
        check_layout_compatibility_with_globals(older, newer, &CheckingGlobals::new()).map_err(
            |error| {
                let report = error.to_string();
                let findings = report.lines().filter(|line| line.starts_with("Error:"));
                findings.take(3).collect::<Vec<_>>().join("; ")
            },
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn accepts_this_layout_and_names_the_differences_of_another() {
        assert_eq!(LayoutNote::CURRENT.check(GANTRY_ABI_MINOR), Ok(()));
        let other = LayoutNote::of::<*const GantryHost>().check(GANTRY_ABI_MINOR);
        assert!(other.unwrap_err().starts_with("Error:"));
    }
}
