//! A device's UUID and PCI address, and its vendor's queries.

use gantry_abi::*;

use super::{Extension, keep_slice};

/// What tells a device apart. [`GantryIdentityExtension`] explains each field.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Identity {
    pub uuid: [u8; 16],
    pub pci_address: Option<GantryPciAddress>,
    /// Each parameter of `clGetDeviceInfo`, with the bytes of its answer.
    pub queries: Vec<(u32, Vec<u8>)>,
}

impl Identity {
    /// Adds queries whose answers are of the type `cl_uint`.
    pub fn add_numbers(&mut self, numbers: impl IntoIterator<Item = (u32, u32)>) {
        let as_bytes = |(parameter, number): (u32, u32)| (parameter, number.to_ne_bytes().into());
        self.queries.extend(numbers.into_iter().map(as_bytes));
    }
}

impl<D> Extension<D> {
    /// Says which device this is.
    pub fn identity(identity: Identity) -> Self {
        let query = |(parameter, answer): (u32, Vec<u8>)| GantryQuery {
            parameter: parameter.into(),
            answer: GantryBytes {
                size: answer.len(),
                data: keep_slice(answer),
            },
        };
        Self::new(GANTRY_EXTENSION_IDENTITY, move || GantryIdentityExtension {
            uuid: identity.uuid,
            pci_address: (identity.pci_address).map_or(std::ptr::null(), |it| keep_slice(vec![it])),
            query_count: identity.queries.len(),
            queries: keep_slice(identity.queries.into_iter().map(query).collect()),
            ..GantryIdentityExtension::empty()
        })
    }
}
