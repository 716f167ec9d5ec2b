// SPDX-License-Identifier: GPL-2.0

//! Rate-limited and dynamic-debug messages, which the `kernel` crate's print macros lack.

use crate::{bindings, owner::Owner};
use kernel::{
    fmt::{Arguments, Display, Write},
    prelude::*,
    str::Formatter,
};

const MAX_LINE: usize = 240;

/// Formatted text as a C string. An overlong message is kept as far as it fits.
pub(crate) struct Line([u8; MAX_LINE + 1]);

impl Line {
    pub(crate) fn new(message: Arguments<'_>) -> Self {
        let mut line = Self([0; MAX_LINE + 1]);
        let _ = Formatter::new(&mut line.0[..MAX_LINE]).write_fmt(message);
        line
    }

    pub(crate) fn as_char_ptr(&self) -> *const c_char {
        self.0.as_ptr()
    }
}

/// Logs a warning, unless too many were logged lately. Callable in any context.
#[cold]
pub fn warn(message: Arguments<'_>) {
    // SAFETY: The line is a C string.
    unsafe { bindings::shim_warn_ratelimited(Line::new(message).as_char_ptr()) };
}

/// Logs a message if dynamic debug is on for this module. Callable in any context.
#[cold]
pub fn debug(message: Arguments<'_>) {
    // SAFETY: The line is a C string.
    unsafe { bindings::shim_debug(Line::new(message).as_char_ptr()) };
}

/// Logs what has gone wrong for a consumer: as a warning for a module, and at debug level for a
/// program, which must not be able to drown those.
pub fn complain(owner: Owner, message: Arguments<'_>) {
    match owner {
        Owner::Kernel => warn(message),
        Owner::User => debug(message),
    }
}

/// Logs at debug level why a call is refused, and returns `error`.
pub fn refuse(error: Error, cause: &str) -> Error {
    debug(fmt!("{cause} ({error:?})"));
    error
}

/// As [`refuse_request`] for a module, and at debug level for a program.
#[cold]
pub fn refuse_request_of(owner: Owner, error: Error, cause: impl Display) -> Error {
    match owner {
        Owner::Kernel => return refuse_request(error, cause),
        Owner::User => debug(fmt!("work request refused: {cause} ({error:?})")),
    }
    error
}

/// Logs why a work request, or the mapping for one, is refused, and returns `error`. Its consumer
/// seldom says more than the errno. What exceeds the rate limit is logged at debug level.
#[cold]
pub fn refuse_request(error: Error, cause: impl Display) -> Error {
    let line = Line::new(fmt!("work request refused: {cause} ({error:?})"));
    // SAFETY: The line is a C string.
    unsafe { bindings::shim_warn_or_debug(line.as_char_ptr()) };
    error
}
