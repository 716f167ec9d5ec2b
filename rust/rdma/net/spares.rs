// SPDX-License-Identifier: GPL-2.0

//! Socket buffers that go back and forth between two QPs of one device.

use super::{arrival::Arrival, skb::Skb};
use crate::bindings;

/// A storage command and its answer leave a QP with up to three at a time.
const MOST_SPARES: usize = 4;

/// The buffers of packets that were looped back and have been read, for their reader's next ones.
///
/// # Invariants
///
/// Each is empty, has no other user, and has never been in the network stack.
#[derive(Default)]
pub struct Spares([Option<Skb>; MOST_SPARES]);

impl Spares {
    /// Drops the packets, and may keep their buffer.
    #[inline]
    pub fn recycle(&mut self, arrival: Arrival) {
        if !arrival.is_local() {
            return;
        }
        let Some(place) = self.0.iter_mut().find(|place| place.is_none()) else {
            return;
        };
        let skb = arrival.into_skb();
        // SAFETY: The buffer is ours. Only a `Departure` makes a local arrival, so neither it nor
        // one that it is a clone of has been in the network stack.
        if unsafe { bindings::shim_skb_make_new(skb.as_raw()) } {
            // INVARIANT: By that call.
            *place = Some(skb);
        }
    }

    #[inline]
    pub(super) fn take(&mut self) -> Option<Skb> {
        self.0.iter_mut().find_map(Option::take)
    }
}
