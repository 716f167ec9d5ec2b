// SPDX-License-Identifier: GPL-2.0

//! The socket that sent packets are charged to.

use super::skb::Skb;
use crate::{bindings, workqueue::QueueRef};
use kernel::{
    error::from_err_ptr,
    prelude::*,
    sync::{
        atomic::{Atomic, Full},
        Arc,
    },
};

/// The most memory that the stack may hold for one socket, before its last buffer.
const MOST_CHARGED: u32 = 384 << 10;
/// Each buffer counts as this much at least. So there are at most 96, and `sch_fq` takes 100.
const LEAST_CHARGE: u32 = MOST_CHARGED / 96;
const RESUME_AT: u32 = MOST_CHARGED / 2;

/// Sends through a [`SendSocket`]. It may be dropped from an RCU callback.
pub trait Sender: Send + Sync + Sized + 'static {
    /// Says that a socket which had no room has some again. Called in any context.
    fn resume(this: &Arc<Self>);
}

/// What the socket's callbacks reach.
struct Hooks<T> {
    sender: Arc<T>,
    /// Nonzero while the sender waits for room.
    waiting: Atomic<u32>,
    destruct: bindings::shim_sock_callback,
    /// Dropped last. It keeps the module for as long as the callbacks can run.
    _workqueue: QueueRef,
}

/// A socket that is never bound, and only tracks packets until the stack lets go of them. That
/// follows them through segmentation. It may be dropped in any context.
///
/// # Invariants
///
/// `raw` is an owned reference to a closed UDP socket, whose user data is `hooks`: a leaked box
/// that its destructor frees.
pub struct SendSocket<T: Sender> {
    raw: *mut bindings::sock,
    hooks: *const Hooks<T>,
}

// SAFETY: Any thread may use and drop the reference, and the hooks are `Sync`.
unsafe impl<T: Sender> Send for SendSocket<T> {}

impl<T: Sender> SendSocket<T> {
    /// Creates a socket. The owner of `workqueue` will wait for its packets. May sleep.
    pub fn new(sender: Arc<T>, workqueue: QueueRef) -> Result<Self> {
        let hooks = Hooks {
            sender,
            waiting: Atomic::new(0),
            destruct: None,
            _workqueue: workqueue,
        };
        let hooks = KBox::new(hooks, GFP_KERNEL)?;
        // SAFETY: No precondition besides a context that may sleep.
        let raw = from_err_ptr(unsafe { bindings::shim_closed_udp_sock() })?;
        let hooks = KBox::into_raw(hooks);
        let (write_space, destruct) = (Self::write_space, Self::destruct);
        // SAFETY: The socket and the hooks are new, and ours alone.
        unsafe {
            (*hooks).destruct =
                bindings::shim_sock_adopt(raw, hooks.cast(), Some(write_space), Some(destruct));
        }
        // INVARIANT: By the above.
        Ok(Self { raw, hooks })
    }

    #[inline]
    fn hooks(&self) -> &Hooks<T> {
        // SAFETY: The hooks live as long as the socket.
        unsafe { &*self.hooks }
    }

    /// Returns whom it sends for.
    #[inline]
    pub fn sender(&self) -> &T {
        &self.hooks().sender
    }

    /// Returns the memory that the stack holds for it.
    #[inline]
    pub fn charged(&self) -> u32 {
        // SAFETY: The socket is alive.
        unsafe { bindings::shim_sock_charged(self.raw) }
    }

    /// Returns whether more may be sent. If not, the sender will be resumed.
    #[inline]
    pub fn has_room(&self) -> bool {
        if self.charged() < MOST_CHARGED {
            return true;
        }
        self.hooks().waiting.xchg(1, Full);
        // The last packet may have gone just before that.
        self.charged() < MOST_CHARGED
    }

    /// # Safety
    ///
    /// The buffer must be new.
    pub(super) unsafe fn charge(&self, skb: &Skb) {
        // SAFETY: The socket is alive, and the buffer has no owner yet.
        unsafe { bindings::shim_sock_charge(self.raw, skb.as_raw(), LEAST_CHARGE) };
    }

    /// # Safety
    ///
    /// Must be called as the `sk_write_space` of such a socket, which keeps that alive.
    unsafe extern "C" fn write_space(raw: *mut bindings::sock) {
        // SAFETY: By the safety requirements.
        let hooks = unsafe { &*bindings::shim_sock_user_data(raw).cast::<Hooks<T>>() };
        // SAFETY: By the safety requirements.
        let has_room = unsafe { bindings::shim_sock_charged(raw) } <= RESUME_AT;
        // Whichever exchange comes second, here or in `has_room`, sees what the other side did.
        if has_room && hooks.waiting.xchg(0, Full) != 0 {
            T::resume(&hooks.sender);
        }
    }

    /// # Safety
    ///
    /// Must be called as the `sk_destruct` of such a socket, which is from an RCU callback.
    unsafe extern "C" fn destruct(raw: *mut bindings::sock) {
        // SAFETY: By the safety requirements, this is the last use of the hooks, and the original
        // destructor is due.
        unsafe {
            let hooks = KBox::from_raw(bindings::shim_sock_user_data(raw).cast::<Hooks<T>>());
            if let Some(destruct) = hooks.destruct {
                destruct(raw);
            }
        }
    }
}

impl<T: Sender> Drop for SendSocket<T> {
    fn drop(&mut self) {
        // SAFETY: We own this reference. The socket is destroyed by an RCU callback.
        unsafe { bindings::shim_sock_put(self.raw) };
    }
}
