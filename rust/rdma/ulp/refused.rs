// SPDX-License-Identifier: GPL-2.0

//! An error that gives back what its call took.

use kernel::{fmt, prelude::*};

/// A call that did nothing, and what it was given. `?` keeps only the error.
pub struct Refused<T> {
    /// Why it was refused.
    pub error: Error,
    /// What the call took, as it was.
    pub value: T,
}

impl<T> fmt::Debug for Refused<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.error.fmt(f)
    }
}

impl<T> From<Refused<T>> for Error {
    fn from(refused: Refused<T>) -> Self {
        refused.error
    }
}
