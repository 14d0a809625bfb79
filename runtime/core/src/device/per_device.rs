//! State that a higher layer keeps for each device.

use std::sync::OnceLock;

use crate::Device;

/// A list that only grows, so that reading it takes no lock.
pub(crate) struct PerDevice<T>(OnceLock<Box<Node<T>>>);

struct Node<T> {
    device: Device,
    value: T,
    next: PerDevice<T>,
}

impl<T> Default for PerDevice<T> {
    fn default() -> Self {
        Self(OnceLock::new())
    }
}

impl<T> PerDevice<T> {
    /// `initial` must not call a hook, since other threads may wait for it.
    pub(crate) fn of(&self, device: Device, initial: impl Fn() -> T) -> &T {
        let mut list = self;
        loop {
            let node = list.0.get_or_init(|| {
                let (value, next) = (initial(), Self::default());
                Box::new(Node {
                    device,
                    value,
                    next,
                })
            });
            if node.device == device {
                return &node.value;
            }
            list = &node.next;
        }
    }
}
