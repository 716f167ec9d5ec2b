// SPDX-License-Identifier: GPL-2.0

//! Lending pages to a device.
//!
//! A layer that has pages, such as the block layer, implements [`Pages`]. A layer that has a device
//! takes any such owner by value, and hands it back when the device has let go. So neither needs to
//! know the other, and a driver that joins them needs no unsafe code.
//!
//! The crate has no symbols, so using it ties a module to no other.

use kernel::{bindings::scatterlist, prelude::*};

/// Which way bytes go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// The device reads the pages.
    ToDevice,
    /// The device writes them.
    FromDevice,
}

/// One of an owner's two lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Payload {
    /// The blocks.
    Data,
    /// Their metadata, if it is kept apart.
    Integrity,
}

/// The owner of pages that a device may borrow.
///
/// # Safety
///
/// What [`Pages::fill`] lists must be memory that can be mapped for DMA and that the kernel's
/// linear map covers. It must stay allocated for as long as the owner is only moved, or is
/// forgotten. Meanwhile a device may use it in each direction that [`Pages::allows`], so no Rust
/// reference may conflict with that, and any bytes must be valid there.
pub unsafe trait Pages: Send + 'static {
    /// What is left of it after a failure. A request that must then not be completed as good names
    /// a type that cannot be.
    type Failed;

    /// Returns whether bytes may go that way.
    fn allows(&self, direction: Direction) -> bool;

    /// Sets the first entries of `list`, and returns how many: 0 if it has no such payload. It may
    /// mark the last of them as the end, but no other. Fails with `EMSGSIZE`, and marks nothing, if
    /// `list` is too short. Must not sleep.
    ///
    /// # Safety
    ///
    /// `list` must be as `sg_init_table` leaves it, but for the pages and addresses in it.
    unsafe fn fill(&mut self, payload: Payload, list: &mut [scatterlist]) -> Result<usize>;

    /// Called in place of handing it back, if its transfer or its check has failed. The device has
    /// let go. Must not sleep.
    fn fail(self, error: Error) -> Self::Failed;
}

// SAFETY: It lists nothing.
unsafe impl Pages for () {
    type Failed = ();

    #[inline]
    fn allows(&self, _: Direction) -> bool {
        false
    }

    #[inline]
    unsafe fn fill(&mut self, _: Payload, _: &mut [scatterlist]) -> Result<usize> {
        Ok(0)
    }

    #[inline]
    fn fail(self, _: Error) {}
}

// SAFETY: It lists nothing, or what `P` does.
unsafe impl<P: Pages> Pages for Option<P> {
    type Failed = Option<P::Failed>;

    fn allows(&self, direction: Direction) -> bool {
        self.as_ref().is_some_and(|pages| pages.allows(direction))
    }

    unsafe fn fill(&mut self, payload: Payload, list: &mut [scatterlist]) -> Result<usize> {
        // SAFETY: The requirements are the same.
        (self.as_mut()).map_or(Ok(0), |pages| unsafe { pages.fill(payload, list) })
    }

    fn fail(self, error: Error) -> Self::Failed {
        self.map(|pages| pages.fail(error))
    }
}

/// One of two kinds of owner, for a device's queue that serves both.
pub enum Either<L, R> {
    /// The first kind.
    Left(L),
    /// The second.
    Right(R),
}

// SAFETY: It lists what `L` or `R` does.
unsafe impl<L: Pages, R: Pages> Pages for Either<L, R> {
    type Failed = Either<L::Failed, R::Failed>;

    fn allows(&self, direction: Direction) -> bool {
        match self {
            Self::Left(pages) => pages.allows(direction),
            Self::Right(pages) => pages.allows(direction),
        }
    }

    unsafe fn fill(&mut self, payload: Payload, list: &mut [scatterlist]) -> Result<usize> {
        // SAFETY: The requirements are the same.
        unsafe {
            match self {
                Self::Left(pages) => pages.fill(payload, list),
                Self::Right(pages) => pages.fill(payload, list),
            }
        }
    }

    fn fail(self, error: Error) -> Self::Failed {
        match self {
            Self::Left(pages) => Either::Left(pages.fail(error)),
            Self::Right(pages) => Either::Right(pages.fail(error)),
        }
    }
}
