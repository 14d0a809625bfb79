//! Which devices can copy from one another without going through the host.

use crate::log::{self, Level};
use crate::sync::Mutex;
use crate::{Device, ErrorKind};

/// The devices that the plugin has been asked about, and whether it has agreed.
#[derive(Default)]
pub(super) struct Peers(Mutex<Vec<(Device, bool)>>);

impl Device {
    /// Whether the source of a copy on this device may lie on `peer`. The first call asks the plugin.
    pub fn connect_to(self, peer: Self) -> bool {
        let has_same_plugin = self != peer && std::ptr::eq(self.0.plugin, peer.0.plugin);
        let Some(hook) = self.memory_extension().connect.filter(|_| has_same_plugin) else {
            return false;
        };
        if self.start().and_then(|()| peer.start()).is_err() {
            return false;
        }
        let mut peers = self.0.peers.0.lock();
        if let Some(&(_, is_connected)) = peers.iter().find(|(known, _)| *known == peer) {
            return is_connected;
        }
        // Until the plugin has answered, other threads go through the host.
        peers.push((peer, false));
        drop(peers);

        // SAFETY: both devices have started, and belong to this plugin.
        let outcome = self.call(format_args!("connecting to {peer}"), |device| unsafe {
            hook(device, peer.handle())
        });
        let mut peers = self.0.peers.0.lock();
        peers.retain(|(known, _)| *known != peer);
        match &outcome {
            Ok(()) => peers.push((peer, true)),
            Err(error) if error.kind() == ErrorKind::Busy => {}
            Err(error) => {
                log::write(Level::Info, error);
                peers.push((peer, false));
            }
        }
        outcome.is_ok()
    }

    /// As [`Self::connect_to`], without asking the plugin.
    pub(crate) fn is_connected_to(self, peer: Self) -> bool {
        self.0.peers.0.lock().contains(&(peer, true))
    }
}
