// SPDX-License-Identifier: GPL-2.0

//! The uses of a signature MR that go wrong on an mlx5 card.
//!
//! Every engine reports them, even one that can carry on, so that a consumer that passes its tests
//! here does not fail there.

use kernel::{
    prelude::*,
    sync::atomic::{Atomic, Relaxed},
};

macro_rules! misuses {
    ($($variant:ident = $rule:literal,)*) => {
        #[derive(Clone, Copy)]
        pub(crate) enum Misuse {
            $($variant,)*
        }

        impl Misuse {
            const KINDS: usize = [$($rule,)*].len();

            /// Returns the rule that it breaks.
            pub(crate) fn rule(self) -> &'static str {
                match self {
                    $(Self::$variant => $rule,)*
                }
            }
        }
    };
}

misuses! {
    Unchecked = "check the status before the next handover",
    StillValid = "invalidate the key before the next handover",
    StaleKey = "check the status before changing the key",
    SecondError = "expect one error report for each handover",
    QueueOverrun = "leave send-queue room for scattered handovers",
    EarlyKey = "give the peer a key only after its handover",
    TwoKeys = "post a handover with the MR's own key",
    UnusedProtection = "map no protection list for memory without tuples",
}

/// The misuses that a device has logged.
pub(crate) struct Logged([Atomic<bool>; Misuse::KINDS]);

impl Logged {
    pub(crate) fn new() -> Self {
        Self(core::array::from_fn(|_| Atomic::new(false)))
    }

    pub(crate) fn log_once(&self, device: &CStr, misuse: Misuse) {
        let logged = self.0.get(misuse as usize);
        if logged.is_some_and(|logged| !logged.xchg(true, Relaxed)) {
            // Not rate-limited, which could drop the only line.
            let rule = misuse.rule();
            pr_warn!("{device}: a consumer breaks a rule of mlx5: {rule}\n");
        }
    }
}
