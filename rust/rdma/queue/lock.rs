// SPDX-License-Identifier: GPL-2.0

//! The lock under which a QP runs, changes its state and is destroyed.

use super::pair::Queues;
use crate::{context::BottomHalvesOff, memory::Attachment};
use kernel::{
    prelude::*,
    sync::{new_spinlock, Arc, SpinLock},
};

type Contents<A, C> = Option<KBox<(C, Queues<A>)>>;

/// A spinlock around a QP's [`Queues`] and its provider's context `C`. It is taken with interrupts
/// on, and turns bottom halves off.
///
/// It is empty until the QP is created, and again once that is destroyed. Then it may be dropped in
/// any context. The queues are only ever lent shared, so that they cannot be moved out.
pub struct QpLock<A: Attachment, C>(Arc<SpinLock<Contents<A, C>>>);

impl<A: Attachment, C> QpLock<A, C> {
    pub(crate) fn new() -> Result<Self> {
        Ok(Self(Arc::pin_init(new_spinlock!(None), GFP_KERNEL)?))
    }

    pub(crate) fn share(&self) -> Self {
        Self(self.0.clone())
    }

    pub(crate) fn fill(&self, context: C, queues: Queues<A>) -> Result {
        let flags = queues.posting.caps.owner.flags();
        let contents = KBox::new((context, queues), flags)?;
        self.replace(Some(contents));
        Ok(())
    }

    fn replace(&self, contents: Contents<A, C>) -> Contents<A, C> {
        let _bh = BottomHalvesOff::new();
        let mut guard = self.0.lock();
        core::mem::replace(&mut guard, contents)
    }

    /// Waits for the holder, and drops the contents.
    pub(crate) fn empty(&self) {
        self.replace(None);
    }

    pub(crate) fn with_mut<T>(&self, f: impl FnOnce(&mut C, &mut Queues<A>) -> T) -> Option<T> {
        let _bh = BottomHalvesOff::new();
        let mut guard = self.0.lock();
        let (context, queues) = &mut **Option::as_mut(&mut guard)?;
        Some(f(context, queues))
    }

    /// Calls `f` under the lock, unless that is empty.
    pub fn with<T>(&self, f: impl FnOnce(&mut C, &Queues<A>) -> T) -> Option<T> {
        self.with_mut(|context, queues| f(context, queues))
    }

    /// Like [`Self::with`]. Unless it `may_wait`, it fails with `EBUSY` if the lock is taken, as by
    /// the calling thread.
    #[inline(always)]
    pub fn enter<T>(
        &self,
        may_wait: bool,
        f: impl FnOnce(&mut C, &Queues<A>) -> T,
    ) -> Result<Option<T>> {
        let _bh = BottomHalvesOff::new();
        let mut guard = match may_wait {
            true => self.0.lock(),
            false => self.0.try_lock().ok_or(EBUSY)?,
        };
        let contents = guard.as_deref_mut();
        Ok(contents.map(|(context, queues)| f(context, queues)))
    }
}
