// SPDX-License-Identifier: GPL-2.0

//! Connecting a queue, and keeping it.

use super::{
    config::Config,
    handler::{Handler, Queue},
    keeper::{Core, Upcalls},
    lifetime::Running,
};
use crate::{
    cm::peer::{ConnectError, Peer},
    managed::Managed,
    objects::pd::Pd,
    registry::Handle,
};
use core::ops::Deref;
use kernel::{prelude::*, sync::Arc, time::Delta};

/// Keeps a connected [`Queue`]. Dropping it calls [`Queue::stop`] and frees all, so it may sleep.
///
/// If it is forgotten, the queue is stopped when its device or its handler's module goes.
pub struct OwnedQueue<H: Handler> {
    // Stops the queue before that is freed.
    _running: Managed<Running>,
    queue: Arc<Queue<H>>,
}

impl<H: Handler> Deref for OwnedQueue<H> {
    type Target = Queue<H>;

    fn deref(&self) -> &Queue<H> {
        &self.queue
    }
}

/// A [`Queue`] whose connection the peer has yet to confirm. Its handler may be called already.
#[must_use = "dropping it abandons the connection"]
pub struct PendingQueue<H: Handler>(OwnedQueue<H>);

impl<H: Handler> PendingQueue<H> {
    /// Waits for the peer. Fails with `ECONNREFUSED`, `EHOSTUNREACH` or `ETIMEDOUT`.
    pub fn wait(self, timeout: Delta) -> Result<OwnedQueue<H>, ConnectError> {
        self.0.peer().await_connection(timeout)?;
        Ok(self.0)
    }
}

impl<H: Handler> Queue<H> {
    /// Makes a queue and posts its receives. Then it asks a resolved peer to connect, or accepts
    /// one that came from a listener. Any number of queues can share `pd`.
    ///
    /// `private_data` reaches the peer's [`Peer::private_data`]. It can have 56 bytes when asking,
    /// and 196 when accepting.
    ///
    /// Fails with `EXDEV` for a PD of another device, with `EOPNOTSUPP` if the device lacks the
    /// MRs, and with `EINVAL` if a size is 0 or too much.
    pub fn connect(
        peer: Peer,
        pd: &Pd,
        config: &Config,
        handler: H,
        private_data: &[u8],
    ) -> Result<PendingQueue<H>> {
        config.sizes()?;
        // Made before `start` takes its locks, under which no handler may be dropped.
        let (mut parts, mut queue) = (Some((Self::reserve(config.requests)?, handler)), None);
        let mut wrap = |core| {
            let (room, handler) = parts.take().ok_or(EINVAL)?;
            let new: &Arc<Self> = queue.insert(Self::new(room, core, handler));
            let upcalls: *const dyn Upcalls = Arc::<Self>::as_ptr(new);
            let code: fn(&Self, Error) = Upcalls::ended;
            Ok((Handle(upcalls.cast_mut()), code as usize))
        };
        // SAFETY: `queue` keeps the core, and is dropped after the result.
        let _running = unsafe { Core::start(peer, pd, config, &mut wrap) }?;
        let queue = queue.ok_or(EINVAL)?;
        let owned = OwnedQueue { _running, queue };
        owned.peer().connect(private_data)?;
        Ok(PendingQueue(owned))
    }
}
